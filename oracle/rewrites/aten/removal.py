"""The cheapest remedies: a constant in place of an op, no op at all, or torch's decomposition."""

from typing import Any

import torch

from oracle.core.rewrite import DECOMPOSITION, REMOVAL, rewrite
from oracle.rewrites.aten.common import cast, is_constant, is_static, value_of
from oracle.rewrites.torch_program import DECOMPOSE

DECOMPOSITIONS = set(torch.export.default_decompositions().keys())
SAME_IF_SHAPE_IS = "view _unsafe_view expand slice squeeze repeat constant_pad_nd"
SAME_ON_INTEGERS = "floor ceil round trunc"


@rewrite("aten.*", cost="the constant's memory", specs="arange", on_node=True, order=REMOVAL)
def fold_constant(node: Any) -> Any:
    """The op's value as a constant, where it depends on no input."""
    if not (torch.is_tensor(node.meta.get("val")) and is_constant(node)):
        return NotImplemented
    value = value_of(node).detach().contiguous().clone()
    return lambda: value, ()


@rewrite(
    f"aten.alias detach clone _to_copy lift_fresh_copy {SAME_IF_SHAPE_IS} {SAME_ON_INTEGERS}",
    cost="none",
    specs="floor reshape",
    on_node=True,
    order=REMOVAL,
)
def drop_no_op(node: Any) -> Any:
    """No op at all, where the op leaves its input as it is."""
    name = str(node.target).split(".")[1]
    before, after = node.args[0].meta["val"], node.meta["val"]
    if (before.dtype, str(before.shape)) != (after.dtype, str(after.shape)):
        return NotImplemented
    if name in SAME_ON_INTEGERS.split() and before.is_floating_point():
        return NotImplemented
    if name == "constant_pad_nd" and any(node.args[1]):
        return NotImplemented
    return lambda x: x, node.args[:1]


@rewrite(
    "aten.new_ones new_zeros new_full ones_like zeros_like full_like ones zeros empty new_empty",
    cost="none",
    specs="pad",
    on_node=True,
    order=REMOVAL,
)
def fill_constant(node: Any) -> Any:
    """A constant in place of an op that fills a tensor, where its sizes are fixed."""
    name, result = str(node.target), node.meta["val"]
    fill = node.args[-1] if "full" in name else int("ones" in name)
    if not is_static(*result.shape) or isinstance(fill, torch.fx.Node):
        return NotImplemented
    value = torch.full(result.shape, fill, dtype=result.dtype)
    return lambda: value, ()


@rewrite("aten.copy", cost="none", specs="setitem", order=REMOVAL)
def copy_as_its_source(op: Any, target: Any, source: Any, non_blocking: bool = False) -> Any:
    """What is copied, in the shape and the dtype of its target."""
    is_alike = str(source.shape) == str(target.shape)
    return cast(source if is_alike else source.expand(target.shape), target.dtype)


@rewrite(
    "aten.*", cost="more nodes", specs="logsigmoid pixel_shuffle", on_node=True, order=DECOMPOSITION
)
def decompose(node: Any) -> Any:
    """torch's own decomposition of the op, where it has one."""
    return DECOMPOSE if node.target in DECOMPOSITIONS else NotImplemented
