"""Scatters in the forms that converters have, or as comparisons."""

import math
from typing import Any

import torch

from oracle.core.rewrite import require, rewrite
from oracle.rewrites.aten.common import cast, is_static, sliced, widened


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


@rewrite(
    "aten.scatter.src scatter.reduce scatter_add scatter_reduce.two",
    cost="a slice",
    specs="scatter_add rare_argument",
)
def scatter_a_cut_source(
    op: Any, x: Any, dim: int, index: Any, source: Any, *args: Any, **keywords: Any
) -> Any:
    """Only the part of the source that the index reaches, and `scatter_add` for `reduce="add"`."""
    larger = [
        axis for axis in range(index.ndim) if str(source.shape[axis]) != str(index.shape[axis])
    ]
    adds = keywords.get("reduce") == "add"
    require(larger or adds, "its source has the shape of its index")
    for axis in larger:
        source = sliced(source, axis, 0, index.shape[axis])
    return (
        x.scatter_add(dim, index, source) if adds else op(x, dim, index, source, *args, **keywords)
    )


@rewrite("aten.scatter_reduce.two", cost="none", specs="scatter_reduce")
def scatter_sum_by_adding(
    op: Any, x: Any, dim: int, index: Any, source: Any, reduce: str, include_self: bool = True
) -> Any:
    """`scatter_add` for a sum."""
    require(reduce == "sum" and include_self, "it is not a sum that includes its input")
    return x.scatter_add(dim, index, source)


@rewrite("aten.slice_scatter", cost="two slices and a concatenation", specs="slice_scatter")
def slice_scatter_by_joining(
    op: Any, x: Any, source: Any, dim: int = 0, start: Any = None, end: Any = None, step: int = 1
) -> Any:
    """The source, between what comes before the slice and what comes after it."""
    require(step == 1, "it has a step")
    require(
        is_static(size := x.shape[dim], start or 0, end or 0), "its axis or its ends are dynamic"
    )
    start, end, _ = slice(start, end).indices(size)
    before = [sliced(x, dim, 0, start)] if start else []
    after = [sliced(x, dim, max(start, end))] if end < size else []
    return torch.cat([*before, cast(source, x.dtype), *after], dim)


@rewrite("aten.masked_scatter", cost="a cumulative sum and a gather", specs="masked_scatter")
def masked_scatter_by_gathering(op: Any, x: Any, mask: Any, source: Any) -> Any:
    """Each masked element reads the source at the count of those before it."""
    require(str(source.numel()) != "0", "its source is empty")
    counts = mask.expand(x.shape).reshape(-1).long().cumsum(0)
    chosen = source.reshape(-1).index_select(0, counts - (counts > 0).long())
    return torch.where(mask, chosen.reshape(x.shape), x)
