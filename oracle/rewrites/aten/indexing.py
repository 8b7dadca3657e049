"""Indexing and padding as slices and one-axis gathers."""

import functools
import math
from typing import Any

import torch

from oracle.core.rewrite import require, rewrite
from oracle.rewrites.aten.common import (
    cast,
    is_constant,
    is_static,
    per_axis,
    sliced,
    value_of,
    widened,
)
from oracle.rewrites.aten.linear_maps import sparse_map


@rewrite("aten.select", cost="2 ops for one", specs="select")
def select_by_slicing(op: Any, x: Any, axis: int, index: Any) -> Any:
    """A slice of one element, where the index is a fixed negative number."""
    if not is_static(index) or index >= 0:
        return NotImplemented
    if is_static(x.shape[axis]):
        return op(x, axis, index + x.shape[axis])
    return sliced(x, axis, index, index + 1 or None).squeeze(axis)


@rewrite("aten.index", cost="a transposition, and arithmetic on the indices", specs="index")
def index_by_one_gather(op: Any, x: Any, indices: Any) -> Any:
    """One gather from the flattened axes. It applies to integer indices, and not to masks."""
    axes = [axis for axis, each in enumerate(indices) if each is not None]
    if any(indices[axis].dtype in (torch.bool, torch.uint8) for axis in axes):
        return NotImplemented
    flat = None
    for axis in axes:
        index = indices[axis].long()
        index = index + (index < 0).long() * x.shape[axis]
        flat = index if flat is None else flat * x.shape[axis] + index
    assert flat is not None
    others = [axis for axis in range(x.ndim) if axis not in axes]
    # As in NumPy, the indexed axes stay in their place only if they are adjacent.
    place = axes[0] if axes[-1] - axes[0] < len(axes) else 0
    before, after = ([x.shape[a] for a in part] for part in (others[:place], others[place:]))
    moved = x.permute(*others[:place], *axes, *others[place:])
    merged = moved.reshape(*before, math.prod(x.shape[axis] for axis in axes), *after)
    return merged.index_select(place, flat.reshape(-1)).reshape([*before, *flat.shape, *after])


@rewrite("aten.gather", cost="a slice", specs="gather")
def gather_from_a_slice(op: Any, x: Any, dim: int, index: Any, **keywords: Any) -> Any:
    """The gather from the part that the index reaches, where that is smaller on another axis."""
    smaller = [
        a for a in range(x.ndim) if a != dim % x.ndim and str(x.shape[a]) != str(index.shape[a])
    ]
    for axis in smaller:
        x = sliced(x, axis, 0, index.shape[axis])
    return op(x, dim, index) if smaller else NotImplemented


@rewrite("aten.roll", cost="3 ops for each axis", specs="roll")
def roll_by_slicing(op: Any, x: Any, shifts: Any, dims: Any = ()) -> Any:
    """Two slices, joined the other way round. It applies to named axes of a fixed size."""
    if not dims or not is_static(*shifts, *(x.shape[axis] for axis in dims)) or not x.numel():
        return NotImplemented
    for shift, axis in zip(shifts, dims, strict=True):
        if cut := -shift % x.shape[axis]:
            x = torch.cat([sliced(x, axis, cut), sliced(x, axis, 0, cut)], axis)
    return x


@rewrite("aten.pad", cost="a slice for each border, and a concatenation for each axis", specs="pad")
def pad_by_joining(op: Any, x: Any, amounts: Any, mode: str = "constant", value: Any = None) -> Any:
    """Borders made of slices of the input. It applies where the amounts are fixed."""
    if not is_static(*amounts):
        return NotImplemented

    def border(axis: int, count: int, is_end: bool) -> list[Any]:
        def line(depth: int) -> Any:
            start = -depth - 1 if is_end else depth
            return sliced(x, axis, start, start + 1 or None)

        if mode == "circular":
            return [sliced(x, axis, 0, count) if is_end else sliced(x, axis, -count)]
        if mode == "reflect":
            return [*map(line, range(1, count + 1))][:: 1 if is_end else -1]
        if mode == "replicate":
            return [line(0)] * count
        if is_static(x.shape[axis]) and x.shape[axis]:
            return [torch.full_like(line(0), value or 0)] * count
        # An axis that is empty, or that may be, has no line to take the shape from.
        sizes = [*x.shape[:axis], count, *x.shape[axis + 1 :]]
        return [torch.full(sizes, value or 0, dtype=x.dtype)]

    for place in range(0, len(amounts), 2):
        axis, (first, last) = x.ndim - 1 - place // 2, amounts[place : place + 2]
        if min(first, last) < 0:
            require(mode == "constant", "it crops in a mode that is not constant")
            x = sliced(x, axis, max(-first, 0), min(last, 0) or None)
            first, last = max(first, 0), max(last, 0)
        if first or last:
            ends = [
                border(axis, n, bool(is_end)) if n else [] for is_end, n in enumerate((first, last))
            ]
            x = torch.cat([*ends[0], x, *ends[1]], axis)
    return x


