"""Resizing as gathers and weighted sums, one axis at a time."""

from typing import Any

import numpy as np
import tensorflow as tf

from oracle.core.rewrite import require, rewrite
from oracle.rewrites.tf.common import computed_values, fixed, reshaped, same_op, sizes_of

LONGEST = 2048


@rewrite(
    "tf.ResizeBilinear ResizeBicubic ResizeNearestNeighbor ScaleAndTranslate",
    cost="for each axis, a gather and a weighted sum",
    specs="upsample",
)
def resize_by_axis(op: Any, x: Any, *settings: Any) -> Any:
    """Each axis resized by constant weights that TensorFlow computed."""
    require(x.dtype.is_floating, "it is not of floats")
    sizes = fixed(x.shape[1:3], "the height and the width")
    require(max(sizes) <= LONGEST, f"a side is longer than {LONGEST}")
    require(values := computed_values(op.inputs[1:]), "its size or scale is read from a shape")
    size, *others = values
    x = tf.cast(x, op.outputs[0].dtype)
    for place, length in enumerate(sizes):
        # Each channel has one element set, along this axis. The other axis has one pixel.
        unit = np.expand_dims(np.eye(length, dtype="float32"), (0, 2 - place))
        is_own = np.arange(2) == place
        # The other axis gets a scale of 1 and no translation.
        pairs = zip(others, (1, 0), strict=False)
        own = [np.where(is_own, given, idle).astype("float32") for given, idle in pairs]
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            resized = same_op(op, unit, np.where(is_own, size, 1).astype("int32"), *own)
            weights = session.run(resized).reshape(-1, length)
        x = weighted_rows(x, place + 1, weights)
    return x


@rewrite(
    "tf.ResizeBilinear ResizeNearestNeighbor",
    cost="for each axis, about 10 ops for the coordinates, and one or two gathers",
    specs="upsample",
)
def resize_by_coordinates(op: Any, x: Any, size: Any) -> Any:
    """Gathers at coordinates that are computed from the sizes, as TensorFlow computes them."""
    require(x.dtype.is_floating, "it is not of floats")
    is_aligned, is_centred = op.get_attr("align_corners"), op.get_attr("half_pixel_centers")
    x, known = tf.cast(x, op.outputs[0].dtype), tf.get_static_value(size)
    for axis in (1, 2):
        count = size[axis - 1] if known is None else int(known[axis - 1])
        old, new = tf.cast(sizes_of(x)[axis], tf.float32), tf.cast(count, tf.float32)
        scale = (old - 1) / tf.maximum(new - 1, 1) if is_aligned else old / new
        places = (tf.cast(tf.range(count), tf.float32) + (0.5 if is_centred else 0)) * scale
        if op.type == "ResizeNearestNeighbor":
            x = rows_at(x, axis, tf.floor(places + 0.5 if is_aligned else places), old)
            continue
        places = places - 0.5 if is_centred else places
        low, high = (rows_at(x, axis, end(places), old) for end in (tf.floor, tf.math.ceil))
        share = tf.reshape(places - tf.floor(places), [-1, *[1] * (3 - axis)])
        x = low + (high - low) * share
    return x


def rows_at(x: Any, axis: int, places: Any, size: Any) -> Any:
    return tf.gather(x, tf.cast(tf.minimum(tf.maximum(places, 0), size - 1), tf.int32), axis=axis)


def weighted_rows(x: Any, axis: int, weights: Any) -> Any:
    """Each output reads only the places that have a weight, so that an infinity stays near."""
    taps = max(int((weights != 0).sum(1).max()), 1)
    places = np.argsort(-np.abs(weights), 1, kind="stable")[:, :taps]
    chosen = np.take_along_axis(weights, places, 1)
    # An output that needs fewer taps shares its largest weight out among those that are left.
    is_shared = (chosen == 0) | (np.arange(taps) == 0)
    places = np.where(is_shared, places[:, :1], places).astype("int32")
    chosen = np.where(is_shared, chosen[:, :1] / is_shared.sum(1, keepdims=True), chosen)
    seen = tf.gather(x, places.ravel(), axis=axis)
    if taps == 1 and (chosen == 1).all():
        return seen
    sizes = sizes_of(x)
    seen = reshaped(seen, [*sizes[:axis], *chosen.shape, *sizes[axis + 1 :]])
    factors = tf.constant(chosen.reshape(*chosen.shape, *[1] * (3 - axis)), x.dtype)
    return tf.reduce_sum(seen * factors, axis + 1)
