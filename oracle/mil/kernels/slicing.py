"""Ops that cut out of a tensor, or pad it."""

from typing import Any

import numpy as np

from oracle.mil.kernels.common import positive_axis
from oracle.mil.problems import require
from oracle.mil.registry import Array, Ints, kernel


@kernel()
def slice_by_index(
    x: Array,
    begin: Ints,
    end: Ints,
    stride: Ints = (),
    begin_mask: Ints = (),
    end_mask: Ints = (),
    squeeze_mask: Ints = (),
) -> Array:
    return x[_index(x, begin, end, stride, begin_mask, end_mask, squeeze_mask)]


@kernel()
def slice_update(
    x: Array,
    update: Array,
    begin: Ints,
    end: Ints,
    stride: Ints = (),
    begin_mask: Ints = (),
    end_mask: Ints = (),
    squeeze_mask: Ints = (),
) -> Array:
    index = _index(x, begin, end, stride, begin_mask, end_mask, squeeze_mask)
    require(x[index].shape == update.shape, f"update {update.shape} for a {x[index].shape} slice")
    result = x.copy()
    result[index] = update
    return result


def _index(
    x: Array, begin: Ints, end: Ints, stride: Ints, begin_mask: Ints, end_mask: Ints, squeeze: Ints
) -> tuple[Any, ...]:
    lengths = {len(each) for each in (begin, end, stride, begin_mask, end_mask, squeeze) if each}
    require(lengths <= {x.ndim}, f"the bounds do not match rank {x.ndim}")
    index: list[int | slice] = []
    for axis, size in enumerate(x.shape):
        start = None if begin_mask and begin_mask[axis] else begin[axis]
        stop = None if end_mask and end_mask[axis] else end[axis]
        step = stride[axis] if stride else 1
        if squeeze and squeeze[axis]:
            require(-size <= (start or 0) < size, f"index {start} is out of range for size {size}")
            index.append(start or 0)
        else:
            require(step != 0, "a stride is 0")
            index.append(slice(start, stop, step))
    return tuple(index)


@kernel()
def slice_by_size(x: Array, begin: Ints, size: Ints) -> Array:
    require(len(begin) == len(size) == x.ndim, f"the bounds do not match rank {x.ndim}")
    index = []
    for start, count, available in zip(begin, size, x.shape, strict=True):
        start += available if start < 0 else 0
        stop = available if count == -1 else start + count
        require(0 <= start <= stop <= available, f"{size} from {begin} does not fit {x.shape}")
        index.append(slice(start, stop))
    return x[tuple(index)]


@kernel()
def crop(x: Array, crop_height: Ints, crop_width: Ints) -> Array:
    (top, bottom), (left, right), (height, width) = crop_height, crop_width, x.shape[-2:]
    require(
        min(top, bottom, left, right, height - top - bottom, width - left - right) >= 0,
        f"cannot crop {crop_height} and {crop_width} from {x.shape}",
    )
    return x[..., top : height - bottom, left : width - right]


@kernel()
def sliding_windows(x: Array, axis: int, size: int, stride: int) -> Array:
    axis = positive_axis(axis, x.ndim)
    require(size <= x.shape[axis], f"a window of {size} does not fit in {x.shape[axis]}")
    starts = np.arange(0, x.shape[axis] - size + 1, stride)
    return x.take(starts[:, None] + np.arange(size), axis)


@kernel("pad")
def pad_(x: Array, pad: Ints, mode: str, constant_val: Array) -> Array:
    require(len(pad) % 2 == 0 and len(pad) <= 2 * x.ndim, f"{pad} does not fit rank {x.ndim}")
    require(all(amount >= 0 for amount in pad), f"negative padding {pad}")
    pairs = [(0, 0)] * (x.ndim - len(pad) // 2) + list(zip(pad[::2], pad[1::2], strict=True))
    if mode == "constant":
        return np.pad(x, pairs, constant_values=constant_val)
    for pair, size in zip(pairs, x.shape, strict=True):
        limit = max(0, size - 1) if mode == "reflect" else size
        require(max(pair) <= limit, f"{mode} padding of {pair} exceeds the limit of {limit}")
    return np.pad(x, pairs, "reflect") if mode == "reflect" else np.pad(x, pairs, "edge")
