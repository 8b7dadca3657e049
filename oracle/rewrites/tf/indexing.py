"""Ops that move or select elements, as slices, reshapes and one-axis gathers."""

import math
from typing import Any

import numpy as np
import tensorflow as tf

from oracle.core.rewrite import require, rewrite
from oracle.rewrites.tf.common import (
    computed_values,
    constant,
    fixed,
    ones_as,
    reshaped,
    same_op,
    sizes_of,
    sliced,
)


@rewrite("tf.Cumsum", cost="none", specs="cumsum")
def positive_axis(op: Any, x: Any, axis: Any) -> Any:
    """The axis counted from the front."""
    require(constant(axis, "the axis") < 0 and x.shape.rank, "the axis is not negative")
    return same_op(op, x, int(constant(axis, "the axis")) + x.shape.rank)


@rewrite("tf.ReverseV2", cost="one op for each axis", specs="flip")
def reverse_by_axis(op: Any, x: Any, axes: Any) -> Any:
    """One axis at a time."""
    require(len(listed := constant(axes, "the list of axes")) > 1, "it has one axis")
    for axis in listed:
        x = tf.reverse(x, [int(axis)])
    return x


@rewrite("tf.StridedSlice", cost="one op for each axis", specs="getitem select slice")
def slice_by_axis(op: Any, x: Any, *ends: Any) -> Any:
    """A gather for each index, a plain slice for each range, and then the new axes."""
    require(op.inputs[0].op.type != "Shape" and x.shape.rank, "it slices a shape")
    parts = zip(*(constant(each, "an end of the slice").tolist() for each in ends), strict=True)
    masks = ("begin", "end", "ellipsis", "new_axis", "shrink_axis")
    own = [
        (part, {name for name in masks if op.get_attr(f"{name}_mask") >> place & 1})
        for place, part in enumerate(parts)
    ]
    axis, named = 0, sum(not flags & {"ellipsis", "new_axis"} for _, flags in own)
    skipped = x.shape.rank - named
    for (start, stop, step), flags in own:
        if "ellipsis" in flags:
            axis += skipped
        elif "new_axis" in flags:
            x, axis = tf.expand_dims(x, axis), axis + 1
        elif "shrink_axis" in flags:
            x = tf.gather(x, start if start >= 0 else start + sizes_of(x)[axis], axis=axis)
        else:
            wanted = slice(
                None if "begin" in flags else start, None if "end" in flags else stop, step
            )
            x, axis = within(x, axis, wanted), axis + 1
    return x


def within(x: Any, axis: int, wanted: slice) -> Any:
    if wanted == slice(None, None, 1):
        return x
    if x.shape[axis] is None:
        return sliced(x, axis, wanted.start, wanted.stop, wanted.step)
    return tf.gather(x, np.arange(x.shape[axis], dtype="int32")[wanted], axis=axis)


@rewrite("tf.Pad PadV2", cost="a concatenation for each axis", specs="pad")
def pad_by_joining(op: Any, x: Any, amounts: Any, fill: Any = 0) -> Any:
    """Borders of the fill value, joined to integers."""
    require(x.dtype.is_integer, "it is not of integers")
    for axis, ends in enumerate(constant(amounts, "the padding").tolist()):
        sizes = sizes_of(x)
        before, after = (
            [tf.fill([*sizes[:axis], n, *sizes[axis + 1 :]], tf.cast(fill, x.dtype))] if n else []
            for n in ends
        )
        x = tf.concat([*before, x, *after], axis)
    return x


@rewrite("tf.MatrixBandPart", cost="two cumulative sums and a selection", specs="tril triu")
def band_by_counting(op: Any, x: Any, below: Any, above: Any) -> Any:
    """Each element's distance from the diagonal, from sums of ones, so that no size is read."""
    require(x.dtype != tf.bool, "it is of bools")
    below, above = (int(constant(each, "the band's width")) for each in (below, above))
    ones, rank = tf.cast(ones_as(x), tf.int32), x.shape.rank
    rightwards = tf.cumsum(ones, rank - 1) - tf.cumsum(ones, rank - 2)
    for distance, most in ((-rightwards, below), (rightwards, above)):
        x = tf.where(distance <= most, x, tf.constant(0, x.dtype)) if most >= 0 else x
    return x


@rewrite("tf.Roll", cost="a gather for each axis", specs="roll")
def roll_by_gathering(op: Any, x: Any, shifts: Any, axes: Any) -> Any:
    """A gather of the shifted places."""
    pairs = (np.ravel(constant(each, "a shift or an axis")).tolist() for each in (shifts, axes))
    for shift, axis in zip(*pairs, strict=True):
        size = sizes_of(x)[axis]
        if isinstance(size, int):
            places = np.roll(np.arange(size, dtype="int32"), shift)
        else:
            # The sum is never negative, since converters differ on the remainder of one that is.
            places = (tf.range(size) + (size * abs(shift) - shift)) % size
        x = tf.gather(x, places, axis=axis % x.shape.rank)
    return x


@rewrite("tf.MirrorPad", cost="a gather for each axis", specs="pad")
def mirror_by_gathering(op: Any, x: Any, amounts: Any) -> Any:
    """A gather of the mirrored places."""
    for axis, ends in enumerate(constant(amounts, "the padding")):
        if ends.any():
            (size,) = fixed(x.shape[axis : axis + 1], "the padded sizes")
            places = np.pad(
                np.arange(size, dtype="int32"), ends, op.get_attr("mode").decode().lower()
            )
            x = tf.gather(x, places, axis=axis)
    return x


