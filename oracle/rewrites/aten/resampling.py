"""Warping as gathers and matrix products."""

import math
from collections.abc import Callable
from typing import Any

import torch

from oracle.core.rewrite import rewrite
from oracle.rewrites.aten.common import cast, is_constant, is_static, number_like, value_of, widened
from oracle.rewrites.aten.linear_maps import sparse_map

# The most elements of a constant matrix that stands for an op.
LARGEST_MATRIX = 2**22
# torch's coefficient for bicubic interpolation.
CUBIC = -0.75


@rewrite("aten.affine_grid_generator", cost="a matrix product", specs="affine_grid", on_node=True)
def grid_by_matmul(node: Any) -> Any:
    """A constant grid of points times the transform. It applies to a fixed height and width."""
    (theta, size, align_corners), dtype = node.args, node.meta["val"].dtype
    sizes, rank = size[2:], len(size) - 2
    if not is_static(*sizes):
        return NotImplemented
    identity = torch.eye(rank, rank + 1, dtype=dtype)[None]
    points = node.target(identity, [1, 1, *sizes], align_corners).reshape(-1, rank)
    points = torch.cat([points, torch.ones(len(points), 1, dtype=dtype)], 1)
    return lambda t: (points @ t.transpose(1, 2)).reshape(t.shape[0], *sizes, rank), (theta,)


@rewrite(
    "aten.grid_sampler",
    cost="constant places and weights for each output pixel",
    specs="grid_sample_ios14",
    on_node=True,
)
def dense_matrix(node: Any) -> Any:
    """The warp's matrix, computed by torch, and applied as a gather of what each point reads.

    It applies where a small image of a fixed size is warped by one constant grid.
    """
    x, grid = node.args[0].meta["val"], node.args[1]
    while grid.target is torch.ops.aten.expand.default:
        grid = grid.args[0]
    shape, points = x.shape[2:], node.meta["val"].shape[2:]
    if not (is_constant(grid) and is_static(x.shape[1], *shape, *points)):
        return NotImplemented
    fixed, pixels = value_of(grid), math.prod(shape)
    if not (fixed == fixed[:1]).all() or pixels * max(pixels, math.prod(points)) > LARGEST_MATRIX:
        return NotImplemented
    fixed = fixed.expand(-1, *points, len(shape))[:1]
    channels = x.shape[1]

    def warped_rows(rows: Any) -> Any:
        image = rows.reshape(1, pixels, *shape)
        return node.target(image, widened(fixed), *node.args[2:]).reshape(pixels, -1)

    mapped = sparse_map(warped_rows, pixels, x.dtype)

    def warped(x: Any) -> Any:
        y = mapped(widened(x).reshape(-1, pixels), 1)
        return cast(y.reshape(-1, channels, *points), x.dtype)

    return warped, node.args[:1]


def moved_inside(at: Any, sizes: Any, padding_mode: int, align_corners: bool) -> Any:
    """Coordinates, moved into the image where the padding mode says so."""
    last = torch.tensor([[size - 1] for size in sizes], dtype=at.dtype)
    if padding_mode == 2:
        edge = 0 if align_corners else 0.5
        span = torch.tensor([[max(size - 1 + 2 * edge, 1)] for size in sizes], dtype=at.dtype)
        at = torch.abs(at + edge)
        at = torch.abs(at - torch.floor((at / span + 1) / 2) * (2 * span)) - edge
    return torch.minimum(at.relu(), last) if padding_mode else at


def taps(at: Any, sizes: Any, mode: int, *padding: Any) -> tuple[Any, Any]:
    """On each axis, the pixels that a point reads, and their weights: (image, point, axis, tap)."""
    if mode == 2:
        index = torch.floor(at) + torch.tensor([-1, 0, 1, 2], dtype=at.dtype)
        t = torch.abs(at - index)
        near, far = ((CUBIC + 2) * t - CUBIC - 3) * t * t + 1, CUBIC * (((t - 5) * t + 8) * t - 4)
        # Bicubic pads each tap; the other modes pad the coordinate.
        return torch.round(moved_inside(index, sizes, *padding)), torch.where(t < 1, near, far)
    at = moved_inside(at, sizes, *padding)
    if mode == 1:
        return torch.round(at), None
    index = torch.floor(at) + torch.tensor([0, 1], dtype=at.dtype)
    return index, 1 - torch.abs(at - index)


def combined(values: Any, join: Callable[[int, Any, Any], Any]) -> Any:
    """From a value for each tap of each axis, one for each choice of a tap on every axis."""
    result = values[:, :, :1]
    for axis in range(1, values.shape[2]):
        own = values[:, :, axis : axis + 1].transpose(2, 3)
        result = join(axis, own, result).flatten(2).unsqueeze(2)
    return result


@rewrite(
    "aten.grid_sampler",
    cost="1, 4 or 16 reads for each output element of an image",
    specs="grid_sample grid_sample3d",
)
def gathers(op: Any, x: Any, grid: Any, mode: int, padding_mode: int, align_corners: bool) -> Any:
    """A gather and a weighted sum. It applies to an image of a fixed size, below 2^24 pixels."""
    dtype, x, grid = x.dtype, widened(x), widened(grid)
    sizes, points = x.shape[:1:-1], math.prod(grid.shape[1:-1])
    if not is_static(*sizes) or math.prod(sizes) >= 2 / torch.finfo(x.dtype).eps:
        return NotImplemented
    # All axes go through the same ops, which keeps the graph small.
    last = torch.tensor([[size - 1] for size in sizes], dtype=x.dtype)
    images, channels = x.shape[:2]
    at = grid.reshape(images, points, len(sizes), 1)
    at = ((at + 1) * last if align_corners else at * (last + 1) + last) / 2
    index, weights = taps(at, sizes, mode, padding_mode, align_corners)
    inside = torch.minimum(index.relu(), last)
    # A tap outside the image reads a zero, which is put after the last pixel. A weight of 0 would
    # not do, since the pixel at the border may be infinite.
    pixels = math.prod(sizes)
    inside = torch.where(inside == index, inside, number_like(x, pixels))
    flat = combined(inside, lambda axis, own, rest: own * math.prod(sizes[:axis]) + rest)
    count = flat.shape[-1]
    flat = (
        torch.minimum(flat, number_like(x, pixels))
        .long()
        .reshape(images, 1, points * count)
        .expand(-1, channels, -1)
    )
    padded = torch.nn.functional.pad(x.flatten(2), [0, 1])
    seen = padded.gather(2, flat).reshape(images, channels, points, count)
    if weights is not None:
        weight = combined(weights, lambda axis, own, rest: own * rest)
        seen = seen * weight.reshape(images, 1, points, count)
    y = seen.sum(3)
    return cast(y.reshape(images, channels, *grid.shape[1:-1]), dtype)
