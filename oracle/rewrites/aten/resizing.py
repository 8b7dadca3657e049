"""Resizing and adaptive pooling, one axis at a time."""

import functools
import math
from typing import Any

import torch

from oracle.core.rewrite import rewrite
from oracle.rewrites.aten.common import cast, is_static, widened
from oracle.rewrites.aten.linear_maps import sparse_map

# The most elements of the matrix from which an axis's weights are read.
LARGEST_PROBE = 2**26


@rewrite(
    "aten.upsample_nearest1d upsample_nearest2d upsample_nearest3d upsample_linear1d "
    "upsample_bilinear2d upsample_trilinear3d upsample_bicubic2d _upsample_bilinear2d_aa "
    "_upsample_bicubic2d_aa _upsample_nearest_exact1d _upsample_nearest_exact2d "
    "_upsample_nearest_exact3d adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d",
    cost="for each axis, a gather and a weighted sum",
    specs="upsample upsample1d upsample3d adaptive_avg_pool2d",
    on_node=True,
)
def resize_by_axis(node: Any) -> Any:
    """Each axis resized by constant weights that torch computed.

    It applies to fixed sizes of up to 8,192.
    """
    x, result = node.args[0].meta["val"], node.meta["val"]
    count = next(n for n in (1, 2, 3) if f"{n}d" in str(node.target))
    sizes, new_sizes = x.shape[-count:], result.shape[-count:]
    if len(node.all_input_nodes) > 1 or not (is_static(*sizes) and x.is_floating_point()):
        return NotImplemented
    for size, new_size in zip(sizes, new_sizes, strict=True):
        if not (size and new_size) or size * max(size, new_size) > LARGEST_PROBE:
            return NotImplemented
    maps = [
        sparse_map(functools.partial(resized_rows, node, count, axis), size, x.dtype)
        for axis, size in enumerate(sizes)
    ]

    def resized(x: Any) -> Any:
        # One leading axis leaves room for that of the taps, within Core ML's rank of 5.
        y = widened(x).reshape(math.prod(x.shape[:-count]), *sizes)
        for axis, mapped in enumerate(maps, 1):
            y = mapped(y, axis)
        return cast(y.reshape(*x.shape[:-count], *new_sizes), x.dtype)

    # torch picks its kernel by the image's size, and they differ on a few scales and sizes.
    image = torch.rand(1, 1, *sizes, generator=torch.Generator().manual_seed(0))
    if not torch.allclose(resized(image), node.target(image, *node.args[1:]), atol=1e-4):
        return NotImplemented
    return resized, node.args[:1]


def resized_rows(node: Any, count: int, axis: int, rows: Any) -> Any:
    """What the node makes of each row, laid along one axis of an image that is otherwise tiny."""
    before, after = node.args[0].meta["val"].shape[-count:], node.meta["val"].shape[-count:]
    # torch may copy an image whose shape stays, so the other axes grow if the node changes them.
    factors = [1 if old == new else 2 for old, new in zip(before, after, strict=True)]
    arguments = []
    for argument in node.args[1:]:
        if isinstance(argument, list | tuple):
            # These are the output's sizes, or the scales.
            own = argument[axis % len(argument)]
            small = [float(n) if isinstance(own, float) else n * 2 for n in factors]
            argument = [*small[:axis], own, *small[axis + 1 :]]
        arguments.append(argument)
    # Some overloads end in a scale for each axis instead.
    scales = [place for place, each in enumerate(arguments) if isinstance(each, float)]
    if len(scales) == count:
        for place, factor, each in zip(scales, factors, range(count), strict=True):
            arguments[place] = arguments[place] if each == axis else float(factor)
    shape = [rows.shape[1] if each == axis else 1 for each in range(count)]
    image = rows.reshape(1, len(rows), *shape)
    image = image.expand(-1, -1, *[-1 if each == axis else 2 for each in range(count)])
    result = node.target(image.contiguous(), *arguments)[0].movedim(axis + 1, 1)
    return result.reshape(len(rows), after[axis], -1)[:, :, 0]
