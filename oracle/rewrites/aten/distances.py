"""Distances between rows, as the norms of their differences."""

import math
from typing import Any

import torch

from oracle.core.rewrite import require, rewrite
from oracle.rewrites.aten.common import cast, is_static, widened


def norm_of_rows(x: Any, order: float) -> Any:
    require(order > 0, "its order is 0")
    sizes = widened(x).abs()
    if math.isinf(order):
        return cast(sizes.amax(-1), x.dtype)
    total = (sizes if order == 1 else sizes**order).sum(-1)
    return cast(total if order == 1 else total ** (1 / order), x.dtype)


@rewrite("aten.cdist", cost="the memory of every difference at once", specs="cdist")
def cdist_by_subtracting(op: Any, x: Any, other: Any, order: float = 2, mode: Any = None) -> Any:
    """The norm of each difference of two rows."""
    return norm_of_rows(x.unsqueeze(-2) - other.unsqueeze(-3), order)


@rewrite("aten.pdist", cost="the memory of every difference at once", specs="pdist")
def pdist_by_subtracting(op: Any, x: Any, order: float = 2) -> Any:
    """The norm of each difference of two rows, which two gathers give."""
    require(is_static(count := x.shape[0]), "the number of its rows is dynamic")
    require(count > 1, "it has no two rows")
    pairs = [(one, other) for one in range(count) for other in range(one + 1, count)]
    ones, others = (x.index_select(0, torch.tensor(each)) for each in zip(*pairs, strict=True))
    return norm_of_rows(ones - others, order)
