"""Convolution and pooling with their padding made explicit, or as strided slices."""

import functools
import itertools
import math
from typing import Any

import tensorflow as tf

from oracle.core.rewrite import require, rewrite
from oracle.rewrites.same_padding import paddings_before
from oracle.rewrites.tf.common import fixed, ones_as, padded, reshaped, same_op, sizes_of, sliced

# The most elements of a kernel that each get a slice.
MOST_TAPS = 128


def same_padded(x: Any, axis: int, span: int, stride: int, fill: float = 0) -> Any:
    """`span` is the kernel's extent. A dynamic size selects one of several fixed paddings."""
    if (size := x.shape[axis]) is not None:
        total = max(span - 1 - (size - 1) % stride, 0)
        return padded(x, axis, total // 2, total - total // 2, fill)
    rest, result = (tf.gather(tf.shape(x, tf.int64), [axis]) - 1) % stride, None
    for before, most in paddings_before(span, stride):
        one = padded(x, axis, before, span - 1 - before, fill)
        result = one if result is None else tf.where(rest <= most, one, result)
    return result


def with_its_padding(op: Any, x: Any, spans: Any, strides: Any, fill: float = 0) -> Any:
    """`spans` and `strides` have a number for every axis."""
    mode = op.get_attr("padding")
    for axis, (span, stride) in enumerate(zip(spans, strides, strict=True)):
        if mode == b"EXPLICIT":
            before, after = op.get_attr("explicit_paddings")[2 * axis : 2 * axis + 2]
            x = padded(x, axis, before, after, fill)
        elif mode == b"SAME" and span > 1:
            x = same_padded(x, axis, span, stride, fill)
    return x


def taps(op: Any, x: Any, kernel: Any, strides: Any, dilations: Any, fill: float = 0) -> list[Any]:
    """For each element of the kernel, what it sees in every window. Every axis has its numbers."""
    require(math.prod(kernel) <= MOST_TAPS, f"its kernel has more than {MOST_TAPS} elements")
    spans = [step * (extent - 1) + 1 for extent, step in zip(kernel, dilations, strict=True)]
    x = with_its_padding(op, x, spans, strides, fill)
    along = [
        [slice(start, start + 1 - span or None, stride) for start in range(0, span, step)]
        for span, stride, step in zip(spans, strides, dilations, strict=True)
    ]
    return [x[each] for each in itertools.product(*along)]


def require_channels_last(op: Any) -> None:
    require(op.get_attr("data_format").endswith(b"C"), "its channels are not last")


@rewrite(
    "tf.Conv2D DepthwiseConv2dNative",
    cost="for each axis, a pad and a selection for each padding that a size can need",
    specs="conv2d_same",
)
def select_same_padding(op: Any, x: Any, kernel: Any) -> Any:
    """Fixed paddings, of which the size selects one, in place of SAME with dynamic sizes."""
    layout, strides, dilations = map(op.get_attr, ("data_format", "strides", "dilations"))
    axes = [layout.index(name) for name in (b"H", b"W")]
    require(op.get_attr("padding") == b"SAME", "its padding is not SAME")
    require(x.shape.rank == 4 and any(x.shape[n] is None for n in axes), "its sizes are fixed")
    for axis, extent in zip(axes, fixed(kernel.shape[:2], "the kernel's sizes"), strict=True):
        x = same_padded(x, axis, dilations[axis] * (extent - 1) + 1, strides[axis])
    return same_op(op, x, kernel, padding="VALID")


@rewrite(
    "tf.Conv2D DepthwiseConv2dNative",
    cost="a slice and a product for each element of the kernel",
    specs="conv2d",
)
def conv_by_slicing(op: Any, x: Any, kernel: Any) -> Any:
    """A sum over the kernel's elements, for a dilation or a padding that a converter lacks."""
    require_channels_last(op)
    height, width, inputs, outputs = fixed(kernel.shape, "the kernel's sizes")
    require(x.shape[-1] == inputs, "it has groups")
    strides, dilations = op.get_attr("strides"), op.get_attr("dilations")
    is_plain = max(dilations) == 1 and op.get_attr("padding") != b"EXPLICIT"
    require(not is_plain, "it has no dilation and no explicit padding")
    seen = taps(op, x, [1, height, width, 1], strides, dilations)
    rows = tf.reshape(kernel, [1, 1, -1, outputs])
    if op.type == "Conv2D":
        return tf.nn.conv2d(tf.concat(seen, 3), rows, 1, "VALID")
    # Each input channel is read once for each of its outputs.
    repeated = [each for each in range(inputs) for _ in range(outputs)]
    weights = tf.unstack(tf.reshape(kernel, [height * width, -1]))
    seen = [tf.gather(each, repeated, axis=3) if outputs > 1 else each for each in seen]
    return functools.reduce(tf.add, map(tf.multiply, seen, weights))


@rewrite(
    "tf.Conv2DBackpropInput",
    cost="a convolution of an input that is larger by its strides",
    specs="conv_transpose2d conv_transpose1d",
)
def transposed_conv_by_spacing(op: Any, shape: Any, kernel: Any, x: Any) -> Any:
    """A plain convolution of the input with zeros between its elements."""
    require_channels_last(op)
    results = fixed(op.outputs[0].shape[1:3], "the sizes of its result")
    sizes, extents = fixed(x.shape[1:3], "its sizes"), fixed(kernel.shape[:2], "its kernel's sizes")
    require(kernel.shape[2] == op.outputs[0].shape[3], "it has groups")
    strides, dilations, mode = map(op.get_attr, ("strides", "dilations", "padding"))
    for axis, size, extent, result in zip((1, 2), sizes, extents, results, strict=True):
        stride, span = strides[axis], dilations[axis] * (extent - 1) + 1
        cut = max((size - 1) * stride + span - result, 0) // 2 if mode == b"SAME" else 0
        cut = op.get_attr("explicit_paddings")[2 * axis] if mode == b"EXPLICIT" else cut
        if stride > 1:
            spaced = [n * stride if place == axis else n for place, n in enumerate(sizes_of(x))]
            x = reshaped(padded(tf.expand_dims(x, axis + 1), axis + 1, 0, stride - 1), spaced)
        x = padded(x, axis, span - 1, max(result + cut - size * stride, 0))
        x = sliced(x, axis, cut, cut + result + span - 1)
    turned = tf.transpose(tf.reverse(kernel, [0, 1]), [0, 1, 3, 2])
    return tf.nn.conv2d(x, turned, 1, "VALID", dilations=dilations)


@rewrite("tf.ExtractImagePatches", cost="a slice for each element of the kernel", specs="unfold")
def patches_by_slicing(op: Any, x: Any) -> Any:
    """Strided slices, side by side."""
    return tf.concat(taps(op, x, *map(op.get_attr, ("ksizes", "strides", "rates"))), 3)


@rewrite(
    "tf.MaxPool AvgPool MaxPool3D AvgPool3D",
    cost="a pad, and for an average a second pool",
    specs="max_pool2d avg_pool2d",
)
def pool_padded(op: Any, x: Any) -> Any:
    """Explicit padding in place of SAME."""
    require(op.get_attr("padding") == b"SAME", "its padding is not SAME")
    require(x.dtype.is_floating, "it is not of floats")

    def pooled(x: Any, fill: float) -> Any:
        x = with_its_padding(op, x, op.get_attr("ksize"), op.get_attr("strides"), fill)
        return same_op(op, x, padding="VALID")

    if op.type.startswith("Max"):
        return pooled(x, x.dtype.min)
    return pooled(x, 0) / pooled(ones_as(x), 0)


@rewrite(
    "tf.MaxPool3D AvgPool3D",
    cost="a slice for each element of the kernel",
    specs="max_pool3d avg_pool3d",
)
def pool_by_slicing(op: Any, x: Any) -> Any:
    """The maximum or the mean of strided slices."""
    settings = op.get_attr("ksize"), op.get_attr("strides"), [1] * 5
    if op.type.startswith("Max"):
        return functools.reduce(tf.maximum, taps(op, x, *settings, x.dtype.min))
    total = functools.reduce(tf.add, taps(op, x, *settings))
    if op.get_attr("padding") == b"VALID":
        return total / math.prod(settings[0])
    return total / functools.reduce(tf.add, taps(op, ones_as(x), *settings))
