"""Run a quantised file, and diagnose it on each set of inputs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from oracle.quantised.diagnosis import diagnose
from oracle.quantised.source_values import SourceValues
from oracle.route import Job, Stage
from oracle.worker.messages import ModelFile


def diagnosing(load: Stage, subject: ModelFile) -> Stage:
    """`load` is the last stage of a route in int8."""

    def run(product: Any, job: Job) -> Callable[[Sequence[np.ndarray]], list[Any]]:
        record, files = load.run(product, job).record, iter(subject.source_values)
        # The cost of each layer is measured on the first inputs only.
        seconds = iter([subject.budget])

        def run_once(arrays: Sequence[np.ndarray]) -> list[Any]:
            source = SourceValues.load(file) if (file := next(files, "")) else None
            found = diagnose(record(arrays), source, next(seconds, 0))
            # Without a source, a repro needs these in place of its outputs.
            return [found, *found.exact]

        return run_once

    return replace(load, run=run)
