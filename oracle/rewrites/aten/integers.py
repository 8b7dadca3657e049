"""Bits, powers and remainders in plain arithmetic."""

from typing import Any

import torch

from oracle.core.rewrite import require, rewrite
from oracle.rewrites.aten.common import cast, is_constant, number_like, value_of
from oracle.rewrites.formulas import bit_weights, combined_bits, whole_power

SIGNED = (torch.int8, torch.int16, torch.int32, torch.int64)


@rewrite(
    "aten.__and__ __or__ __xor__ bitwise_and bitwise_or bitwise_xor",
    cost="the memory of an integer for each bit",
    specs="bitwise_and bitwise_or bitwise_xor",
)
def bits_by_signs(op: Any, *operands: Any) -> Any:
    """Each bit is moved to the sign by a product that wraps, and the results are added up."""
    dtype = op(*operands).dtype
    require(dtype in SIGNED, "it is not of signed integers")
    listed = bit_weights(torch.iinfo(dtype).bits)
    weights, shifts = torch.tensor(listed, dtype=dtype), torch.tensor(listed[::-1], dtype=dtype)
    tensors = [cast(x, dtype) if torch.is_tensor(x) else number_like(weights, x) for x in operands]
    bits = [(x.unsqueeze(-1) * shifts < 0).to(dtype) for x in tensors]
    name = str(op).split(".")[1].strip("_")
    return cast((combined_bits(name, *bits) * weights).sum(-1), dtype)


@rewrite(
    "aten.__lshift__ __rshift__ bitwise_left_shift bitwise_right_shift",
    cost="a product or a division, and a gather for counts that are a tensor",
    specs="bitwise_shift",
)
def shift_by_a_power(op: Any, x: Any, count: Any) -> Any:
    """A product with a power of two, or a division by one."""
    require(torch.is_tensor(x) and x.dtype in SIGNED, "it does not shift signed integers")
    dtype, is_left = op(x, count).dtype, "lshift" in str(op) or "left" in str(op)
    x, width = cast(x, dtype), torch.iinfo(dtype).bits
    # As in torch, any count that is not within the width shifts every bit out.
    if torch.is_tensor(count):
        count = torch.where(count < 0, width, count.long().clamp(max=width))
    elif not 0 <= count <= width:
        count = width
    # In two halves, since the largest power is not a positive number of that width.
    for halves in ([n // 2 for n in range(width + 1)], [n - n // 2 for n in range(width + 1)]):
        powers = [2**n for n in halves]
        power = (torch.tensor(powers, dtype=dtype) if torch.is_tensor(count) else powers)[count]
        # Exporters keep `floor_divide` in integers, and not `div`.
        x = x * power if is_left else torch.floor_divide(x, power)
    return x


@rewrite(
    "aten.pow.Tensor_Scalar pow.Tensor_Tensor",
    cost="a few products for each distinct exponent",
    specs="pow",
    on_node=True,
)
def power_by_multiplying(node: Any) -> Any:
    """Repeated squaring of integers, where the exponents are constants."""
    dtype, given = node.meta["val"].dtype, node.args[1]
    require(dtype in SIGNED, "it is not of signed integers")
    is_node = isinstance(given, torch.fx.Node)
    require(not is_node or is_constant(given), "the exponent is not a constant")
    exponents = value_of(given) if is_node else torch.tensor(given)
    distinct = exponents.unique().tolist()
    require(0 < len(distinct) <= 8 and distinct[0] >= 0, "its exponents are negative or many")
    masks = {int(n): (exponents == n).to(dtype) for n in distinct}

    def power(x: Any) -> Any:
        x = cast(x, dtype)
        terms = [(whole_power(x, n) if n else x - x + 1) * mask for n, mask in masks.items()]
        return sum(terms[1:], terms[0])

    return power, node.args[:1]


@rewrite("aten.fmod", cost="5 ops for one", specs="fmod")
def fmod_by_remainder(op: Any, x: Any, divisor: Any) -> Any:
    """The remainder of the magnitudes, with the sign of the dividend."""
    dtype = op(x, divisor).dtype
    x = cast(x, dtype)
    size = abs(cast(divisor, dtype) if torch.is_tensor(divisor) else divisor)
    if dtype.is_floating_point:
        rest = x.abs() % size
    else:
        # The lowest integer has no magnitude of its width, so a negative one is counted from -1.
        is_negative = (x < 0).to(dtype)
        rest = ((x + is_negative).abs() % size + is_negative) % size
    return torch.where(x < 0, -rest, rest)


@rewrite("aten.floor_divide", cost="none", specs="scalar_operator")
def number_as_a_tensor(op: Any, *operands: Any) -> Any:
    """A constant tensor of the result's dtype, in place of an operand that is a number."""
    require(any(isinstance(x, int | float) for x in operands), "neither operand is a number")
    dtype = torch.result_type(*operands)
    tensors = [x if torch.is_tensor(x) else torch.tensor(x, dtype=dtype) for x in operands]
    return op(*(cast(x, dtype) for x in tensors))
