"""`upsample`, which torch calls `interpolate`."""

import math
from typing import Any

from oracle import Call, Params, Spec, Tensor, given

from .kernels import cubic_far, cubic_near, error_model, weighted_taps
from .windows import pair

NEAREST = ("nearest", "nearest-exact")


def output_size(p: Params, sizes: Any) -> tuple[int, ...]:
    if p.size:
        return pair(p.size)
    return tuple(
        math.floor(n * scale) for n, scale in zip(sizes, pair(p.scale_factor), strict=True)
    )


def sizes(p: Params, axis: int) -> range:
    # torch.export specialises a size that gives one pixel, just as it does a size of 1.
    pixels = 2 if p.dynamic == "sizes" else 1
    least = 1 if p.size else math.ceil(pixels / pair(p.scale_factor)[axis])
    return range(least, least + 8)


def axis_matrix(np: Any, p: Params, axis: int, size: int, count: int) -> Any:
    """The (count, size) weights that resample one axis."""
    by_sizes = p.size or p.recompute_scale_factor
    step = size / count if by_sizes else 1 / pair(p.scale_factor)[axis]
    index, source = np.arange(count), np.arange(size)
    if p.mode in NEAREST:
        at = (index + (0.5 if p.mode == "nearest-exact" else 0)) * step
        # With a power of two every implementation computes `at` exactly, so ties are defined.
        exact = math.log2(step).is_integer()
        at = at if exact else at * (1 + p.jitter[axis] + 1e-12)
        return np.minimum(np.floor(at), size - 1)[:, None] == source
    at = (index + 0.5) * step - 0.5
    if p.align_corners:
        step = (size - 1) / (count - 1) if count > 1 else 0
        at = index * step
    at = at + p.jitter[axis] * size
    if p.antialias:
        # Pillow's filter: stretched when shrinking, cut at the edges, and normalised.
        t = np.abs(source - at[:, None]) / max(step, 1)
        cubic = np.where(t < 1, cubic_near(t, -0.5), np.where(t < 2, cubic_far(t, -0.5), 0))
        weights = np.maximum(1 - t, 0) if p.mode == "bilinear" else cubic
        return weights / weights.sum(axis=1, keepdims=True)
    return sum(
        weight[:, None] * (np.clip(np.floor(at) + offset, 0, size - 1)[:, None] == source)
        for offset, weight in weighted_taps(p.mode, at - np.floor(at))
    )


def upsample_numpy(np: Any, p: Params, x: Any) -> Any:
    counts = output_size(p, x.shape[2:])
    rows, columns = (axis_matrix(np, p, i, x.shape[2 + i], counts[i]) for i in (0, 1))
    return rows.astype(x.dtype) @ x @ columns.T.astype(x.dtype)


def upsample_tf(tf: Any, p: Params, x: Any) -> Any:
    x = tf.transpose(x, [0, 2, 3, 1])
    if p.dynamic == "sizes" and not p.size:
        size = tf.cast(tf.cast(tf.shape(x)[1:3], tf.float32) * pair(p.scale_factor), tf.int32)
    else:
        size = output_size(p, (p.height, p.width))
    if p.mode == "nearest":
        y = tf.compat.v1.image.resize_nearest_neighbor(x, size)
    elif p.align_corners and p.mode == "bilinear":
        y = tf.compat.v1.image.resize_bilinear(x, size, align_corners=True)
    else:
        y = tf.image.resize(x, size, p.mode.removesuffix("-exact"), antialias=bool(p.antialias))
    return tf.transpose(y, [0, 3, 1, 2])


def tf_can(p: Params) -> bool:
    # TensorFlow maps coordinates by the two sizes, never by a scale.
    whole = p.size or all(scale % 1 == 0 for scale in pair(p.scale_factor))
    # Its plain bicubic has another coefficient than torch's, and comes from a table.
    return bool(whole or p.recompute_scale_factor) and (p.mode != "bicubic" or bool(p.antialias))


def rescales(p: Params) -> bool:
    """Whether the output's size over the input's differs from the scale that is used."""
    if p.size or p.recompute_scale_factor or p.align_corners:
        return False
    return any(n * s % 1 for n, s in zip((p.height, p.width), pair(p.scale_factor), strict=True))


def keeps_size(p: Params) -> bool:
    """Whether a scale above 1 is too small to add a pixel."""
    scales = pair(p.scale_factor) if rescales(p) else (1, 1)
    return any(n < n * s < n + 1 for n, s in zip((p.height, p.width), scales, strict=True))


def kernel(p: Params) -> str:
    """Each of these is a code path of its own in most backends."""
    return p.mode + (" antialiased" if p.antialias else " aligned" if p.align_corners else "")


def has_ties(p: Params) -> bool:
    """Whether nearest-exact lands exactly half way between two pixels."""
    counts, scales = output_size(p, (p.height, p.width)), pair(p.scale_factor)
    if p.size or p.recompute_scale_factor:
        scales = (counts[0] / p.height, counts[1] / p.width)
    return p.mode == "nearest-exact" and any(scale in (0.5, 0.25, 0.125) for scale in scales)


def shrinks(p: Params) -> bool:
    return any(
        new < old
        for new, old in zip(output_size(p, (p.height, p.width)), (p.height, p.width), strict=True)
    )


upsample = Spec(
    "upsample",
    aliases=("interpolate",),
    params={
        "mode": ("nearest", "bilinear", "nearest-exact", "bicubic"),
        "scale_factor": (2.0, None, 3.0, 1.0, 0.5, 1.5, 1.2, 0.7, (1.0, 2.5), (4.0, 2.0)),
        "size": lambda p: (None,) if p.scale_factor else (2, 1, 7, (3, 8), (5, 1)),
        "recompute_scale_factor": lambda p: (None, True) if p.scale_factor else (None,),
        "align_corners": lambda p: (None,) if p.mode in NEAREST else (None, False, True),
        # With `align_corners`, torch documents no meaning for the filter's centre.
        "antialias": lambda p: (None,) if p.mode in NEAREST or p.align_corners else (None, True),
        "channels": range(1, 4),
        "height": lambda p: sizes(p, 0),
        "width": lambda p: sizes(p, 1),
    },
    inputs=lambda p: {"x": Tensor((p.batch, p.channels, p.height, p.width))},
    dynamic=("height", "width"),
    traits={
        "size_is_rounded": rescales,
        "scale_keeps_size": keeps_size,
        "shrinks": shrinks,
        "kernel": kernel,
        "has_ties": has_ties,
        "output_has_size_1": lambda p: 1 in output_size(p, (p.height, p.width)),
    },
    torch=lambda torch, p, x: torch.nn.functional.interpolate(
        x,
        **given(size=p.size, scale_factor=p.scale_factor, mode=p.mode, antialias=p.antialias),
        **given(align_corners=p.align_corners, recompute_scale_factor=p.recompute_scale_factor),
    ),
    tf=Call(upsample_tf, only=tf_can),
    numpy=upsample_numpy,
    error=lambda p: error_model(p.mode),
    int8=True,
)
