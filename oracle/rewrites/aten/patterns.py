"""Part an op from its neighbours, so that an optimiser no longer fuses them."""

from typing import Any

import torch

from oracle.core.rewrite import rewrite
from oracle.rewrites import PATTERN_BREAKING
from oracle.rewrites.aten.common import is_constant

# The dtypes that converters can negate.
NEGATED = (torch.float16, torch.float32, torch.float64, torch.int32, torch.int64)


@rewrite(
    "aten.*",
    cost="two negations",
    specs="layer_norm_pattern clamp_clamp",
    on_node=True,
    order=PATTERN_BREAKING,
)
def break_pattern(node: Any) -> Any:
    """Two negations of the result, which change no value and keep an optimiser from fusing the op.

    It applies to signed numbers that depend on an input, and that another op reads.
    """
    op, result = node.target, node.meta.get("val")
    if not torch.is_tensor(result) or result.dtype not in NEGATED or is_constant(node):
        return NotImplemented
    if all(user.op == "output" for user in node.users):
        return NotImplemented
    # Optimisers drop an identity, a cast to the same dtype, a factor of 1 and an addend of 0.
    return lambda args, keywords: op(*args, **keywords).neg().neg(), (node.args, node.kwargs)
