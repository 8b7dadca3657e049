"""Error models: how far a correct implementation may be from the float64 result.

A spec picks one by name. None knows the backend; each scales with the unit roundoff of the
case's precision.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from oracle.core.precision import precision_of

Inputs = dict[str, np.ndarray]
# Random errors may cancel in one probe, but hardly in all of these.
PROBES = 6
# In place of an error model's name: the call is a graph of torch's ops, and gets a model's bounds.
SIMULATED = "simulated"


@dataclass(frozen=True)
class Problem:
    """One floating-point output of one run."""

    # Floats are in float64, after rounding to the case's precision.
    inputs: Inputs
    value: np.ndarray
    # The op in float64 on other inputs.
    evaluate: Callable[[Inputs], np.ndarray]
    # The NumPy reference with `p.jitter` set: a relative error on each sampling coordinate.
    jittered: Callable[[tuple[float, ...]], np.ndarray]
    precision: np.finfo

    @property
    def unit(self) -> float:
        return float(self.precision.eps) / 2

    @property
    def floats(self) -> list[str]:
        return [name for name, array in self.inputs.items() if array.dtype.kind == "f"]

    @property
    def underflow(self) -> float:
        info = self.precision
        flushes = precision_of(info.dtype.name).flushes_subnormals
        return float(info.smallest_normal if flushes else info.smallest_subnormal)

    def mapped(self, change: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return self.evaluate(self.inputs | {n: change(self.inputs[n]) for n in self.floats})

    def scaled(self, error: float) -> np.ndarray:
        """The op with a relative error in its first input."""
        name, first = next(iter(self.inputs.items()))
        return self.evaluate(self.inputs | {name: first * (1 + error)})

    def overflowing(self, bound: np.ndarray, magnitude: np.ndarray | float) -> np.ndarray:
        """An element whose intermediates may overflow cannot be verified."""
        return np.where(magnitude < float(self.precision.max), bound, np.inf)


@dataclass(frozen=True)
class Allowance:
    bound: np.ndarray | float
    # Other results that are right too, element by element.
    alternatives: list[np.ndarray] = field(default_factory=list)


@dataclass(frozen=True)
class ErrorModel:
    allow: Callable[[Problem], Allowance]
    # Whether infinities and a dtype's limits have one right answer. In a weighted sum they do
    # not: it depends on the order of the terms, and on whether zero weights are skipped.
    extremes: bool


def exact(problem: Problem) -> Allowance:
    return Allowance(0.0)


def arithmetic(problem: Problem) -> Allowance:
    return _elementwise(problem, 4)


def transcendental(problem: Problem) -> Allowance:
    # Vectorised tanh, erf and sigmoid are polynomials that promise an absolute error.
    return _elementwise(problem, 32, absolute=8 * problem.unit)


def relative(problem: Problem) -> Allowance:
    """For a function whose point is to be accurate near zero, or that has no such trouble."""
    return _elementwise(problem, 32)


def gated(problem: Problem) -> Allowance:
    """An input times a transcendental, whose absolute error grows with that input."""
    x = np.abs(next(iter(problem.inputs.values())))
    factor = x if x.shape == problem.value.shape else x.max(initial=0)
    return _elementwise(problem, 32, absolute=8 * problem.unit * factor)


def formula(problem: Problem) -> Allowance:
    """A few steps of arithmetic, in any order. Each term may be rounded in each step."""
    return _elementwise(problem, 16, roundings=8)


def _elementwise(
    problem: Problem, units: int, absolute: np.ndarray | float = 0.0, roundings: int = 2
) -> Allowance:
    """Some roundings of the result, plus what some roundings of each input do to it."""
    bound = units * problem.unit * _distance(problem.value, 0.0) + problem.underflow + absolute
    for name in problem.floats:
        moved = problem.inputs | {name: problem.inputs[name] * (1 - roundings * problem.unit)}
        bound = bound + _distance(problem.evaluate(moved), problem.value)
    # A result within its bound of the largest number may round to infinity.
    farthest = (problem.value + np.sign(problem.value) * bound).astype(problem.precision.dtype)
    overflows = np.isinf(farthest) & np.isfinite(problem.value)
    if not overflows.any():
        return Allowance(bound)
    return Allowance(bound, [np.where(overflows, farthest, problem.value)])


def quotient(problem: Problem) -> Allowance:
    """A quotient rounded to an integer. Just off an integer, either side passes; on it, one."""
    scaled = problem.scaled
    tie = scaled(-1e-13) != scaled(1e-13)
    sides = [np.where(tie, problem.value, scaled(k * problem.unit)) for k in (-4, 4)]
    # A negative quotient that underflows is just off zero too. It floors to -1 even when scaled
    # up by the whole range, but unlike a division by infinity, not at any scale.
    vanishes = (scaled(1 / problem.underflow) == -1) & (scaled(1e100) < -1)
    sides.append(np.where(vanishes, 0.0, problem.value))
    return Allowance(4 * problem.unit * _distance(problem.value, 0.0), sides)


def remainder(problem: Problem) -> Allowance:
    """As a - b * round(a / b): it cancels terms as large as a, and jumps where a / b is whole."""
    scaled, dividend = problem.scaled, next(iter(problem.inputs.values()))
    bound = 8 * problem.unit * (np.abs(dividend) + _distance(problem.value, 0.0))
    tie = _distance(scaled(-1e-13), scaled(1e-13)) > 1e-12 * np.abs(dividend)
    sides = [np.where(tie, problem.value, scaled(k * problem.unit)) for k in (-4, 4)]
    return Allowance(bound + problem.underflow, sides)


def stable(problem: Problem, absolute: float = 0.0) -> Allowance:
    """For many steps: what the result would be, were each input element off by 16 roundings."""
    rng = np.random.default_rng(0)

    def moved(array: np.ndarray) -> np.ndarray:
        return array * (1 + problem.unit * rng.standard_normal(array.shape))

    shifts = [_distance(problem.mapped(moved), problem.value) for _ in range(PROBES)]
    largest = _distance(problem.value, 0.0).max(initial=0)
    bound = 16 * np.maximum.reduce(shifts) + 16 * problem.unit * largest + absolute
    return Allowance(problem.overflowing(bound + problem.underflow, 4 * largest))


def saturating(problem: Problem) -> Allowance:
    """As `stable`, where a step such as tanh or log(1 + x) has an absolute error."""
    return stable(problem, 32 * problem.unit)


def norm(problem: Problem) -> Allowance:
    """As `stable`, where the first input's squares are summed."""
    x = next(iter(problem.inputs.values()))
    return Allowance(problem.overflowing(np.asarray(stable(problem).bound), np.sum(x * x)))


