"""Indexing and padding as slices and one-axis gathers."""

import functools
import math
from typing import Any

import torch

from oracle.core.rewrite import rewrite
from oracle.rewrites.aten.common import cast, is_static, per_axis, sliced, widened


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


@rewrite("aten.scatter.value", cost="a tensor of the index's shape", specs="scatter")
def scatter_a_tensor(op: Any, x: Any, dim: int, index: Any, value: Any) -> Any:
    """A tensor filled with the scalar. It applies to finite scalars."""
    if not math.isfinite(value):
        return NotImplemented
    return x.scatter(dim, index, ((index * 0).to(x.dtype) + value).to(x.dtype))


@rewrite("aten.scatter_reduce.two", cost="two scatters and a division", specs="scatter_reduce")
def scatter_mean_by_sums(
    op: Any, x: Any, dim: int, index: Any, source: Any, reduce: str, include_self: bool = True
) -> Any:
    """The scattered sum, over the scattered count. It applies to a mean of floats."""
    if reduce != "mean" or not x.is_floating_point():
        return NotImplemented
    wide, source = widened(x), widened(source)
    start = wide if include_self else torch.zeros_like(wide)
    total = op(start, dim, index, source, "sum")
    count = op(torch.zeros_like(wide), dim, index, torch.ones_like(source), "sum")
    mean = total / (count + 1) if include_self else torch.where(count > 0, total / count, wide)
    return cast(mean, x.dtype)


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
        if min(first, last) < 0 and (mode != "constant" or max(first, last) > 0):
            return NotImplemented
        if min(first, last) < 0:
            x = sliced(x, axis, -first, last or None)
        elif first or last:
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