@rewrite("aten.im2col", cost="two slices for each element of the kernel", specs="unfold")
def unfold_by_slicing(
    op: Any, x: Any, kernel: Any, dilation: Any, padding: Any, stride: Any
) -> Any:
    """One strided slice for each element of the kernel. It applies to a fixed height and width."""
    if not is_static(*x.shape[-2:]):
        return NotImplemented
    x = torch.nn.functional.pad(x, [n for n in per_axis(padding, 2)[::-1] for _ in range(2)])
    taps = windows(x, *(per_axis(each, 2) for each in (kernel, stride, dilation)))
    return torch.stack(taps, -3).flatten(-2).flatten(-3, -2)


def windows(x: Any, kernel: list[int], stride: list[int], dilation: list[int]) -> list[Any]:
    """For each element of the kernel, what it sees in every window."""

    def along(taps: list[Any], axis: int) -> list[Any]:
        span = dilation[axis] * (kernel[axis] - 1)
        return [
            sliced(tap, x.ndim + axis, start, start - span or None, stride[axis])
            for tap in taps
            for start in range(0, span + 1, dilation[axis])
        ]

    return functools.reduce(along, range(-len(kernel), 0), [x])


@rewrite(
    "aten.diagonal as_strided repeat_interleave.self_Tensor flip squeeze.dims",
    cost="an index for each element of the result",
    specs="diagonal as_strided rare_argument",
    on_node=True,
)
def move_by_gathering(node: Any) -> Any:
    """One gather from the flattened input, at the places that torch reads."""
    x, others = node.args[0].meta["val"], node.all_input_nodes[1:]
    require(is_static(*x.shape) and 0 < x.numel() <= 2**20, "its input is dynamic, empty or large")
    require(all(map(is_constant, others)), "its other operands are not constants")
    is_whole = x.is_contiguous() and x.storage_offset() == 0
    require(is_whole or "as_strided" not in str(node.target), "it reads the memory of a view")
    args, keywords = torch.fx.node.map_arg((node.args[1:], node.kwargs), value_of)
    places = node.target(torch.arange(x.numel()).reshape(x.shape), *args, **keywords)
    flat = places.flatten().clone()
    return lambda x: x.reshape(-1).index_select(0, flat).reshape(places.shape), node.args[:1]


@rewrite(
    "aten.col2im",
    cost="a gather of as many values for each pixel as windows overlap",
    specs="fold",
    on_node=True,
)
def fold_by_gathering(node: Any) -> Any:
    """Each pixel gathers the values that fall on it, and adds them up."""
    x, result = node.args[0].meta["val"], node.meta["val"]
    require(is_static(*x.shape[-2:], *result.shape[-2:]), "its sizes are dynamic")
    channels, count = result.shape[-3], x.shape[-1] * x.shape[-2] // result.shape[-3]
    require(count <= 4096, "its image is large")

    def folded(rows: Any) -> Any:
        return node.target(rows.reshape(len(rows), -1, x.shape[-1]), *node.args[1:]).flatten(1)

    gathered, sizes = sparse_map(folded, count, x.dtype), result.shape[-3:]

    def fold(x: Any) -> Any:
        rows = widened(x).reshape(*x.shape[:-2], channels, count)
        return cast(gathered(rows, rows.ndim - 1).reshape(*x.shape[:-2], *sizes), x.dtype)

    return fold, node.args[:1]
