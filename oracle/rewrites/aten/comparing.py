"""Ops that scan or search along an axis, as a comparison of all pairs."""

from typing import Any

import torch

from oracle.core.rewrite import require, rewrite


@rewrite("aten.cummax.default cummin.default", cost="memory for the square of the axis")
def running_extreme_by_pairs(op: Any, x: Any, dim: int) -> Any:
    """The extreme of each position's predecessors, with the last place that has it.

    It applies to tensors of numbers that have an axis.
    """
    if not x.ndim or x.dtype is torch.bool:
        return NotImplemented
    rows = x.transpose(dim, -1).unsqueeze(-2)
    places = torch.arange(rows.shape[-1])
    is_earlier = places <= places.unsqueeze(1)
    # The first element precedes all, so it can stand in for the later ones.
    earlier = torch.where(is_earlier, rows, rows[..., :1])
    values = earlier.amax(-1, True) if "cummax" in str(op) else earlier.amin(-1, True)
    has_it = (earlier == values) | (earlier != earlier)
    indices = torch.where(is_earlier & has_it, places, 0).amax(-1)
    return values.squeeze(-1).transpose(dim, -1), indices.transpose(dim, -1)


@rewrite("aten.searchsorted.Tensor", cost="memory for all pairs of a value and a boundary")
def search_by_counting(
    op: Any,
    boundaries: Any,
    values: Any,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Any = None,
) -> Any:
    """The count of the boundaries that come before each value. It applies anywhere."""
    values = values.unsqueeze(-1)
    boundaries = boundaries.unsqueeze(-2) if boundaries.ndim > 1 else boundaries
    # A NaN comes after all boundaries.
    is_later = boundaries > values if right or side == "right" else boundaries >= values
    return (~is_later).sum(-1).to(torch.int32 if out_int32 else torch.int64)


@rewrite("aten.sort.stable", cost="memory for the square of the axis", specs="sort")
def sort_by_counting(
    op: Any, x: Any, *, stable: Any = None, dim: int = -1, descending: bool = False
) -> Any:
    """Each element goes to the place that is the count of those which come before it."""
    require(x.ndim and x.dtype is not torch.bool, "it is of bools, or has no axis")
    rows = x.transpose(dim, -1)
    own, other, places = rows.unsqueeze(-1), rows.unsqueeze(-2), torch.arange(rows.shape[-1])
    low, high = (own, other) if descending else (other, own)
    # A NaN is above all numbers, and equal to another.
    is_before = (low < high) | ((low == low) & (high != high))
    is_even = (own == other) | ((own != own) & (other != other))
    ranks = (is_before | (is_even & (places < places.unsqueeze(1)))).long().sum(-1)
    indices = ((ranks.unsqueeze(-2) == places.unsqueeze(1)).long() * places).sum(-1)
    return rows.gather(-1, indices).transpose(dim, -1), indices.transpose(dim, -1)
