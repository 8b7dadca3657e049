"""Ops that stand for other code: an op of the user's own, a branch, and a `map`."""

from typing import Any

import torch

from oracle.core.rewrite import rewrite
from oracle.rewrites.aten.common import is_static
from oracle.rewrites.torch_reexport import python_kernel


@rewrite("*.*", cost="the ops that it calls")
def python_implementation(op: Any, *args: Any, **keywords: Any) -> Any:
    """The op's own Python function, where `torch.library.custom_op` made it from torch's ops."""
    function = python_kernel(op)
    return NotImplemented if function is None else function(*args, **keywords)


@rewrite("*.*", cost="both sides run", specs="cond", error="cond", on_node=True)
def both_sides(node: Any) -> Any:
    """Both sides of a `torch.cond`, and a selection. It applies where their shapes are equal."""
    if str(node.target) != "cond":
        return NotImplemented
    sides = [getattr(node.graph.owning_module, each.target) for each in node.args[1:3]]
    shapes = [
        [str(x.meta["val"].shape) for x in each.graph.output_node().args[0]] for each in sides
    ]
    if shapes[0] != shapes[1]:
        return NotImplemented

    def selected(predicate: Any, if_true: Any, if_false: Any, operands: Any) -> Any:
        if not torch.is_tensor(predicate):
            predicate = torch.scalar_tensor(predicate, dtype=torch.bool)
        pairs = zip(if_true(*operands), if_false(*operands), strict=True)
        return tuple(torch.where(predicate.reshape(()), *pair) for pair in pairs)

    return selected, node.args


@rewrite("*.*", cost="a copy of the body for each row", specs="cond", error="MapImpl", on_node=True)
def unroll_map(node: Any) -> Any:
    """The body of a `map` once for each row. It applies to a fixed number of rows."""
    if str(node.target) != "map_impl":
        return NotImplemented
    count = node.args[1][0].meta["val"].shape[0]
    if not is_static(count):
        return NotImplemented

    def unrolled(body: Any, mapped: Any, shared: Any) -> Any:
        rows = [body(*(each[row] for each in mapped), *shared) for row in range(count)]
        return tuple(torch.stack(each) for each in zip(*rows, strict=True))

    return unrolled, node.args
