"""Complete the bounds of a model's probes, where an output needs that.

A probe's bound starts from a few patterns of rounding errors. More can only widen it, so an
output that is within it has passed, and only one that is not costs the other patterns.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from oracle.core.model import Piece
from oracle.core.verdict import Expected, Measured, Reference
from oracle.execute.model_worker import ModelWorker
from oracle.judge.compare import compare
from oracle.judge.model_bound import NEXT_PATTERNS, PATTERNS, spare_padding
from oracle.judge.model_outputs import as_real
from oracle.worker import messages


def complete_bounds(
    worker: ModelWorker,
    source: Piece,
    reference: Reference,
    outputs: Sequence[Sequence[np.ndarray]],
    narrows: Mapping[str, str],
) -> None:
    """`reference` is the source's, perhaps with its outputs in another order. It is changed."""
    for run in reference.in_order(min(len(reference.runs), len(outputs))):
        expected, actual = reference.runs[run], [*map(as_real, outputs[run])]
        if run in reference.inconclusive or not compare(expected, actual, narrows).silent:
            continue
        if run in reference.provisional:
            for want, more in _measured(worker, source, reference, run, NEXT_PATTERNS)[1]:
                want.bound = np.maximum(want.bound, more.bound)
        if run in reference.provisional and compare(expected, actual, narrows).silent:
            _measure(worker, source, reference, run)
        if run not in reference.inconclusive and compare(expected, actual, narrows).silent:
            # The first wrong run is the verdict.
            return


def _measure(worker: ModelWorker, source: Piece, reference: Reference, run: int) -> None:
    is_unstable, pairs = _measured(worker, source, reference, run, PATTERNS)
    for want, whole in pairs:
        want.bound, want.selection, want.rows = whole.bound, whole.selection, whole.rows
    spare_padding(reference.runs[run], source.case, run)
    reference.provisional.remove(run)
    if is_unstable:
        reference.inconclusive.append(run)


def _measured(
    worker: ModelWorker,
    source: Piece,
    reference: Reference,
    run: int,
    patterns: list[tuple[int, int]],
) -> tuple[bool, list[tuple[Expected, Expected]]]:
    """Whether the run is unstable, and each of its right answers beside a new one."""
    case, paths = source.case, [each.path for each in source.reference.runs[run]]
    calls = [case.runs[each] for each in case.sequence(run)]
    request = messages.Measure(source.file, worker.folder, calls, paths, patterns, case.carried)
    measured: Measured = worker.request(request)
    by_path = {each.path: each for each in measured.expected}
    return measured.is_unstable, [(want, by_path[want.path]) for want in reference.runs[run]]
