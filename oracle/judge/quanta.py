"""How far a correct quantised kernel may be from the exact result, in steps of its output."""

from typing import Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

from oracle.core.verdict import Expected, Verdict
from oracle.judge.compare import compare

Arithmetic = Literal[
    # Quantise, dequantise or cast.
    "convert",
    # Reshape or transpose. It means the same on floats and on integers.
    "layout",
    # Each output is one of the inputs: pad, concatenate, slice, max pool, nearest neighbour.
    "select",
    # A sum with weights that are fixed and not negative.
    "average",
    "interpolation",
    # Convolutions and matrix products.
    "product",
    "elementwise",
    "softmax",
    "other",
]
ROUNDING = 0.5
# An integer add rounds both inputs to this share of the coarser one's quantum, as gemmlowp does.
COMMON_SCALE = 2.0**-19
# A few roundings of float32.
FLOAT_STEPS = 2.0**-20
# (8 + 2√n) roundings of float32, as in `sum_of_products`, for sums of up to 15,000 terms.
FLOAT_SUM = 2.0**-16
# Half the digits of float32, for any other op that was left in float.
FLOAT_OP = 2.0**-12
# A relative error that also stands for a result that is not finite.
LARGEST_ERROR = 100.0
# A mask's fill is at or below this, in float16 too. Its size says nothing of any error.
FILL = -6e4


class HalfFormat(NamedTuple):
    """A float of 16 bits."""

    # The distances between its numbers: just above 1, and near 0.
    epsilon: float
    least: float
    largest: float


HALVES = {
    "float16": HalfFormat(2.0**-10, 2.0**-24, 65504.0),
    "bfloat16": HalfFormat(2.0**-7, 2.0**-133, 2.0**127 * (2 - 2.0**-7)),
}


def quanta(arithmetic: Arithmetic, gain: float | None) -> float:
    """`gain` is the largest input scale over the output's, or None if the inputs are floats."""
    if gain is None:
        return ROUNDING
    # A fixed-point multiplier rounds twice, in its product and in its shift. One that has only 8
    # fractional bits rounds once, and is itself off by up to 255 / 512.
    rescaling = 2 * ROUNDING
    if arithmetic in ("convert", "layout", "select"):
        return ROUNDING if gain == 1 else rescaling
    if arithmetic == "average":
        # The mean may be rounded to the input's steps before it is rescaled.
        return rescaling + ROUNDING * gain
    if arithmetic == "interpolation":
        # Weights with 10 fractional bits, on two axes, are off by up to 2 * 255 / 1024 in all.
        return rescaling + ROUNDING
    return rescaling


def hidden_rounding(x: np.ndarray) -> float:
    """The error in `x` where a kernel quantises it by its own range, symmetric or not."""
    return ROUNDING * float(np.abs(x).max(initial=0)) / 127


def spacing(x: np.ndarray, half: HalfFormat) -> np.ndarray:
    """The distance between the format's numbers near `x`."""
    size = np.abs(np.nan_to_num(np.asarray(x, np.float64), posinf=0, neginf=0))
    # The power of two at or below each number.
    power = np.ldexp(0.5, np.frexp(size)[1]) * (size > 0)
    return np.maximum(half.epsilon * power, half.least)


def judge_kernel(answers: list[np.ndarray], bound: np.ndarray, stored: np.ndarray) -> Verdict:
    """`answers` are the unrounded right results, of which the first is the exact one."""
    got, bound = stored.astype(np.float64), np.broadcast_to(bound, stored.shape)
    with np.errstate(all="ignore"):
        error = np.minimum.reduce([np.abs(got - answer) for answer in answers])
        worst = float(np.nan_to_num(error / bound, posinf=np.inf).max(initial=0))
    if not (error <= bound).all():
        verdict = compare([Expected("", "float64", answers[0], bound, answers[1:])], [got], {})
        if verdict.failed:
            return replace(verdict, worst=worst)
    return Verdict("pass", worst=min(worst, 1.0), compared=stored.size)


def relative_error(got: np.ndarray, right: np.ndarray) -> float:
    """The root mean square of the error, over that of the right values."""
    if got.shape != right.shape:
        return LARGEST_ERROR
    finite = np.isfinite(right)
    size = float(np.linalg.norm(right[finite].astype(np.float64)))
    error = float(np.linalg.norm(got[finite].astype(np.float64) - right[finite]))
    share = error / size if size else float(error != 0)
    return share if share < LARGEST_ERROR else LARGEST_ERROR
