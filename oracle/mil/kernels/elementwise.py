"""Unary and binary elementwise ops, `cast` and `select`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from oracle.mil.declared import dtype_of, narrow
from oracle.mil.kernels.common import broadcast_shape, like
from oracle.mil.problems import Unverified
from oracle.mil.readings import either
from oracle.mil.registry import Array, kernel

_UNARY: dict[str, Callable[[Array], Array]] = {
    "abs": np.abs,
    "acos": np.arccos,
    "asin": np.arcsin,
    "atan": np.arctan,
    "atanh": np.arctanh,
    "ceil": np.ceil,
    "cos": np.cos,
    "cosh": np.cosh,
    "erf": special.erf,
    "exp": np.exp,
    "exp2": np.exp2,
    "floor": np.floor,
    "identity": np.asarray,
    "logical_not": np.logical_not,
    "sign": np.sign,
    "sin": np.sin,
    "sinh": np.sinh,
    "sqrt": np.sqrt,
    "square": np.square,
    "tan": np.tan,
    "tanh": np.tanh,
}


def _check_divisor(y: Array) -> None:
    if y.dtype.kind != "f" and not y.all():
        raise Unverified("MIL does not define integer division by zero")


def _real_div(x: Array, y: Array) -> Any:
    _check_divisor(y)
    return like(x, x / y)


def _mod(x: Array, y: Array) -> Any:
    _check_divisor(y)
    return either("the sign of mod for operands of mixed sign", np.mod(x, y), np.fmod(x, y))


def _pow(x: Array, y: Array) -> Any:
    # In floats, so that a huge integer power is seen as an overflow and does not wrap.
    return like(x, np.power(x.astype(np.float64), y))


def _maximum(x: Array, y: Array) -> Any:
    return either("the maximum of a NaN", np.maximum(x, y), np.where(x > y, x, y))


def _minimum(x: Array, y: Array) -> Any:
    return either("the minimum of a NaN", np.minimum(x, y), np.where(x > y, y, x))


_BINARY: dict[str, Callable[[Array, Array], Any]] = {
    "add": np.add,
    "equal": np.equal,
    "greater": np.greater,
    "greater_equal": np.greater_equal,
    "less": np.less,
    "less_equal": np.less_equal,
    "logical_and": np.logical_and,
    "logical_or": np.logical_or,
    "logical_xor": np.logical_xor,
    "maximum": _maximum,
    "minimum": _minimum,
    "mod": _mod,
    "mul": np.multiply,
    "not_equal": np.not_equal,
    "pow": _pow,
    "real_div": _real_div,
    "sub": np.subtract,
}


def _register_unary(op_type: str) -> None:
    @kernel(op_type)
    def unary(x: Array) -> Any:
        return like(x, _UNARY[op_type](x))


def _register_binary(op_type: str) -> None:
    @kernel(op_type)
    def binary(x: Array, y: Array) -> Any:
        broadcast_shape(x.shape, y.shape)
        return _BINARY[op_type](x, y)


for _op_type in _UNARY:
    _register_unary(_op_type)
for _op_type in _BINARY:
    _register_binary(_op_type)


@kernel()
def floor_div(op: Any, x: Array, y: Array) -> Any:
    broadcast_shape(x.shape, y.shape)
    _check_divisor(y)
    if x.dtype.kind != "f":
        return x // y
    rounded = np.floor((x / y).astype(dtype_of(op.x)))
    return either("whether floor_div rounds the quotient before it floors", x // y, rounded)


@kernel("round")
def round_(x: Array) -> Any:
    # The definition's only example, 0.5 to 0, fits both.
    towards_zero = np.where(np.abs(x - np.trunc(x)) == 0.5, np.trunc(x), np.rint(x))
    return either("how round breaks ties", np.rint(x), towards_zero)


@kernel()
def clip(x: Array, alpha: Array, beta: Array) -> Array:
    return np.minimum(np.maximum(x, alpha), beta)


@kernel()
def threshold(x: Array, alpha: Array) -> Array:
    return np.maximum(x, alpha)


@kernel()
def inverse(x: Array, epsilon: float) -> Array:
    return 1 / (x + epsilon)


@kernel()
def log(x: Array, epsilon: float) -> Array:
    return np.log(x + epsilon)


@kernel()
def rsqrt(x: Array, epsilon: float) -> Array:
    return 1 / np.sqrt(x + epsilon)


@kernel()
def cast(x: Array, dtype: str) -> Array:
    return narrow(x, np.dtype(dtype.replace("fp", "float")))


@kernel()
def select(cond: Array, a: Array, b: Array) -> Array:
    broadcast_shape(cond.shape, a.shape, b.shape)
    return np.where(cond, a, b)
