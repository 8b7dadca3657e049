"""The verdict on a case in int8: on its kernels first, and then on its quantiser."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from oracle.core.quantisation import UNFAIR, Evidence
from oracle.core.verdict import Expected, Verdict
from oracle.judge.compare import combine, compare
from oracle.judge.quanta import relative_error


def compare_quantised(
    expected: Sequence[Expected],
    actual: Sequence[np.ndarray],
    evidence: Sequence[Evidence],
    narrows: Mapping[str, str],
) -> Verdict:
    widened = [
        replace(want, bound=np.asarray(want.bound + _bound(each, want)))
        for want, each in zip(expected, evidence, strict=False)
    ]
    fairness = compare([*widened, *expected[len(widened) :]], actual, narrows)
    kernels = combine([each.kernels for each in evidence])
    if fairness.outcome == "value":
        message = f"the graph is not a fair quantisation of its source: {fairness.message}"
        fairness = replace(fairness, message=message, signature=UNFAIR)
    elif fairness.failed:
        return fairness
    verdict = combine([kernels, fairness])
    if verdict.outcome != "pass":
        return verdict
    pairs = zip(actual, expected, strict=True)
    loss = max(relative_error(got, want.value) for got, want in pairs)
    # The other bound starts from the runtime's own result, so its share says nothing.
    return replace(verdict, worst=kernels.worst, compared=fairness.compared, loss=loss)


def _bound(evidence: Evidence, want: Expected) -> np.ndarray | float:
    is_known = evidence.bound is not None and evidence.bound.shape == want.value.shape
    return evidence.bound if is_known and evidence.bound is not None else np.inf
