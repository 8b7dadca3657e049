"""Normalisation layers."""

from typing import Any

import numpy as np

from oracle.mil.kernels.common import per_channel, positive_axis
from oracle.mil.problems import require
from oracle.mil.readings import either
from oracle.mil.registry import Array, Ints, kernel


@kernel()
def batch_norm(
    x: Array,
    mean: Array,
    variance: Array,
    epsilon: float,
    gamma: Array | None = None,
    beta: Array | None = None,
) -> Array:
    normal = (x - per_channel(mean, x)) / np.sqrt(per_channel(variance, x) + epsilon)
    return _scale_and_shift(normal, [1], gamma, beta)


@kernel()
def instance_norm(
    x: Array, epsilon: float, gamma: Array | None = None, beta: Array | None = None
) -> Array:
    return _scale_and_shift(_standardised(x, range(2, x.ndim), epsilon), [1], gamma, beta)


@kernel()
def layer_norm(
    x: Array, axes: Ints, epsilon: float, gamma: Array | None = None, beta: Array | None = None
) -> Array:
    axes = [positive_axis(axis, x.ndim) for axis in axes]
    return _scale_and_shift(_standardised(x, axes, epsilon), axes, gamma, beta)


@kernel()
def l2_norm(x: Array, epsilon: float) -> Array:
    return x / np.sqrt(np.square(x).sum((-3, -2, -1), keepdims=True) + epsilon)


@kernel()
def local_response_norm(x: Array, size: int, alpha: float, beta: float, k: float) -> Any:
    options = []
    for before in (size // 2, (size - 1) // 2):
        squares = np.pad(x * x, [(0, 0), (before, size - 1 - before), *[(0, 0)] * (x.ndim - 2)])
        sums = sum(squares[:, start : start + x.shape[1]] for start in range(size))
        options.append(x / (k + alpha / size * sums) ** beta)
    return either("where local_response_norm centres a window of even size", *options)


def _standardised(x: Array, axes: Ints, epsilon: float) -> Array:
    if x.size == 0:
        return x
    centred = x - x.mean(tuple(axes), keepdims=True)
    return centred / np.sqrt(np.square(centred).mean(tuple(axes), keepdims=True) + epsilon)


def _scale_and_shift(x: Array, axes: Ints, gamma: Array | None, beta: Array | None) -> Array:
    def spread(values: Array) -> Array:
        sizes = tuple(x.shape[axis] for axis in axes)
        require(values.shape == sizes, f"parameters of shape {values.shape} for sizes {sizes}")
        others = [axis for axis in range(x.ndim) if axis not in axes]
        return np.expand_dims(values.transpose(np.argsort(axes)), others)

    x = x if gamma is None else x * spread(gamma)
    return x if beta is None else x + spread(beta)