def normalization(problem: Problem) -> Allowance:
    """Roundings of the scale and shift, plus an error in each moment of the first input."""
    centre = problem.jittered((0.0, 0.0, 0.0))
    jitters = itertools.product((-16 * problem.unit, 16 * problem.unit), repeat=2)
    moments = np.maximum.reduce([_distance(problem.jittered(each), centre) for each in jitters])
    x = next(iter(problem.inputs.values()))
    return Allowance(problem.overflowing(formula(problem).bound + moments, np.sum(x * x)))


def sum_of_products(problem: Problem) -> Allowance:
    magnitude = np.abs(problem.mapped(np.abs))
    bound = _summed(problem, magnitude, np.abs(problem.mapped(np.ones_like)))
    arrays = [*problem.inputs.values(), problem.value]
    if all(np.array_equal(array, np.round(array)) for array in arrays):
        # Every partial sum is an integer that the precision holds, in any order. What is left is
        # a few ulp, and one ulp of zero is an underflow.
        tight = 4 * problem.unit * np.abs(problem.value) + problem.underflow
        bound = np.where(magnitude * problem.unit <= 1, tight, bound)
    return Allowance(problem.overflowing(bound, magnitude))


def average(problem: Problem) -> Allowance:
    """A sum and a division. Dividing each term first is as right, so integers are not exact."""
    magnitude = np.abs(problem.mapped(np.abs))
    terms = max(array.size for array in problem.inputs.values()) / max(problem.value.size, 1)
    largest = max(np.abs(array).max(initial=0) for array in problem.inputs.values())
    bound = _summed(problem, magnitude, max(terms, 1))
    return Allowance(problem.overflowing(bound, np.maximum(magnitude, largest * terms)))


