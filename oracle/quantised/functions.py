"""Elementwise functions and softmax, which the formats share."""

import math

import numpy as np

from oracle.quantised.graph import Array

# Where hardswish, silu, mish, gelu in both forms, and abs or a square have their least value.
TURNING_POINTS = (-1.5, -1.27846, -1.19243, -0.75246, -0.75179, 0.0)

erf = np.vectorize(math.erf, otypes=[float])


def identity(x: Array) -> Array:
    return x


def relu(x: Array) -> Array:
    return np.maximum(x, 0)


def sigmoid(x: Array) -> Array:
    return np.exp(-np.logaddexp(0, -x))


def leaky_relu(x: Array, slope: Array | float) -> Array:
    return np.where(x < 0, x * slope, x)


def elu(x: Array, alpha: float = 1.0) -> Array:
    return np.where(x < 0, alpha * np.expm1(x), x)


def hardswish(x: Array) -> Array:
    return x * np.clip(x / 6 + 0.5, 0, 1)


def gelu(x: Array, approximate: bool = False) -> Array:
    if approximate:
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return x / 2 * (1 + erf(x / math.sqrt(2)))


def log_softmax(x: Array, axis: int | tuple[int, ...] = -1) -> Array:
    shifted = x - x.max(axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def softmax(x: Array, axis: int | tuple[int, ...] = -1) -> Array:
    return np.exp(log_softmax(x, axis))
