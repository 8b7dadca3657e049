"""Constants in place of computed sizes, and fills that converters take at a dynamic size."""

from typing import Any

import numpy as np
import tensorflow as tf

from oracle.core.rewrite import REMOVAL, require, rewrite
from oracle.rewrites.tf.common import constant


@rewrite("tf.Reshape", cost="none", specs="keras_upsample_conv", order=REMOVAL)
def fold_reshape_sizes(op: Any, x: Any, shape: Any) -> Any:
    """Constant sizes in place of computed ones."""
    result = op.outputs[0].shape
    require(op.inputs[1].op.type != "Const", "its sizes are constants already")
    require(result.rank, "its rank is 0 or unknown")
    sizes = [-1 if size is None else size for size in result]
    require(sizes.count(-1) <= 1 and 0 not in sizes, "more than one size is dynamic")
    return tf.reshape(x, sizes)


@rewrite(
    "tf.StridedSlice",
    reads="Shape(x), start, stop, step",
    cost="none",
    specs="tril sort",
    order=REMOVAL,
)
def fold_fixed_sizes(op: Any, x: Any, *ends: Any) -> Any:
    """A constant in place of those sizes of a tensor that are fixed, while others are dynamic."""
    start, stop, step = (int(constant(each, "an end of the slice")[0]) for each in ends)
    require(x.shape.rank is not None, "the rank is unknown")
    is_plain = not (op.get_attr("new_axis_mask") or op.get_attr("ellipsis_mask"))
    require(is_plain, "the slice has a new axis or an ellipsis")
    first, last = (
        None if op.get_attr(f"{x}_mask") else n for x, n in (("begin", start), ("end", stop))
    )
    sizes = x.shape.as_list()[
        start if op.get_attr("shrink_axis_mask") else slice(first, last, step)
    ]
    require(None not in np.ravel(sizes), "those sizes are dynamic")
    return tf.constant(sizes, op.outputs[0].dtype)


@rewrite("tf.OnesLike", cost="two ops for one", specs="full")
def ones_by_filling(op: Any, x: Any) -> Any:
    """A fill of the input's shape."""
    return tf.fill(tf.shape(x), tf.constant(1, x.dtype))


@rewrite("tf.BroadcastTo", cost="a fill and a product", specs="expand")
def broadcast_by_multiplying(op: Any, x: Any, shape: Any) -> Any:
    """A product with ones of that shape."""
    require(x.dtype != tf.bool, "it is of bools")
    return x * tf.fill(shape, tf.constant(1, x.dtype))
