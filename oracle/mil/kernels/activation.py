"""Activation functions."""

import numpy as np
from scipy import special

from oracle.mil.kernels.common import per_channel, positive_axis
from oracle.mil.problems import require
from oracle.mil.registry import Array, kernel


@kernel()
def clamped_relu(x: Array, alpha: float, beta: float) -> Array:
    return np.minimum(beta, leaky_relu(x, alpha))


@kernel()
def elu(x: Array, alpha: float) -> Array:
    return np.where(x > 0, x, alpha * np.expm1(x))


@kernel()
def gelu(x: Array, mode: str) -> Array:
    if mode == "TANH_APPROXIMATION":
        return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))
    if mode == "SIGMOID_APPROXIMATION":
        return x * sigmoid(1.702 * x)
    require(mode == "EXACT", f"unknown mode {mode}")
    return x * special.ndtr(x)


@kernel()
def leaky_relu(x: Array, alpha: float) -> Array:
    return np.where(x >= 0, x, alpha * x)


@kernel()
def linear_activation(x: Array, alpha: float, beta: float = 0.0) -> Array:
    return alpha * x + beta


@kernel()
def prelu(x: Array, alpha: Array) -> Array:
    return np.where(x > 0, x, per_channel(alpha, x) * x)


@kernel()
def relu(x: Array) -> Array:
    return np.maximum(x, 0)


@kernel()
def relu6(x: Array) -> Array:
    return np.clip(x, 0, 6)


@kernel()
def scaled_tanh(x: Array, alpha: float, beta: float) -> Array:
    return alpha * np.tanh(beta * x)


@kernel()
def sigmoid(x: Array) -> Array:
    return special.expit(x)


@kernel()
def sigmoid_hard(x: Array, alpha: float, beta: float) -> Array:
    return np.clip(alpha * x + beta, 0, 1)


@kernel()
def silu(x: Array) -> Array:
    return x * sigmoid(x)


@kernel()
def softmax(x: Array, axis: int) -> Array:
    axis = positive_axis(axis, x.ndim)
    powers = np.exp(x - x.max(axis, keepdims=True, initial=-np.inf))
    return powers / powers.sum(axis, keepdims=True)


@kernel()
def softplus(x: Array) -> Array:
    return np.logaddexp(0, x)


@kernel()
def softplus_parametric(x: Array, alpha: Array, beta: Array) -> Array:
    return per_channel(alpha, x) * softplus(per_channel(beta, x) * x)


@kernel()
def softsign(x: Array) -> Array:
    return x / (1 + np.abs(x))


@kernel()
def thresholded_relu(x: Array, alpha: float) -> Array:
    return np.where(x >= alpha, x, 0.0)