@rewrite(
    "tf.DepthToSpace SpaceToDepth", cost="3 ops for one", specs="pixel_shuffle pixel_unshuffle"
)
def blocks_by_transposing(op: Any, x: Any) -> Any:
    """A transposition of rank 4, between two reshapes."""
    require(op.get_attr("data_format") == b"NHWC", "its channels are not last")
    block, (batch, height, width, channels) = op.get_attr("block_size"), sizes_of(x)
    if op.type == "DepthToSpace":
        rows = [batch * height, width, block, channels // block]
        result = [batch, height * block, width * block, channels // block**2]
    else:
        rows = [batch * (height // block), block, width // block, block * channels]
        result = [batch, height // block, width // block, channels * block**2]
    return reshaped(tf.transpose(reshaped(x, rows), [0, 2, 1, 3]), result)


@rewrite("tf.MatrixDiagPartV3", cost="a reshape and a gather", specs="diagonal")
def diagonal_by_gathering(op: Any, x: Any, offset: Any, fill: Any) -> Any:
    """A gather from the flattened matrix."""
    require(np.ndim(offset := constant(offset, "the offset")) == 0, "it takes several diagonals")
    *batch, rows, columns = sizes_of(x)
    top, left = max(-int(offset), 0), max(int(offset), 0)
    if isinstance(rows, int) and isinstance(columns, int):
        steps = np.arange(min(rows - top, columns - left), dtype="int32")
    else:
        steps = tf.range(tf.minimum(rows - top, columns - left))
    places = steps * (columns + 1) + (top * columns + left)
    return tf.gather(reshaped(x, [*batch, rows * columns]), places, axis=len(batch))


@rewrite("tf.OneHot", cost="4 ops for one", specs="one_hot")
def one_hot_by_comparing(op: Any, indices: Any, depth: Any, on: Any, off: Any) -> Any:
    """A comparison of each index with every class."""
    require(op.get_attr("axis") in (-1, indices.shape.rank), "its classes are not the last axis")
    classes = tf.constant(np.arange(constant(depth, "the depth")), indices.dtype)
    is_on = tf.equal(tf.expand_dims(indices, -1), classes)
    return tf.gather(tf.stack([off, on]), tf.cast(is_on, tf.int32))


@rewrite(
    "tf.TensorScatterUpdate TensorScatterMin TensorScatterMax",
    cost="memory for all pairs of an update and a row",
    specs="scatter scatter_reduce index_put",
)
def scatter_by_comparing(op: Any, x: Any, indices: Any, updates: Any) -> Any:
    """Each row finds the updates that name it. The last of them wins, or the extreme."""
    require(indices.shape.rank == 2 and indices.shape[1], "its indices are not a list of places")
    # Core ML's converter cannot fold what follows from constant indices.
    indices = tf.convert_to_tensor(*computed_values([op.inputs[1]]) or [indices])
    sizes, depth, count = sizes_of(x), indices.shape[1], sizes_of(indices)[0]
    length, indices = math.prod(sizes[:depth]), tf.cast(indices, tf.int32)
    named = sum(indices[:, n : n + 1] * math.prod(sizes[n + 1 : depth]) for n in range(depth))
    places, rows = tf.range(length), reshaped(x, [length, *sizes[depth:]])
    # For each update and row: the update's place after the rows, if it names that row, or else 0.
    hits = tf.cast(tf.equal(named, places), tf.int32) * (tf.range(count)[:, None] + length)
    both = tf.concat([rows, updates], 0)
    is_update = op.type == "TensorScatterUpdate"
    read = tf.maximum(tf.reduce_max(hits, 0) if is_update else hits, places)
    (read,) = computed_values([read]) or [read]
    if is_update:
        return reshaped(tf.gather(both, read), sizes)
    candidates = tf.concat([rows[None], tf.gather(both, read)], 0)
    extreme = tf.reduce_min if op.type.endswith("Min") else tf.reduce_max
    return reshaped(extreme(candidates, 0), sizes)


@rewrite("tf.SelectV2", cost="a reshape", specs="where")
def select_with_equal_ranks(op: Any, condition: Any, *sides: Any) -> Any:
    """The condition with as many axes as the result, so that none is lined up with another."""
    missing = (op.outputs[0].shape.rank or 0) - (condition.shape.rank or 0)
    require(missing > 0 and condition.shape.rank, "the condition lacks no axis")
    for _ in range(missing):
        condition = tf.expand_dims(condition, 0)
    return tf.where(condition, *sides)


@rewrite("tf.SelectV2", cost="a copy of both sides, and a gather", specs="where guarded_log")
def select_by_gathering(op: Any, condition: Any, *sides: Any) -> Any:
    """A gather from both sides, so that a NaN in the other one cannot reach the result."""
    require(sides[0].dtype.is_floating, "it is not of floats")
    zeros = tf.zeros_like(condition, tf.int32)
    flat, places, start = [], [], 0
    for side in sides:
        flat.append(tf.reshape(side, [-1]))
        count = tf.size(side)
        places.append(zeros + tf.reshape(tf.range(count), tf.shape(side)) + start)
        start += count
    return tf.gather(tf.concat(flat, 0), tf.where(condition, *places))
