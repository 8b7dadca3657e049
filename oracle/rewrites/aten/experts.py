"""The ops of a mixture of experts."""

from typing import Any

import torch

from oracle.core.rewrite import rewrite


@rewrite(
    "transformers.grouped_mm_fallback",
    cost="a copy of its expert's weights for each row",
    specs="matmul",
    error="grouped_mm_fallback",
)
def experts_by_gather(op: Any, rows: Any, weights: Any, ends: Any) -> Any:
    """Each row times the weights that are gathered for it. A row in no group is zeros."""
    places, count = torch.arange(rows.shape[0]).unsqueeze(1), weights.shape[0]
    starts = torch.cat([ends.new_zeros(1), ends[:-1]])
    # Counted from 1. Where groups overlap, the last one counts.
    groups = (((places >= starts) & (places < ends)) * torch.arange(1, count + 1)).amax(1, True)
    products = (rows.unsqueeze(1) @ weights[(groups[:, 0] - 1).clamp(min=0)]).squeeze(1)
    return torch.where(groups > 0, products, 0.0)
