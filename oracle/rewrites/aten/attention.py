"""Attention as matrix products and a softmax."""

from typing import Any

import torch

from oracle.core.rewrite import rewrite
from oracle.rewrites.aten.common import cast, is_static, number_like, widened


@rewrite(
    "aten.scaled_dot_product_attention",
    cost="the whole matrix of scores is held in memory",
    specs="scaled_dot_product_attention",
)
def attention_by_matmul(
    op: Any,
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    """Two matrix products and a softmax. It applies without dropout, to heads of a fixed size."""
    if dropout_p or not is_static(query.shape[-1]) or (is_causal and attn_mask is not None):
        return NotImplemented
    dtype = query.dtype
    query, key, value, mask = map(widened, (query, key, value, attn_mask))
    if enable_gqa:
        key, value = (
            x.unsqueeze(-3)
            .expand(*x.shape[:-2], query.shape[-3] // x.shape[-3], *x.shape[-2:])
            .flatten(-4, -3)
            for x in (key, value)
        )
    scores = query @ key.transpose(-1, -2) * (query.shape[-1] ** -0.5 if scale is None else scale)
    if is_causal:
        mask = torch.arange(query.shape[-2]).unsqueeze(1) >= torch.arange(key.shape[-2])
    weights = scores.softmax(-1) if mask is None else masked_softmax(scores, mask)
    return cast(weights @ value, dtype)


def masked_softmax(scores: Any, mask: Any) -> Any:
    """As in torch, a key that is False or -inf has no weight, so a row of only those is zeros."""
    # No score becomes -inf, since the softmax of a whole row of those is NaN.
    lowest = number_like(scores, torch.finfo(scores.dtype).min)
    if mask.dtype == torch.bool:
        sees_a_key = mask.to(scores.dtype).sum(-1, True) > 0
        return torch.where(mask, scores, lowest).softmax(-1) * sees_a_key.to(scores.dtype)
    weights = torch.maximum(scores + mask, lowest).softmax(-1) * (mask >= lowest).to(scores.dtype)
    # Where the best key has the lowest float, those with -inf have just tied with it for a share.
    total = weights.sum(-1, True)
    return weights / torch.where(total > 0, total, number_like(scores, 1))
