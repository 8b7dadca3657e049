"""Tell an ordinary case from an edge case, by its data alone.

The data are the arguments, the inputs and the right outputs: never the op's name or the verdict.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oracle.core.case import Case
from oracle.core.verdict import Reference

# Beyond the first, float32 cannot hold every integer. The square of the second overflows it.
HUGE_INTEGER, HUGE_FLOAT = 2**24, 2.0**64


def why_edge(case: Case, reference: Reference) -> str:
    """What makes it an edge case. Empty for an ordinary one."""
    inputs = [array for arrays in (case.constants, *case.runs) for array in arrays.values()]
    outputs = [expected.value for run in reference.runs for expected in run]
    return why_edge_data(case.params, inputs, outputs)


def why_edge_data(
    arguments: Mapping[str, Any], inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]
) -> str:
    if any(array.size == 0 for array in inputs):
        return "an input is empty"
    numbers = [array.astype("float64") for array in inputs if array.dtype.kind in "iuf"]
    if any(np.isnan(array).any() or np.isposinf(array).any() for array in numbers):
        return "an input is not finite"
    if any(map(_is_at_a_limit, inputs)):
        return "an input is at the limits of its dtype"
    # A large negative float is a mask, unless it was drawn as one of the dtype's extremes.
    if arguments.get("values") == "limits" and not all(map(_is_plain, inputs)):
        return "an input is at the limits of its dtype"
    low, high = (arguments.get(name) for name in ("min", "max"))
    if isinstance(low, int | float) and isinstance(high, int | float) and low > high:
        return "the lower bound is above the upper one"
    if any(array.size == 0 for array in outputs):
        return "the result is empty"
    masked = any(np.isneginf(array).any() for array in numbers) or any(
        isinstance(value, float) and value == -np.inf for value in arguments.values()
    )
    for array in (each for each in outputs if each.dtype.kind == "f"):
        if not (np.isfinite(array) | (masked & np.isneginf(array))).all():
            return "the result is undefined or infinite"
        if not masked and (np.abs(array) > np.finfo("float32").max).any():
            return "the result overflows"
    return ""


def data_dtype(case: Case) -> str:
    """The dtype that a reader would say the case is of. Indices and masks do not count."""
    given = (case.params.get(name) for name in ("dtype", "other_dtype"))
    named = {each for each in given if isinstance(each, str)}
    if not named:
        kinds = [array.dtype for array in case.inputs(0).values()]
        named = {"float"} if any(each.kind == "f" for each in kinds) else {kinds[0].name}
    dtypes = {case.precision if name == "float" else name for name in named}
    return dtypes.pop() if len(dtypes) == 1 else "mixed"


def _is_at_a_limit(array: np.ndarray) -> bool:
    if array.dtype.kind == "f":
        return bool(
            (array.astype("float64") >= min(HUGE_FLOAT, float(np.finfo(array.dtype).max))).any()
        )
    return array.dtype.kind in "iu" and bool((np.abs(array.astype("float64")) > HUGE_INTEGER).any())


def _is_plain(array: np.ndarray) -> bool:
    """Whether it has none of the extremes that the style `limits` draws."""
    sizes = np.abs(array.astype("float64"))
    least = float(np.finfo(array.dtype).smallest_normal) if array.dtype.kind == "f" else 0
    return bool(((sizes == 0) | ((sizes > least) & (sizes < 2**11))).all())