def _summed(problem: Problem, magnitude: np.ndarray, terms: np.ndarray | float) -> np.ndarray:
    # Roundings of a long sum add up like a random walk, so with the root of its length.
    growth = 8 + 2 * np.sqrt(terms)
    return growth * (problem.unit * magnitude + problem.underflow)


def interpolation(problem: Problem, units: int = 16) -> Allowance:
    """Rounded weights on the first input's samples, plus coordinate error times local slope."""
    largest = float(np.abs(next(iter(problem.inputs.values()))).max(initial=0))
    centre = problem.jittered((0.0, 0.0, 0.0))
    slope = np.maximum.reduce([_distance(moved, centre) for moved in _jitters(problem)])
    bound = units * (problem.unit * largest + problem.underflow) + slope
    return Allowance(problem.overflowing(bound, 4 * largest))


def cubic(problem: Problem) -> Allowance:
    # Keys' polynomial cancels terms as large as 6, so its four weights on one axis may be off
    # by 32 roundings in all, and there are two axes.
    return interpolation(problem, 64)


def nearest(problem: Problem) -> Allowance:
    """Exact, but a coordinate within rounding error of a boundary may fall on either side."""
    centre = problem.jittered((0.0, 0.0, 0.0))
    others = [moved for moved in _jitters(problem) if not np.array_equal(moved, centre, True)]
    if not others:
        return Allowance(0.0)
    near = np.logical_or.reduce([moved != centre for moved in others])
    # The centre is one of the sides, and the source's own result may be on the other.
    return Allowance(0.0, [np.where(near, side, problem.value) for side in (centre, *others)])


def _jitters(problem: Problem) -> Iterator[np.ndarray]:
    axes = max(next(iter(problem.inputs.values())).ndim - 2, 1)
    for signs in itertools.product((-4 * problem.unit, 4 * problem.unit), repeat=axes):
        yield problem.jittered(signs)


def _distance(one: np.ndarray, other: np.ndarray | float) -> np.ndarray:
    """|one - other|, and 0 where either is not finite: those are judged by class."""
    return np.where(np.isfinite(one) & np.isfinite(other), np.abs(one - other), 0)


MODELS = {
    "exact": ErrorModel(exact, extremes=True),
    "arithmetic": ErrorModel(arithmetic, extremes=True),
    "transcendental": ErrorModel(transcendental, extremes=True),
    "relative": ErrorModel(relative, extremes=True),
    "power": ErrorModel(relative, extremes=False),
    "gated": ErrorModel(gated, extremes=False),
    "formula": ErrorModel(formula, extremes=False),
    "stable": ErrorModel(stable, extremes=False),
    "norm": ErrorModel(norm, extremes=False),
    "saturating": ErrorModel(saturating, extremes=False),
    "normalization": ErrorModel(normalization, extremes=False),
    "remainder": ErrorModel(remainder, extremes=False),
    "quotient": ErrorModel(quotient, extremes=False),
    "sum_of_products": ErrorModel(sum_of_products, extremes=False),
    "average": ErrorModel(average, extremes=False),
    "interpolation": ErrorModel(interpolation, extremes=False),
    "cubic": ErrorModel(cubic, extremes=False),
    "nearest": ErrorModel(nearest, extremes=False),
}
