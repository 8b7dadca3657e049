"""Antialiased resizing and adaptive pooling of dynamic sizes. The graph computes the weights."""

import math
from typing import Any

import torch

from oracle.core.rewrite import rewrite
from oracle.rewrites.aten.common import cast, is_static, number_like, per_axis, widened

# torch's coefficient for antialiased bicubic interpolation.
ANTIALIASED_CUBIC = -0.5


@rewrite(
    "aten._upsample_bilinear2d_aa.vec _upsample_bicubic2d_aa.vec",
    cost="for each axis, about 30 small ops, a gather and a weighted sum",
    specs="upsample",
)
def antialias_by_windows(op: Any, x: Any, sizes: Any, align_corners: bool, factors: Any) -> Any:
    """A weighted sum over each window. It applies to dynamic sizes, without `align_corners`."""
    if align_corners or not x.is_floating_point() or is_static(*x.shape[2:], *(sizes or ())):
        return NotImplemented
    radius = 1 if "bilinear" in str(op) else 2
    y = widened(x)
    for axis in (3, 2):
        size = x.shape[axis]
        if factors:
            factor = factors[axis - 2]
            count, scale = torch.sym_int(size * factor), number_like(y, 1 / factor)
            taps = 2 * radius * math.ceil(1 / factor) + 1
        else:
            count = sizes[axis - 2]
            scale = as_tensor(size, y) / as_tensor(count, y)
            taps = 2 * radius * (size // count + 1)
        # The filter is stretched where the image shrinks.
        stretch = torch.maximum(scale, number_like(y, 1))
        centres = (torch.arange(count).to(y.dtype).unsqueeze(1) + 0.5) * scale
        places = (centres - radius * stretch + 0.5).floor().relu() + torch.arange(taps).to(y.dtype)
        ends = torch.minimum((centres + radius * stretch + 0.5).floor(), as_tensor(size, y))
        weights = filtered(((places - centres + 0.5) / stretch).abs(), radius)
        y = window_means(y, axis, places, ends, weights)
    return cast(y, x.dtype)


@rewrite(
    "aten.adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d",
    cost="for each axis, about 20 small ops, a gather and a weighted sum",
    specs="adaptive_avg_pool2d",
)
def adaptive_pool_by_windows(op: Any, x: Any, counts: Any) -> Any:
    """The mean of each window. It applies where the input's sizes are dynamic."""
    rank = int(str(op).split(".")[1][-2])
    if is_static(*x.shape[-rank:]):
        return NotImplemented
    y = widened(x)
    for axis, count in enumerate(per_axis(counts, rank), x.ndim - rank):
        size, windows = x.shape[axis], torch.arange(count).to(y.dtype).unsqueeze(1)
        length, parts = as_tensor(size, y), as_tensor(count, y)
        # Half a step keeps each quotient clear of a whole number, whichever way it is rounded.
        starts = ((windows * length + 0.5) / parts).floor()
        ends = (((windows + 1) * length - 0.5) / parts).floor() + 1
        places = starts + torch.arange(size // count + 2).to(y.dtype)
        y = window_means(y, axis, places, ends, number_like(y, 1))
    return cast(y, x.dtype)


def as_tensor(size: Any, like: Any) -> Any:
    """A count of ones, since few converters can make a float of a dynamic size."""
    if is_static(size):
        return number_like(like, size)
    return (torch.arange(size) >= 0).to(like.dtype).sum()


def filtered(distance: Any, radius: int) -> Any:
    """The weight of a pixel at that distance: linear for a radius of 1, and cubic for 2."""
    if radius == 1:
        return (1 - distance).relu()
    t, a = torch.minimum(distance, number_like(distance, 2)), ANTIALIASED_CUBIC
    return torch.where(t < 1, ((a + 2) * t - a - 3) * t * t + 1, a * (((t - 5) * t + 8) * t - 4))


def window_means(x: Any, axis: int, places: Any, ends: Any, weights: Any) -> Any:
    """For each row of `places`, the weighted mean of those that come before its end."""
    is_inside, zero = places < ends, number_like(x, 0)
    weights = is_inside.to(x.dtype) * weights
    weights = weights / weights.sum(1, True)
    seen = x.index_select(axis, torch.minimum(places, ends - 1).long().flatten())
    seen = seen.reshape(*x.shape[:axis], *places.shape, *x.shape[axis + 1 :])
    shape = [*places.shape, *[1] * (x.ndim - axis - 1)]
    # A weight of 0 would not hide an infinite element.
    seen = torch.where(is_inside.reshape(shape), seen, zero)
    return (seen * weights.reshape(shape)).sum(axis + 1)
