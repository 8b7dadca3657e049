"""Ops that reshape, reorder, join and split tensors."""

import math
from typing import Any

import numpy as np

from oracle.mil.declared import is_since_ios17
from oracle.mil.kernels.common import positive_axis
from oracle.mil.problems import require
from oracle.mil.registry import Array, Ints, kernel


@kernel("shape")
def shape_of(x: Array) -> Array:
    return np.array(x.shape, dtype=np.int64)


@kernel()
def reshape(op: Any, x: Array, shape: Ints) -> Array:
    if 0 in shape:
        # A 0 inherits the input's size, counted from the right, and is 1 where there is none.
        require(is_since_ios17(op) or len(shape) == x.ndim, f"0 in {shape} needs equal ranks")
        inherited = ((1,) * len(shape) + x.shape)[-len(shape) :]
        shape = [size or old for size, old in zip(shape, inherited, strict=True)]
    return _reshaped(x, shape)


@kernel()
def reshape_like(
    x: Array, ref_tensors: tuple[Array, ...], begins: Ints, ends: Ints, end_masks: Ints
) -> Array:
    shape: list[int] = []
    for tensor, begin, end, masked in zip(ref_tensors, begins, ends, end_masks, strict=True):
        shape += tensor.shape[begin : None if masked else end]
    return _reshaped(x, shape)


def _reshaped(x: Array, shape: Ints) -> Array:
    free = [size for size in shape if size < 0]
    known = math.prod(size for size in shape if size >= 0)
    fits = free == [-1] and known > 0 and x.size % known == 0 if free else known == x.size
    require(fits, f"cannot reshape {x.shape} to {tuple(shape)}")
    return x.reshape(shape)


@kernel()
def flatten2d(x: Array, axis: int) -> Array:
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


@kernel()
def expand_dims(x: Array, axes: Ints) -> Array:
    return np.expand_dims(x, _distinct(axes, x.ndim + len(axes)))


@kernel()
def squeeze(x: Array, axes: Ints | None = None) -> Array:
    if axes is None:
        return x.squeeze()
    return x.squeeze(tuple(axis for axis in _distinct(axes, x.ndim) if x.shape[axis] == 1))


@kernel()
def transpose(x: Array, perm: Ints) -> Array:
    require(len(perm) == x.ndim, f"{perm} does not permute rank {x.ndim}")
    return x.transpose(_distinct(perm, x.ndim))


@kernel()
def reverse(x: Array, axes: Ints | None = None) -> Array:
    return np.flip(x, None if axes is None else _distinct(axes, x.ndim))


def _distinct(axes: Ints, rank: int) -> tuple[int, ...]:
    positive = tuple(positive_axis(axis, rank) for axis in axes)
    require(len(set(positive)) == len(positive), f"axes {axes} repeat")
    return positive


@kernel()
def reverse_sequence(x: Array, lengths: Ints, seq_axis: int, batch_axis: int) -> Array:
    require(
        len(lengths) == x.shape[batch_axis] and all(0 <= n <= x.shape[seq_axis] for n in lengths),
        f"lengths {lengths} do not fit {x.shape}",
    )
    result = x.copy()
    sequences = np.moveaxis(result, (batch_axis, seq_axis), (0, 1))
    for sequence, length in zip(sequences, lengths, strict=True):
        sequence[:length] = sequence[:length][::-1].copy()
    return result


@kernel()
def tile(x: Array, reps: Ints) -> Array:
    require(len(reps) == x.ndim and all(n >= 0 for n in reps), f"cannot tile {x.shape} by {reps}")
    return np.tile(x, reps)


@kernel()
def concat(values: tuple[Array, ...], axis: int, interleave: bool) -> Array:
    values = tuple(np.atleast_1d(value) for value in values)
    axis = positive_axis(axis, values[0].ndim)
    shapes = [value.shape for value in values]
    others = {(len(shape), shape[:axis], shape[axis + 1 :]) for shape in shapes}
    require(len(others) == 1, f"cannot join {shapes} along axis {axis}")
    if not interleave:
        return np.concatenate(values, axis)
    shape = list(shapes[0])
    shape[axis] *= len(values)
    return stack(values, axis + 1).reshape(shape)


@kernel()
def stack(values: tuple[Array, ...], axis: int) -> Array:
    shapes = [value.shape for value in values]
    require(len(set(shapes)) == 1, f"shapes {shapes} differ")
    return np.stack(values, positive_axis(axis, values[0].ndim + 1))


@kernel()
def split(
    x: Array, axis: int, num_splits: int = 1, split_sizes: Ints | None = None
) -> tuple[Array, ...]:
    size = x.shape[positive_axis(axis, x.ndim)]
    parts = [size // num_splits] * num_splits if split_sizes is None else split_sizes
    require(sum(parts) == size and min(parts) >= 0, f"cannot split {size} into {parts}")
    return tuple(np.split(x, np.cumsum(parts)[:-1], axis))
