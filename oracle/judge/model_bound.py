"""How far each element of a model's output may be from its float64 run.

The same rule holds for every model and every backend. `rounding.py` has the simulated errors.
"""

from collections.abc import Sequence

import numpy as np

from oracle.core.case import Case
from oracle.core.verdict import Expected
from oracle.judge.compare import WIDEST_BOUND, compare
from oracle.judge.model_outputs import as_real
from oracle.judge.rounding import typical

# Patterns of simulated errors, each run with both signs so that it also crosses a ReLU's kink.
# A real error exceeds all of 8 draws that are 16 times its size on 4 elements in 10^9.
PATTERNS = [(seed, sign) for sign in (1, -1) for seed in range(8)]
# Those that a probe's bound starts with. See `execute/bounds.py`.
FIRST_PATTERNS = [(0, 1), (1, -1), (2, 1), (3, -1)]
# Of a million elements, one may exceed the bound of those by chance, and hardly that of these too.
NEXT_PATTERNS = [(4, 1), (5, -1), (6, 1), (7, -1)]
# Times the source's own error in that element, for what the simulation does not know of.
OWN_ERROR = 4
# In roundings of the element itself, for where the source happens to be exact.
FLOOR = 8
ANY_NUMBER = float(np.finfo("float32").max)
TOO_WIDE = "is so sensitive to rounding that its bound is too wide to detect a fault"


def distance(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Per element. Infinite where only one is finite, or where integers differ."""
    one, other = as_real(one), as_real(other)
    if one.dtype.kind != "f":
        return np.where(one == other, 0.0, np.inf)
    with np.errstate(all="ignore"):
        apart = np.abs(one.astype("float64") - other)
    same = (one == other) | (np.isnan(one) & np.isnan(other))
    return np.where(same, 0.0, np.where(np.isnan(apart), np.inf, apart))


def expect(path: str, own: np.ndarray, wide: np.ndarray, moved: np.ndarray) -> Expected:
    """From an output in its own dtype and in float64, and the furthest that errors moved it."""
    # A shape that depends on the data may differ between the two runs.
    own, wide = as_real(own), as_real(wide if wide.shape == own.shape else own)
    if own.dtype.kind != "f":
        return Expected(path, own.dtype.name, own, np.asarray(moved), [wide.astype(own.dtype)])
    value, info = wide.astype("float64"), np.finfo(own.dtype)
    # Where the source overflows and float64 does not, a backend may follow either.
    finite = np.isfinite(own) & np.isfinite(value)
    error, size = np.where(finite, distance(own, value), 0), np.where(finite, np.abs(value), 0)
    least = info.smallest_subnormal if info.dtype == "float16" else info.smallest_normal
    bound = moved + OWN_ERROR * error + FLOOR * (float(info.eps) / 2 * size + float(least))
    return Expected(path, own.dtype.name, value, np.asarray(bound), [own])


def expect_roughly(path: str, own: np.ndarray) -> Expected:
    """Half of the digits, for a run that the model's graph does not describe."""
    own = as_real(own)
    if own.dtype.kind != "f":
        return expect(path, own, own, np.zeros(own.shape))
    size = np.where(np.isfinite(own), np.abs(own), 0).astype("float64") + typical(own)
    return expect(path, own, own, size * float(np.finfo(own.dtype).eps) ** 0.5)


def spare_padding(expected: Sequence[Expected], case: Case, run: int) -> None:
    """At a position that the mask hides, any finite number is right."""
    for want in (each for each in expected if each.path in case.padded):
        axis, mask = case.padded[want.path], case.runs[run]["attention_mask"]
        hidden = mask[:, mask.shape[1] - want.value.shape[axis] :] == 0
        others = [each for each in range(1, want.value.ndim) if each != axis]
        want.bound = np.where(np.expand_dims(hidden, others), ANY_NUMBER, want.bound)


def why_unprovable(runs: Sequence[Sequence[Expected]]) -> str:
    """Names an output on which a pass would prove nothing in any run, if there is one."""
    for in_each_run in zip(*runs, strict=False):
        reasons = [*map(_why_unprovable, in_each_run)]
        if all(reasons):
            return f"output{in_each_run[0].path} {reasons[0]}"
    return ""


def is_swamped(expected: Sequence[Expected], outputs: Sequence[np.ndarray]) -> bool:
    """Whether rounding decides the elements that are wrong, so that any finite ones may be right.

    The simulated errors then no longer grow with their size, and real ones can be as large.
    """
    wrong = [(x, y) for x, y in zip(expected, outputs, strict=True) if compare([x], [y], {}).failed]
    return bool(wrong) and all(
        np.isfinite(got).all()
        and (_why_unprovable(want) == TOO_WIDE or _is_wrong_where_wide(want, got))
        for want, got in wrong
    )


def _is_wrong_where_wide(want: Expected, got: np.ndarray) -> bool:
    """As in a row that a ranking of nearly equal scores has chosen."""
    if want.value.dtype.kind != "f" or as_real(got).shape != want.value.shape or want.rows:
        return False
    is_wrong = distance(want.value, got) > want.bound
    return bool(2 * (is_wrong & _is_wide(want)).sum() > is_wrong.sum())


def _is_wide(want: Expected) -> np.ndarray:
    if want.value.dtype.kind != "f":
        return ~np.isfinite(want.bound)
    size = np.where(np.isfinite(want.value), np.abs(want.value), 0)
    # A mask's fill is not computed, and says nothing of the size of the other elements.
    usual = typical(size[size != size.max()]) or float(size.max()) or 1.0
    return want.bound > WIDEST_BOUND * np.maximum(size, usual)


def _why_unprovable(want: Expected) -> str:
    value = want.value
    if not value.size:
        return "is empty, so no value was compared: pass inputs on which it is not"
    finite = np.isfinite(value)
    if not finite.any():
        return "is all NaN or infinite, so no value was compared: pass inputs on which it is not"
    if (_is_wide(want) & finite).sum() * 2 > finite.sum():
        return TOO_WIDE
    return ""
