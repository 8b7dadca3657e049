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
    """Each row times the weights that are gathered for it. A row beyond the last group is zeros."""
    groups = (torch.arange(rows.shape[0]).unsqueeze(1) >= ends).sum(1, True)
    last = weights.shape[0] - 1
    products = (rows.unsqueeze(1) @ weights[groups[:, 0].clamp(max=last)]).squeeze(1)
    return torch.where(groups <= last, products, 0.0)
