"""Linear and nearest resizing, one axis after another."""

import itertools
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from oracle.quantised.graph import Array, Compute

# A relative error that a coordinate computed in float32 stays within.
NEAR_TIE = 2.0**-21


def linear(coordinates: Mapping[int, Array], x: Array) -> Array:
    """`coordinates` has, for each axis, where each output pixel is in the input."""
    for axis, places in coordinates.items():
        inside = np.clip(places, 0, x.shape[axis] - 1)
        low, high = np.floor(inside).astype(int), np.ceil(inside).astype(int)
        share = (inside - low).reshape(-1, *[1] * (x.ndim - axis - 1))
        x = x.take(low, axis) * (1 - share) + x.take(high, axis) * share
    return x


def nearest(coordinates: Mapping[int, Array], to_index: Callable[[Array], Array]) -> list[Compute]:
    """The exact way, and then those that take either side of a near-tie on each axis."""

    def resize(signs: tuple[int, ...], x: Array) -> Array:
        for sign, (axis, places) in zip(signs, coordinates.items(), strict=True):
            index = to_index(places + sign * NEAR_TIE * (np.abs(places) + 1))
            x = x.take(np.clip(index, 0, x.shape[axis] - 1).astype(int), axis)
        return x

    count = len(coordinates)
    return [partial(resize, s) for s in ((0,) * count, *itertools.product((-1, 1), repeat=count))]
