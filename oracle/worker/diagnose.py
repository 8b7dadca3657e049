"""Run a lossy model with every tensor read, and diagnose it on some of its runs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from oracle.quantised.diagnosis import diagnose
from oracle.quantised.weights import Weights, match_weights
from oracle.route import Job, Stage
from oracle.worker.messages import Diagnose


def diagnosing(reading: Stage, asked: Diagnose) -> Stage:
    """`reading` is a last stage that returns an `Examiner`."""

    def run(product: Any, job: Job) -> Callable[[Sequence[np.ndarray]], list[Any]]:
        own_job = replace(job, optimize=False) if asked.stands_in else job
        record, runs = reading.run(product, own_job).record, iter(asked.runs)
        # The weights are matched, and the cost of each layer is measured, on the first run only.
        matched: list[Weights] = []

        def run_once(arrays: Sequence[np.ndarray]) -> list[Any]:
            if (source := next(runs)) is None:
                return []
            recording, seconds = record(arrays), 0 if matched else asked.seconds
            recording.is_read &= not asked.stands_in
            if not matched:
                weights = np.load(asked.weights).values() if asked.weights else ()
                matched.append(match_weights(recording, weights))
            found = diagnose(recording, source, matched[0], seconds)
            # Without a source, a repro needs these in place of its outputs.
            return [found, *(() if source.outputs else found.exact)]

        return run_once

    return replace(reading, run=run)
