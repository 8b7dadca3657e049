"""Functions of floats that a converter lacks, or expands carelessly."""

from typing import Any

import numpy as np
import tensorflow as tf

from oracle.core.rewrite import require, rewrite
from oracle.rewrites.formulas import (
    acosh,
    asinh,
    atan2,
    atanh,
    cosh,
    erf,
    expm1,
    log1p,
    sinh,
    softplus,
)
from oracle.rewrites.tf.common import in_float32


@rewrite(
    "tf.Log1p Expm1 Softplus Sinh Cosh Asinh Acosh Atanh Erf",
    cost="from 8 to 50 ops for one",
    specs="log1p expm1 softplus sinh cosh asinh acosh atanh erf",
)
def function_by_formula(op: Any, x: Any) -> Any:
    """A formula in `exp`, `log` and `sqrt` that holds near zero and for large numbers."""
    known = {"Log1p": log1p, "Expm1": expm1, "Softplus": softplus, "Erf": erf}
    known |= {"Sinh": sinh, "Cosh": cosh, "Asinh": asinh, "Acosh": acosh, "Atanh": atanh}
    return in_float32(known[op.type], x)


@rewrite("tf.Erfc", cost="2 ops for one", specs="gelu")
def erfc_by_erf(op: Any, x: Any) -> Any:
    """One minus `erf`, which ONNX has. Far out on the right it gives 0 for a tiny number."""
    return 1 - tf.math.erf(x)


@rewrite("tf.Tan", cost="3 ops for one", specs="tan")
def tan_by_dividing(op: Any, x: Any) -> Any:
    """The sine over the cosine."""
    return in_float32(lambda f, x: tf.sin(x) / tf.cos(x), x)


@rewrite("tf.Asin Acos Atan", cost="up to 6 ops for one", specs="asin acos atan")
def angle_by_atan2(op: Any, x: Any) -> Any:
    """`atan2` of the two sides of a right triangle, which TFLite has."""

    def angle(f: Any, x: Any) -> Any:
        if op.type == "Atan":
            return tf.atan2(x, tf.ones_like(x))
        side = f.sqrt((1 - x) * (1 + x))
        return tf.atan2(x, side) if op.type == "Asin" else tf.atan2(side, x)

    return in_float32(angle, x)


@rewrite("tf.Atan2", cost="two products", specs="atan2")
def atan2_of_full_operands(op: Any, y: Any, x: Any) -> Any:
    """Each operand multiplied by ones of the other's shape, where the two are broadcast."""
    require(not (x.shape.is_fully_defined() and x.shape == y.shape), "they have one shape")
    # A converter drops a product with constant ones, and the broadcast with it.
    ones = tf.cast(tf.equal(x, y) | tf.not_equal(x, y), x.dtype)
    return tf.atan2(y * ones, x * ones)


@rewrite("tf.Atan2", cost="about 25 ops for one", specs="atan2")
def atan2_by_quadrant(op: Any, y: Any, x: Any) -> Any:
    """The angle in the first quadrant, mirrored by the signs of both."""
    return in_float32(lambda f, y, x: atan2(f, y, x, tf.constant(1.0)), y, x)


@rewrite("tf.Reciprocal Rsqrt", cost="up to two ops for one", specs="reciprocal rsqrt")
def reciprocal_by_dividing(op: Any, x: Any) -> Any:
    """A division of 1, to which no converter adds an epsilon."""
    require(x.dtype.is_floating, "it is not of floats")
    return tf.realdiv(tf.constant(1, x.dtype), tf.sqrt(x) if op.type == "Rsqrt" else x)


@rewrite("tf.IsNan IsInf IsFinite", cost="up to two ops for one", specs="isnan isinf")
def class_by_comparing(op: Any, x: Any) -> Any:
    """A comparison with the largest float, or of a number with itself."""
    if op.type == "IsNan":
        return tf.not_equal(x, x)
    return tf.abs(x) > x.dtype.max if op.type == "IsInf" else tf.abs(x) <= x.dtype.max


@rewrite("tf.SelectV2", cost="a selection and a product", specs="masked_fill guarded_log")
def infinity_by_overflow(op: Any, condition: Any, *sides: Any) -> Any:
    """A product that overflows as the model runs, for a side that is an infinite constant."""
    values = [tf.get_static_value(each) for each in sides]
    dtype, finite, factors = sides[0].dtype, [], []
    require(any(x is not None and np.isinf(x).any() for x in values), "no constant is infinite")
    for side, value in zip(sides, values, strict=True):
        finite.append(side if value is None else np.clip(value, dtype.min, dtype.max))
        factors.append(tf.constant(1 if value is None else 1 + np.isinf(value), dtype))
    return tf.where(condition, *finite) * tf.where(condition, *factors)


@rewrite("tf.Mul", cost="none", specs="mul")
def zero_by_subtracting(op: Any, x: Any, factor: Any) -> Any:
    """`x - x` for a product with the constant 0, which a converter would fold at one size."""
    value = tf.get_static_value(factor)
    require(value is not None and value.ndim == 0 and value == 0, "the factor is not the number 0")
    return x - x


@rewrite("tf.Log", cost="a comparison and a selection", specs="log logsumexp")
def log_of_zero_by_selecting(op: Any, x: Any) -> Any:
    """Minus infinity for 0, where a converter adds an epsilon."""
    require(x.dtype.is_floating, "it is not of floats")
    return tf.where(tf.equal(x, 0), tf.constant(-np.inf, x.dtype), tf.math.log(x))
