"""Integers and bools, where a converter rounds them the wrong way or has no kernel for them."""

import functools
from typing import Any

import numpy as np
import tensorflow as tf

from oracle.core.rewrite import require, rewrite
from oracle.rewrites.formulas import bit_weights, combined_bits, whole_power
from oracle.rewrites.tf.common import constant, same_op


def require_signed(x: Any) -> None:
    require(x.dtype.is_integer and not x.dtype.is_unsigned, "it is not of signed integers")


@rewrite(
    "tf.FloorDiv FloorMod TruncateDiv TruncateMod",
    cost="up to 40 ops for one",
    specs="floor_divide remainder fmod div",
)
def divide_exactly(op: Any, x: Any, divisor: Any) -> Any:
    """The remainder with its sign corrected, and a division that leaves none."""
    require(x.dtype.is_integer, "it is not of integers")
    # A converter may give this the sign of either operand.
    rest = tf.math.floormod(x, divisor)
    # With the dividend's sign, the subtraction moves it towards zero, and cannot overflow.
    towards_zero = signed_like(x, rest, divisor)
    rest = signed_like(divisor, rest, divisor) if op.type.startswith("Floor") else towards_zero
    if op.type.endswith("Mod"):
        return rest
    is_rounded_down = tf.not_equal(rest, towards_zero)
    return tf.math.floordiv(x - towards_zero, divisor) - tf.cast(is_rounded_down, x.dtype)


def signed_like(leader: Any, rest: Any, divisor: Any) -> Any:
    """The remainder that differs from `rest` by the divisor, if `rest` has the other sign."""
    is_wrong = ((rest < 0) & (leader > 0)) | ((rest > 0) & (leader < 0))
    return rest + tf.where(is_wrong, tf.where(rest < 0, divisor, -divisor) * sign_of(divisor), 0)


def sign_of(x: Any) -> Any:
    return tf.cast(x > 0, x.dtype) - tf.cast(x < 0, x.dtype)


@rewrite("tf.TruncateDiv TruncateMod FloorDiv", cost="up to 5 ops for one", specs="div fmod")
def round_the_quotient(op: Any, x: Any, divisor: Any) -> Any:
    """A plain division of floats and a rounding, or the remainder of the magnitudes."""
    require(x.dtype.is_floating, "it is not of floats")
    if op.type == "TruncateMod":
        rest = tf.math.floormod(tf.abs(x), tf.abs(divisor))
        return tf.where(x < 0, -rest, rest)
    quotient = tf.realdiv(x, divisor)
    if op.type == "FloorDiv":
        return tf.floor(quotient)
    return tf.sign(quotient) * tf.floor(tf.abs(quotient))


@rewrite(
    "tf.Abs Sign Relu Relu6 Maximum Minimum", cost="up to 5 ops for one", specs="abs sign relu6"
)
def integers_by_selecting(op: Any, x: Any, other: Any = None) -> Any:
    """Comparisons and selections, which converters have for more dtypes."""
    require(x.dtype.is_integer, "it is not of integers")
    if op.type == "Sign":
        return sign_of(x)
    if op.type == "Abs":
        return x * sign_of(x)
    if other is not None:
        return tf.where(x > other if op.type == "Maximum" else x < other, x, other)
    positive = x * tf.cast(x > 0, x.dtype)
    return (
        tf.where(positive > 6, tf.constant(6, x.dtype), positive)
        if op.type == "Relu6"
        else positive
    )


@rewrite("tf.Pow", cost="a few products for each distinct exponent", specs="pow")
def power_by_multiplying(op: Any, x: Any, exponent: Any) -> Any:
    """Repeated squaring of integers, where the exponents are constants."""
    require(x.dtype.is_integer, "it is not of integers")
    exponents = np.asarray(constant(exponent, "the exponent"))
    distinct = np.unique(exponents).tolist()
    require(0 < len(distinct) <= 8 and distinct[0] >= 0, "its exponents are negative or many")
    powers = [whole_power(x, n) if n else x - x + 1 for n in distinct]
    masks = [tf.constant(exponents == n, x.dtype) for n in distinct]
    return functools.reduce(tf.add, map(tf.multiply, powers, masks))


@rewrite("tf.ArgMax ArgMin", cost="6 ops for one", specs="argmax argmin")
def place_by_comparing(op: Any, x: Any, axis: Any) -> Any:
    """The first place that has the extreme. A NaN has no such place, so it is for integers."""
    require(x.dtype.is_integer, "it is not of integers")
    axis = int(constant(axis, "the axis")) % x.shape.rank
    extreme = (tf.reduce_max if op.type == "ArgMax" else tf.reduce_min)(x, axis, keepdims=True)
    has_it = tf.cast(tf.equal(x, extreme), tf.float32)
    return tf.argmax(has_it, axis, op.get_attr("output_type"))


