"""Rewrites for converters that get type promotion wrong, or have no kernel for a dtype."""

from typing import Any

import torch

from oracle.core.rewrite import require, rewrite
from oracle.rewrites.aten.common import HALF_FLOATS, is_static, widened

COMPARISONS = "eq ne lt le gt ge"
ARITHMETIC = "add sub rsub mul div pow fmod remainder floor_divide atan2 maximum minimum"
TO_FLOAT = (
    "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf exp expm1 log log1p log2 "
    "log10 sigmoid sqrt rsqrt reciprocal"
)
# These take a second operand of one element as it is, where float16 might not hold it.
KEEP_A_SCALAR = ("mul", "div", "floor_divide")
SMALL_INTEGERS = (torch.int8, torch.uint8, torch.int16)
# Op -> the place of the argument that is a condition or an index, and not data.
SELECTORS = {"where": 0, "masked_fill": 1, "gather": 2, "index_select": 2, "scatter": 2, "index": 1}


def with_data(op: Any, args: Any, change: Any) -> list[Any]:
    """The arguments, with `change` applied to all but a condition or an index."""
    selector = SELECTORS.get(str(op).split(".")[1])
    return [
        each if place == selector else torch.fx.node.map_aggregate(each, change)
        for place, each in enumerate(args)
    ]


def dtypes_of(op: Any, args: Any) -> set[Any]:
    found: list[Any] = []
    with_data(op, args, found.append)
    return {each.dtype for each in found if torch.is_tensor(each)}


def is_scalar(x: Any) -> bool:
    return torch.is_tensor(x) and is_static(x.numel()) and x.numel() == 1


@rewrite(
    f"aten.where clamp cat stack sum cumsum prod {COMPARISONS} {ARITHMETIC} {TO_FLOAT}",
    cost="one cast for each such operand",
    specs="add div eq sin where cat cumsum",
)
def explicit_cast(op: Any, *args: Any, **keywords: Any) -> Any:
    """A cast of each operand to the dtype that torch computes in, where it has another."""
    name = str(op).split(".")[1]
    is_comparison = name in COMPARISONS.split()
    dtype = torch.result_type(*args) if is_comparison else op(*args, **keywords).dtype
    if dtypes_of(op, args) <= {dtype}:
        return NotImplemented
    if dtype in HALF_FLOATS and name in KEEP_A_SCALAR and is_scalar(args[1]):
        return op(widened(args[0].to(dtype)), args[1].float(), **keywords).to(dtype)
    cast = with_data(op, args, lambda each: each.to(dtype) if torch.is_tensor(each) else each)
    return op(*cast, **keywords)


@rewrite(
    f"aten.where masked_fill gather index_select scatter index roll cat stack repeat expand flip "
    f"slice_scatter amax amin max min maximum minimum mul add {COMPARISONS}",
    cost="a cast before the op, and a comparison after it",
    specs="maximum lt where gather roll amax",
)
def bool_as_integer(op: Any, *args: Any, **keywords: Any) -> Any:
    """The op on 32-bit integers, where all its data is bool."""
    if dtypes_of(op, args) != {torch.bool} or keywords.get("reduce"):
        return NotImplemented
    if any(isinstance(each, float) for each in args):
        # A fill value such as 0.5 is true as a bool, and 0 as an integer.
        return NotImplemented
    cast = with_data(op, args, lambda each: each.int() if torch.is_tensor(each) else each)
    result = op(*cast, **keywords)
    if isinstance(result, tuple):
        # The extremes, and their places.
        return result[0] != 0, result[1]
    if op(*args, **keywords).dtype != torch.bool:
        return NotImplemented
    return result if result.dtype == torch.bool else result != 0


@rewrite(
    f"aten.add sub rsub mul neg abs relu maximum minimum clamp where matmul bitwise_not "
    f"{COMPARISONS}",
    cost="a cast before the op, and 4 ops after it",
    specs="graph",
)
def small_integers_widened(op: Any, *args: Any, **keywords: Any) -> Any:
    """The op on 32-bit integers, wrapped as torch wraps it, where its data has 8 or 16 bits."""
    dtypes = dtypes_of(op, args)
    if not dtypes or not dtypes <= {*SMALL_INTEGERS}:
        return NotImplemented
    dtype = op(*args, **keywords).dtype
    cast = with_data(op, args, lambda each: each.int() if torch.is_tensor(each) else each)
    result = op(*cast, **keywords)
    if dtype not in SMALL_INTEGERS:
        return result
    # A runtime's own cast may saturate.
    limits = torch.iinfo(dtype)
    return ((result - limits.min) % (limits.max - limits.min + 1) + limits.min).to(dtype)


@rewrite(
    "aten.__and__ __or__ __xor__ bitwise_and bitwise_or bitwise_xor bitwise_not",
    cost="none",
    specs="bitwise_and",
)
def bitwise_as_logical(op: Any, *operands: Any) -> Any:
    """The logical op in place of the bitwise one, where the operands are bools."""
    require(op(*operands).dtype == torch.bool, "it is not of bools")
    operands = tuple(x if torch.is_tensor(x) else torch.tensor(x) for x in operands)
    name = str(op).split(".")[1].removeprefix("bitwise_").strip("_")
    return getattr(torch, f"logical_{name}")(*operands)
