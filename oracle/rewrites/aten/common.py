"""What several families of rewrites use."""

from collections.abc import Sequence
from typing import Any

import torch

HALF_FLOATS = (torch.float16, torch.bfloat16)


def is_static(*sizes: Any) -> bool:
    """Comparing a dynamic size would fix it, so a rewrite asks this first."""
    return all(isinstance(each, int) for each in sizes)


def per_axis(value: Any, count: int) -> list[Any]:
    """One number stands for every axis."""
    listed = list(value) if isinstance(value, list | tuple) else [value]
    return listed * count if len(listed) == 1 else listed


def axes_of(x: Any, dim: int | Sequence[int] | None) -> list[int]:
    """The axes that a reduction names, from the last to the first."""
    listed = [dim] if isinstance(dim, int) else dim or range(x.ndim)
    return sorted((each % x.ndim for each in listed), reverse=True) if x.ndim else []


def number_like(x: Any, value: float) -> Any:
    return torch.tensor(value, dtype=x.dtype)


def widened(x: Any) -> Any:
    """A 16-bit float as float32, in which torch's kernels compute. Anything else stays as it is.

    A formula in float16 would overflow, or lose its digits, where the op that it replaces does not.
    """
    return x.float() if torch.is_tensor(x) and x.dtype in HALF_FLOATS else x


def cast(x: Any, dtype: Any) -> Any:
    """It adds no node where the tensor has that dtype already."""
    return x if x.dtype == dtype else x.to(dtype)


def sliced(x: Any, axis: int, start: Any, stop: Any = None, step: int = 1) -> Any:
    return torch.ops.aten.slice(x, axis, start, stop, step)


def by_channel(values: Any, x: Any) -> Any:
    """Shaped to broadcast along the second axis of `x`."""
    return values.reshape(-1, *[1] * (x.ndim - 2))


def is_constant(node: Any) -> bool:
    """Whether a node's value depends on no input and on no state that the model changes."""
    if "is_constant" not in node.meta:
        writes = any(each.target is torch.ops.aten.copy_.default for each in node.users)
        is_random = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
        node.meta["is_constant"] = (
            node.op in ("get_attr", "call_function")
            and not (writes or is_random)
            and all(map(is_constant, node.all_input_nodes))
        )
    return node.meta["is_constant"]


def value_of(node: Any, values: dict[Any, Any] | None = None) -> Any:
    """The value of a constant node."""
    values = {} if values is None else values
    if node not in values:
        args, keywords = torch.fx.node.map_arg(
            (node.args, node.kwargs), lambda each: value_of(each, values)
        )
        interpreter = torch.fx.Interpreter(node.graph.owning_module)
        with torch.no_grad():
            values[node] = getattr(interpreter, node.op)(node.target, args, keywords)
    return values[node]
