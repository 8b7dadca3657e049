"""Rewrites for TensorFlow. `op` is the `tf.Operation`, with its attributes and inferred shapes."""

from typing import Any

import tensorflow as tf

from oracle.core.rewrite import REMOVAL, rewrite
from oracle.rewrites import PATTERN_BREAKING
from oracle.rewrites.same_padding import paddings_before


@rewrite("tf.Reshape", cost="none", specs="keras_upsample_conv", order=REMOVAL)
def fold_reshape_sizes(op: Any, x: Any, shape: Any) -> Any:
    """Constant sizes in place of computed ones, where at most one of them is dynamic."""
    result = op.outputs[0].shape
    if op.inputs[1].op.type == "Const" or not result.rank:
        return NotImplemented
    sizes = [-1 if size is None else size for size in result]
    return tf.reshape(x, sizes) if sizes.count(-1) <= 1 and 0 not in sizes else NotImplemented


@rewrite(
    "tf.Conv2D DepthwiseConv2dNative",
    cost="for each axis, a pad and a selection for each padding that a size can need",
    specs="conv2d_same",
)
def select_same_padding(op: Any, x: Any, kernel: Any) -> Any:
    """Fixed paddings, of which the size selects one, in place of SAME with dynamic sizes."""
    layout, strides, dilations = map(op.get_attr, ("data_format", "strides", "dilations"))
    axes = [layout.index(name) for name in (b"H", b"W")]
    if op.get_attr("padding") != b"SAME" or not kernel.shape.is_fully_defined():
        return NotImplemented
    if x.shape.rank != 4 or all(x.shape[axis] is not None for axis in axes):
        return NotImplemented
    shape = tf.shape(x, tf.int64)
    for axis, extent in zip(axes, kernel.shape[:2], strict=True):
        span = dilations[axis] * (extent - 1) + 1
        rest, padded = (tf.gather(shape, [axis]) - 1) % strides[axis], None
        for before, most in paddings_before(span, strides[axis]):
            one = tf.pad(
                x, [[before, span - 1 - before] if a == axis else [0, 0] for a in range(4)]
            )
            padded = one if padded is None else tf.where(rest <= most, one, padded)
        x = padded
    settings = {"strides": strides, "data_format": layout, "dilations": dilations}
    return getattr(tf.raw_ops, op.type)(input=x, filter=kernel, padding="VALID", **settings)


@rewrite("tf.Erfc", cost="2 ops for one", specs="gelu")
def erfc_by_erf(op: Any, x: Any) -> Any:
    """One minus `erf`, which ONNX has. Far out on the right it gives 0 for a tiny number."""
    return 1 - tf.math.erf(x)


@rewrite("tf.*", cost="two negations", specs="layer_norm_pattern", order=PATTERN_BREAKING)
def break_tf_pattern(op: Any, *inputs: Any) -> Any:
    """Two negations of the result, which change no value and keep an optimiser from fusing the op.

    It applies to an op with one result of floats, which another op reads.
    """
    if not inputs or len(op.outputs) != 1 or not op.outputs[0].dtype.is_floating:
        return NotImplemented
    if not op.outputs[0].consumers():
        return NotImplemented
    graph, attributes = inputs[0].graph, dict(op.node_def.attr)
    same = graph.create_op(op.type, list(inputs), [op.outputs[0].dtype], attrs=attributes)
    return tf.negative(tf.negative(same.outputs[0]))
