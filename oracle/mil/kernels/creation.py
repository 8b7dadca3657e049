"""Ops that build a tensor from sizes, indices or a mask."""

import numpy as np

from oracle.mil.kernels.common import positive_axis
from oracle.mil.problems import Unverified, require
from oracle.mil.registry import Array, Ints, kernel


@kernel()
def fill(shape: Ints, value: Array) -> Array:
    require(all(size >= 0 for size in shape), f"negative size in {shape}")
    return np.full(shape, value)


@kernel()
def fill_like(ref_tensor: Array, value: Array) -> Array:
    return np.full(ref_tensor.shape, value)


@kernel()
def range_1d(start: float, end: float, step: float) -> Array:
    require(step != 0 and np.isfinite([start, end, step]).all(), "the range has no end")
    return np.arange(start, end, step)


@kernel()
def one_hot(
    indices: Array, one_hot_vector_size: int, axis: int, on_value: Array, off_value: Array
) -> Array:
    if ((indices < 0) | (indices >= one_hot_vector_size)).any():
        raise Unverified("MIL does not define an index outside the vector")
    hot = indices[..., None] == np.arange(one_hot_vector_size)
    return np.moveaxis(np.where(hot, on_value, off_value), -1, positive_axis(axis, hot.ndim))


@kernel()
def non_zero(x: Array) -> Array:
    return np.argwhere(x)


@kernel()
def band_part(x: Array, lower: int, upper: int) -> Array:
    require(x.ndim >= 2, f"{x.shape} holds no matrix")
    below = np.arange(x.shape[-2])[:, None] - np.arange(x.shape[-1])
    band = ((lower < 0) | (below <= lower)) & ((upper < 0) | (-below <= upper))
    return np.where(band, x, np.zeros((), x.dtype))
