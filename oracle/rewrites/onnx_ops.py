"""Rewrites for ONNX. They get the names of the node's inputs, and return that of its output."""

from typing import Any

import numpy as np
from onnx import TensorProto

from oracle.core.rewrite import REMOVAL, require, rewrite
from oracle.rewrites import PATTERN_BREAKING
from oracle.rewrites.same_padding import paddings_before

# The dtypes that runtimes can negate.
NEGATED = (
    *(TensorProto.FLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE),
    *(TensorProto.INT32, TensorProto.INT64),
)


@rewrite("onnx.Reshape", cost="none", specs="keras_upsample_conv", order=REMOVAL)
def fold_reshape_shape(op: Any, x: str, shape: str) -> Any:
    """Constant sizes in place of computed ones, where at most one of them is dynamic."""
    sizes = [-1 if size is None else size for size in op.shape(op.node.output[0]) or ()]
    if op.is_constant(shape) or not sizes or sizes.count(-1) > 1 or 0 in sizes:
        return NotImplemented
    return op("Reshape", x, np.array(sizes, "int64"))


@rewrite(
    "onnx.Conv",
    cost="for each axis, a pad and a selection for each padding that a size can need",
    specs="conv2d_same",
)
def select_auto_pad(op: Any, x: str, weight: str, *bias: str) -> Any:
    """Fixed paddings, of which the size selects one, in place of SAME. It applies from opset 12."""
    settings = dict(op.attributes)
    mode, kernel = settings.pop("auto_pad", b""), (op.shape(weight) or [])[2:]
    if not mode.startswith(b"SAME") or op.opset < 12 or not kernel or None in kernel:
        return NotImplemented
    shape, rank, ones = op("Shape", x), len(kernel) + 2, [1] * len(kernel)
    each_axis = zip(
        kernel, settings.get("strides", ones), settings.get("dilations", ones), strict=True
    )
    for axis, (extent, stride, dilation) in enumerate(each_axis, 2):
        span, padded = dilation * (extent - 1) + 1, ""
        last = op("Sub", op("Gather", shape, np.array([axis], "int64")), np.int64(1))
        rest = op("Mod", last, np.int64(stride))
        for before, most in paddings_before(span, stride, mode == b"SAME_LOWER"):
            pads = np.zeros((2, rank), "int64")
            pads[:, axis] = before, span - 1 - before
            one = op("Pad", x, pads.ravel())
            padded = (
                op("Where", op("LessOrEqual", rest, np.int64(most)), one, padded) if padded else one
            )
        x = padded
    return op("Conv", x, weight, *bias, **settings)


@rewrite("onnx.TopK", cost="a sort of the whole axis, and two slices")
def topk_by_slicing(op: Any, x: str, count: str) -> Any:
    """All of the axis in order, of which a slice takes as many as `k` says at run time."""
    axis, sizes = op.attributes.get("axis", -1), op.shape(x)
    require(not op.is_constant(count), "its k is a constant already")
    require(sizes and sizes[axis], "the size of its axis is dynamic")
    ranked = op.several(2, "TopK", x, np.array([sizes[axis]], "int64"), **op.attributes)
    ends = np.zeros(1, "int64"), count, np.array([axis % len(sizes)], "int64")
    return [op("Slice", each, *ends) for each in ranked]


@rewrite("onnx.If", cost="none")
def always_squeeze(op: Any, condition: str) -> Any:
    """The squeeze itself, where torch exported one as a branch on whether the size is 1.

    The result then has one rank. It is for a model that works only where that size is 1.
    """
    taken, other = (op.attributes[f"{each}_branch"] for each in ("then", "else"))
    kinds = [[x.op_type for x in each.node if x.op_type != "Constant"] for each in (taken, other)]
    require(kinds == [["Squeeze"], ["Identity"]], "its branches are not a squeeze and an identity")
    require(not taken.initializer, "its branch has weights")
    op.nodes.extend(taken.node)
    return taken.output[0].name


@rewrite("onnx.*", cost="two negations", specs="layer_norm_pattern", order=PATTERN_BREAKING)
def break_onnx_pattern(op: Any, *inputs: str) -> Any:
    """Two negations of the result, which change no value and keep an optimiser from fusing the op.

    It applies to a standard op with one result of signed numbers, which another op reads.
    """
    node = op.node
    if node.domain or len(node.output) != 1 or all(map(op.is_constant, inputs)):
        return NotImplemented
    if op.dtype(node.output[0]) not in NEGATED or not op.is_read(node.output[0]):
        return NotImplemented
    result = op(node.op_type, *inputs)
    # As they are, since the type of an empty list could not be told from its value.
    op.nodes[-1].attribute.extend(node.attribute)
    return op("Neg", op("Neg", result))
