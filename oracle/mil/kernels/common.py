"""Checks and readings that several families of kernels share."""

from collections.abc import Callable
from typing import Any

import numpy as np

from oracle.mil.problems import Invalid, require
from oracle.mil.readings import either
from oracle.mil.registry import Array


def broadcast_shape(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise Invalid(f"shapes {shapes} do not broadcast") from None


def positive_axis(axis: int, rank: int) -> int:
    require(-rank <= axis < rank, f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def per_channel(values: Array, x: Array) -> Array:
    """Shape a vector so that it runs along axis 1 of `x`."""
    require(values.size == x.shape[1], f"{values.size} values for {x.shape[1]} channels")
    return values.reshape(-1, *[1] * (x.ndim - 2))


def like(x: Array, result: Array) -> Any:
    """Give a real `result` the kind of `x`: some ops declare integers in, integers out."""
    return result if x.dtype.kind == "f" else whole(result)


def whole(result: Array) -> Any:
    if result.dtype.kind != "f":
        return result
    # Infinities and NaN land outside int32, where the overflow check catches them.
    result = np.clip(np.nan_to_num(result, nan=2.0**62), -(2.0**62), 2.0**62)
    options = (rounding(result).astype(np.int64) for rounding in (np.trunc, np.floor))
    return either("how a fractional result becomes an integer", *options)


def interpolated(x: Array, compute: Callable[[Callable[[Array, Array], Array]], Array]) -> Any:
    """Call `compute` with the function that multiplies samples of `x` by their weights."""
    if np.isfinite(x).all():
        return compute(np.multiply)
    return either(
        "whether a non-finite neighbour of weight 0 takes part in interpolation",
        compute(np.multiply),
        compute(lambda samples, weights: np.where(weights == 0, 0.0, samples * weights)),
    )
