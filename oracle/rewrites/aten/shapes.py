"""Rewrites for ranks that a backend lacks, and for matrix products of unusual shapes."""

import math
from typing import Any

import torch

from oracle.core.rewrite import require, rewrite
from oracle.rewrites.aten.common import cast, is_static, widened

# Core ML has no tensor of a higher rank.
MOST_AXES = 5
MOVES = ("view", "_unsafe_view", "clone", "permute", "transpose", "unsqueeze", "squeeze", "expand")


@rewrite(
    "aten.view _unsafe_view squeeze",
    cost="a transposition of rank 4 for each group of axes that moves",
    specs="pixel_shuffle",
    on_node=True,
)
def lower_rank(node: Any) -> Any:
    """Reshapes and transpositions of rank 4 at most, in place of a chain that goes above rank 5."""
    steps, source = [node], node.args[0]
    while source.meta["val"].ndim > MOST_AXES:
        if source.op != "call_function" or str(source.target).split(".")[1] not in MOVES:
            return NotImplemented
        steps.insert(0, source)
        source = source.args[0]
    if len(steps) == 1 or node.meta["val"].ndim > MOST_AXES:
        return NotImplemented
    ops = [step.target for step in steps]

    def moved(x: Any, *arguments: Any) -> Any:
        # The data stays flat. A tensor with none goes through the chain, to follow its shape.
        shaped = torch.empty(x.shape, device="meta")
        for op, args in zip(ops, arguments, strict=True):
            before, name = list(shaped.shape), str(op).split(".")[1]
            shaped = op(shaped, *args).contiguous()
            if name in ("permute", "transpose"):
                order = [axis % len(before) for axis in args[0]] if name == "permute" else None
                x = permuted(x, before, order or swapped(len(before), *args))
            elif name == "expand":
                x = expanded(x, [1] * (shaped.ndim - len(before)) + before, list(shaped.shape))
        return x.reshape(shaped.shape)

    return moved, (source, *(step.args[1:] for step in steps))


def swapped(rank: int, one: int, other: int) -> list[int]:
    order = list(range(rank))
    order[one], order[other] = order[other], order[one]
    return order


def permuted(x: Any, sizes: list[Any], order: list[int]) -> Any:
    """Axes that stay together move to their place at once, past those in between."""
    now = [axis for axis, size in enumerate(sizes) if str(size) != "1"]
    wanted = [axis for axis in order if axis in now]
    for place in range(len(wanted)):
        start = stop = now.index(wanted[place])
        while stop < len(now) and now[stop] == wanted[place + stop - start]:
            stop += 1
        if start > place:
            groups = now[:place], now[place:start], now[start:stop], now[stop:]
            x = x.reshape([math.prod(sizes[a] for a in each) for each in groups]).transpose(1, 2)
            now = groups[0] + groups[2] + groups[1] + groups[3]
    return x


def expanded(x: Any, sizes: list[Any], wanted: list[Any]) -> Any:
    for axis, size in enumerate(wanted):
        if str(size) != str(sizes[axis]):
            x = x.reshape(math.prod(wanted[:axis]), 1, -1).expand(-1, size, -1)
    return x


@rewrite(
    "aten.scaled_dot_product_attention",
    cost="a copy, which backends drop",
    specs="scaled_dot_product_attention",
    error="Cannot view a tensor",
)
def explicit_layout(op: Any, *args: Any, **keywords: Any) -> Any:
    """A contiguous copy of the result, since torch's decomposition lays it out in another order."""
    return op(*args, **keywords).clone(memory_format=torch.contiguous_format)


@rewrite("aten.conv2d conv_transpose2d max_pool2d avg_pool2d", cost="a copy")
def one_channel_in_plain_order(op: Any, x: Any, *args: Any, **keywords: Any) -> Any:
    """A copy with the usual strides, where an image of one channel is marked as channels-last."""
    is_marked = x.ndim == 4 and str(x.shape[1]) == "1" == str(x.stride(1)) != str(x.stride(2))
    require(is_marked, "its input is not one channel in the channels-last layout")
    return op(x.clone(memory_format=torch.contiguous_format), *args, **keywords)


@rewrite("aten.matmul", cost="two reshapes", specs="matmul")
def vector_as_matrix(op: Any, x: Any, other: Any) -> Any:
    """The product of matrices, where an operand is a vector."""
    if min(x.ndim, other.ndim) > 1:
        return NotImplemented
    product = op(x[None] if x.ndim == 1 else x, other[:, None] if other.ndim == 1 else other)
    product = product.squeeze(-2) if x.ndim == 1 else product
    return product.squeeze(-1) if other.ndim == 1 else product


@rewrite(
    "aten.matmul mm bmm", cost="the memory of every term of the product at once", specs="matmul bmm"
)
def product_by_summing(op: Any, x: Any, other: Any) -> Any:
    """An elementwise product and a sum. It applies to matrices of integers."""
    if x.is_floating_point() or x.is_complex() or min(x.ndim, other.ndim) < 2:
        return NotImplemented
    return (x.unsqueeze(-1) * other.unsqueeze(-3)).sum(-2).to(x.dtype)


@rewrite("aten.addmm", cost="up to 4 ops for one", specs="addmm")
def addmm_by_parts(op: Any, bias: Any, x: Any, other: Any, beta: Any = 1, alpha: Any = 1) -> Any:
    """A matrix product and a sum. It applies anywhere."""
    result = widened(x) @ widened(other)
    if alpha != 1:
        result = result * alpha
    if beta:
        result = result + (widened(bias) if beta == 1 else widened(bias) * beta)
    return cast(result, x.dtype)


@rewrite("aten.repeat", cost="3 ops for each repeated axis", specs="instance_norm")
def repeat_by_expanding(op: Any, x: Any, counts: Any) -> Any:
    """A broadcast and a reshape for each axis, where a count is dynamic."""
    if is_static(*counts):
        return NotImplemented
    x = x.reshape([1] * (len(counts) - x.ndim) + list(x.shape))
    for axis, count in enumerate(counts):
        if str(count) != "1":
            sizes = [*x.shape[:axis], count, *x.shape[axis:]]
            x = x.unsqueeze(axis).expand(sizes).flatten(axis, axis + 1)
    return x


@rewrite("aten.unsqueeze", cost="none")
def unsqueeze_pairs(op: Any, x: Any, dim: int) -> Any:
    """The op on the real and imaginary parts, side by side. It applies to complex tensors."""
    if not x.is_complex():
        return NotImplemented
    return torch.view_as_complex(op(torch.view_as_real(x), dim % (x.ndim + 1)))


@rewrite("aten.where", cost="a product for each operand", specs="where")
def where_on_full_operands(op: Any, condition: Any, *operands: Any) -> Any:
    """Both operands as tensors that cover the condition. It applies to floats."""
    if not operands or not (dtype := op(condition, *operands).dtype).is_floating_point:
        return NotImplemented
    ones = torch.ones_like(condition, dtype=dtype)
    return torch.where(condition, *((ones * each).to(dtype) for each in operands))
