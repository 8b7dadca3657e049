"""What the imitations of every op share: a weighted sum, and ways to get it right or wrong."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import ndarray

from oracle.core.case import Case


class Kernel:
    """An op, converted for one case. It rounds every step to the case's precision."""

    compute: Callable[..., ndarray]

    def __init__(self, case: Case) -> None:
        self.p = case.p
        self.real: Any = np.dtype(case.precision).type
        self.traced = case.inputs(0)

    def __call__(self, **inputs: ndarray) -> ndarray:
        return self.compute(**inputs)

    @property
    def copies(self) -> bool:
        """Whether the op only moves data."""
        return getattr(self.p, "mode", None) in ("nearest", "nearest-exact")

    def dot(self, values: ndarray, weights: ndarray) -> ndarray:
        """The sum of products along the last axis, from first to last."""
        return np.add.accumulate(values * weights, axis=-1)[..., -1]


# Right, in other ways.


class Reversed(Kernel):
    def dot(self, values: ndarray, weights: ndarray) -> ndarray:
        return super().dot(values[..., ::-1], weights[..., ::-1])


class Pairwise(Kernel):
    def dot(self, values: ndarray, weights: ndarray) -> ndarray:
        terms = values * weights
        while (half := terms.shape[-1] // 2) > 0:
            pairs = terms[..., :half] + terms[..., half : 2 * half]
            terms = np.concatenate([pairs, terms[..., 2 * half :]], axis=-1)
        return terms[..., 0]


class Fused(Kernel):
    def dot(self, values: ndarray, weights: ndarray) -> ndarray:
        # float64 holds each product exactly, which leaves one rounding in each step.
        products = values.astype("float64") * weights
        total = np.zeros(products.shape[:-1], self.real)
        for product in np.moveaxis(products, -1, 0):
            total = (total + product).astype(self.real)
        return total


class Noisy(Kernel):
    """Every computed result is one ulp up or down."""

    def __call__(self, **inputs: ndarray) -> ndarray:
        y = super().__call__(**inputs)
        towards = np.random.default_rng(self.p.seed).choice([-np.inf, np.inf], y.shape)
        return y if self.copies else np.nextafter(y, towards.astype(y.dtype))


# Wrong.


class Gain(Kernel):
    """Every computed result is too large by one part in 10,000."""

    def __call__(self, **inputs: ndarray) -> ndarray:
        return super().__call__(**inputs) * self.real(1 if self.copies else 1 + 1e-4)


class HalfArithmetic(Kernel):
    def dot(self, values: ndarray, weights: ndarray) -> ndarray:
        return super().dot(values.astype("float16"), weights.astype("float16")).astype(self.real)


class LastTermDropped(Kernel):
    def dot(self, values: ndarray, weights: ndarray) -> ndarray:
        kept = max(values.shape[-1] - 1, 1)
        return super().dot(values[..., :kept], weights[..., :kept])


class TracedBatchOnly(Kernel):
    """Images beyond the traced batch are never written."""

    def __call__(self, **inputs: ndarray) -> ndarray:
        y = super().__call__(**inputs).copy()
        y[len(self.traced["x"]) :] = 0
        return y


def mixed(op: type[Kernel], *ways: type[Kernel]) -> list[type[Kernel]]:
    """The op, in each of the ways above."""
    return [type(way.__name__, (way, op), {}) for way in ways]
