"""Resizing and warping as gathers and matrix products."""

import math
from typing import Any

import torch

from oracle.core.rewrite import rewrite
from oracle.rewrites.aten.common import is_constant, is_static, value_of

# The most elements of a constant matrix that stands for an op.
LARGEST_MATRIX = 2**22
# torch's coefficient for bicubic interpolation.
CUBIC = -0.75


@rewrite(
    "aten.upsample_nearest1d upsample_nearest2d upsample_nearest3d upsample_linear1d "
    "upsample_bilinear2d upsample_trilinear3d upsample_bicubic2d _upsample_bilinear2d_aa "
    "_upsample_bicubic2d_aa _upsample_nearest_exact1d _upsample_nearest_exact2d "
    "_upsample_nearest_exact3d adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d",
    cost="for each axis, a gather or a product with a matrix of input size by output size",
    specs="upsample upsample1d upsample3d adaptive_avg_pool2d",
    on_node=True,
)
def resize_by_axis(node: Any) -> Any:
    """Each axis resized by constant weights that torch computed. It applies to fixed sizes.

    An infinite input spreads along the axes that are interpolated.
    """
    x, result = node.args[0].meta["val"], node.meta["val"]
    count = next(n for n in (1, 2, 3) if f"{n}d" in str(node.target))
    sizes = x.shape[-count:]
    if len(node.all_input_nodes) > 1 or not (is_static(*sizes) and x.is_floating_point()):
        return NotImplemented
    matrices = []
    for axis, size in enumerate(sizes):
        if not 0 < size * math.prod(sizes) <= 16 * LARGEST_MATRIX:
            return NotImplemented
        # One channel for each position on this axis, constant along the others.
        shape = [size if each == axis else 1 for each in range(count)]
        unit = torch.eye(size, dtype=x.dtype).reshape(1, size, *shape).expand(1, size, *sizes)
        weights = node.target(unit.contiguous(), *node.args[1:])[0].movedim(axis + 1, 1)
        matrices.append(weights.reshape(size, result.shape[axis - count], -1)[:, :, 0].clone())
    sources = [each.argmax(0) if ((each == 0) | (each == 1)).all() else None for each in matrices]

    def resized(x: Any) -> Any:
        for axis, matrix, source in zip(range(-count, 0), matrices, sources, strict=True):
            if source is not None:
                x = x.index_select(x.ndim + axis, source)
            else:
                x = (
                    x @ matrix
                    if axis == -1
                    else (x.transpose(axis, -1) @ matrix).transpose(axis, -1)
                )
        return x

    return resized, node.args[:1]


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
    cost="one matrix of input pixels by output pixels",
    specs="grid_sample_ios14",
    on_node=True,
)
def dense_matrix(node: Any) -> Any:
    """One matrix product, where a small image of a fixed size is warped by one constant grid."""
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
    unit = torch.eye(pixels, dtype=x.dtype).reshape(1, pixels, *shape)
    matrix, channels = node.target(unit, fixed, *node.args[2:]).reshape(pixels, -1), x.shape[1]
    return lambda x: (x.reshape(-1, pixels) @ matrix).reshape(-1, channels, *points), node.args[:1]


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
        return torch.round(at), 1
    index = torch.floor(at) + torch.tensor([0, 1], dtype=at.dtype)
    return index, 1 - torch.abs(at - index)


@rewrite(
    "aten.grid_sampler",
    cost="1, 4 or 16 reads for each output element of an image",
    specs="grid_sample grid_sample3d",
)
def gathers(op: Any, x: Any, grid: Any, mode: int, padding_mode: int, align_corners: bool) -> Any:
    """A gather and a weighted sum. It applies to an image of a fixed size, below 2^24 pixels."""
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
    weights = (inside == index).to(x.dtype) * weights
    flat, weight = inside[:, :, :1], weights[:, :, :1]
    for axis in range(1, len(sizes)):
        flat = inside[:, :, axis : axis + 1].transpose(2, 3) * math.prod(sizes[:axis]) + flat
        weight = weights[:, :, axis : axis + 1].transpose(2, 3) * weight
        flat, weight = (each.flatten(2).unsqueeze(2) for each in (flat, weight))
    count = flat.shape[-1]
    flat = flat.long().reshape(images, 1, points * count).expand(-1, channels, -1)
    seen = x.flatten(2).gather(2, flat).reshape(images, channels, points, count)
    y = (seen * weight.reshape(images, 1, points, count)).sum(3)
    return y.reshape(images, channels, *grid.shape[1:-1])