@rewrite(
    "tf.Equal NotEqual GatherV2 GatherNd SplitV Split Tile ReverseV2",
    cost="a cast before the op, and a comparison after it",
    specs="eq gather split",
)
def bool_as_integer(op: Any, *inputs: Any) -> Any:
    """The op on 32-bit integers, where its data is bool."""
    require(any(each.dtype == tf.bool for each in inputs), "it is not of bools")
    result = same_op(op, *(tf.cast(x, tf.int32) if x.dtype == tf.bool else x for x in inputs))
    listed = [x if x.dtype == tf.bool else x > 0 for x in tf.nest.flatten(result)]
    return listed if len(listed) > 1 else listed[0]


@rewrite("tf.Cast", cost="none", specs="cast")
def bool_by_comparing(op: Any, x: Any) -> Any:
    """A comparison with zero, in place of a cast to bool."""
    require(op.outputs[0].dtype == tf.bool != x.dtype, "it does not cast a number to bool")
    return tf.not_equal(x, tf.constant(0, x.dtype))


@rewrite("tf.Cast", reads="Cast(x)", cost="5 ops for two", specs="cast_pair_pattern")
def narrow_by_arithmetic(op: Any, x: Any) -> Any:
    """A remainder in place of a cast to a small integer and back."""
    narrow, dtype = op.inputs[0].dtype, op.outputs[0].dtype
    is_narrowed = x.dtype.is_integer and narrow.is_integer and narrow.size < min(x.dtype.size, 4)
    require(is_narrowed, "the first cast is not from integers to smaller ones")
    return tf.cast(tf.math.floormod(x - narrow.min, 256**narrow.size) + narrow.min, dtype)


@rewrite("tf.Identity", cost="one op", specs="cat cast")
def result_by_an_op(op: Any, x: Any) -> Any:
    """An op that changes nothing, for an integer or a bool that the model may only pass on."""
    require(x.dtype.is_integer or x.dtype == tf.bool, "it is not of integers or bools")
    source = op.inputs[0].op
    is_alike = source.inputs and source.inputs[0].dtype == x.dtype
    only_moves = source.type in ("Identity", "Transpose", "Tile", "ConcatV2", "Pad", "Round")
    require(source.type == "Placeholder" or (is_alike and only_moves), "the result is computed")
    return tf.logical_and(x, x) if x.dtype == tf.bool else tf.maximum(x, x)


@rewrite("tf.Invert", cost="none", specs="bitwise_not")
def invert_by_subtracting(op: Any, x: Any) -> Any:
    """A subtraction from the integer that has every bit set."""
    return tf.constant(x.dtype.max if x.dtype.is_unsigned else -1, x.dtype) - x


@rewrite(
    "tf.BitwiseAnd BitwiseOr BitwiseXor",
    cost="the memory of an integer for each bit",
    specs="bitwise_and bitwise_or bitwise_xor",
)
def bits_by_signs(op: Any, *operands: Any) -> Any:
    """Each bit is moved to the sign by a product that wraps, and the results are added up."""
    require_signed(operands[0])
    weights = tf.constant(bit_weights(8 * operands[0].dtype.size), operands[0].dtype)
    bits = [tf.cast(tf.expand_dims(x, -1) * weights[::-1] < 0, x.dtype) for x in operands]
    return tf.reduce_sum(combined_bits(op.type.lower(), *bits) * weights, -1)


@rewrite(
    "tf.BitwiseAnd BitwiseOr BitwiseXor",
    cost="about 10 ops for each bit",
    specs="bitwise_and bitwise_or bitwise_xor",
)
def bits_by_halving(op: Any, x: Any, other: Any) -> Any:
    """One bit at a time. It also holds on a runtime that keeps 64-bit integers in 32."""
    require_signed(x)
    bits = []
    for _ in range(8 * x.dtype.size):
        halves = x // 2, other // 2
        bits.append(combined_bits(op.type.lower(), x - halves[0] * 2, other - halves[1] * 2))
        x, other = halves
    return functools.reduce(lambda total, bit: total * 2 + bit, bits[-2::-1], -bits[-1])


@rewrite("tf.LeftShift RightShift", cost="none", specs="bitwise_shift")
def shift_by_a_power(op: Any, x: Any, count: Any) -> Any:
    """A product with a power of two, or a division by one, where the counts are constants."""
    require_signed(x)
    counts = np.asarray(constant(count, "the count"), x.dtype.as_numpy_dtype)
    require(((counts >= 0) & (counts < 8 * x.dtype.size - 1)).all(), "a count reaches the sign")
    powers = tf.constant(2**counts, x.dtype)
    if op.type == "LeftShift":
        return x * powers
    # Once the rest is gone, it does not matter which way the division rounds.
    return (x - tf.math.floormod(tf.math.floormod(x, powers) + powers, powers)) // powers
