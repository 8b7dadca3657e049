"""Matrix products and attention."""

from typing import Any

import numpy as np

from oracle.mil.declared import dtype_of
from oracle.mil.kernels.activation import softmax
from oracle.mil.kernels.common import broadcast_shape, whole
from oracle.mil.problems import Unverified, require
from oracle.mil.registry import Array, kernel


@kernel()
def matmul(op: Any, x: Array, y: Array, transpose_x: bool, transpose_y: bool) -> Any:
    x = x.swapaxes(-1, -2) if transpose_x and x.ndim > 1 else x
    y = y.swapaxes(-1, -2) if transpose_y and y.ndim > 1 else y
    return _as_declared(op, _product(x, y))


@kernel()
def linear(op: Any, x: Array, weight: Array, bias: Array) -> Any:
    return _as_declared(op, _product(x, weight.T) + bias)


@kernel()
def einsum(values: tuple[Array, ...], equation: str) -> Array:
    # MIL accepts only equations that amount to "...chw,...whu->...chu".
    x, y = values
    return _product(x.swapaxes(-3, -2), y.swapaxes(-3, -2)).swapaxes(-3, -2)


@kernel()
def scaled_dot_product_attention(
    query: Array, key: Array, value: Array, attn_mask: Array | None = None
) -> Array:
    scores = _product(query, key.swapaxes(-1, -2)) / np.sqrt(query.shape[-1])
    if attn_mask is not None:
        broadcast_shape(scores.shape, attn_mask.shape)
        is_bool = attn_mask.dtype.kind == "b"
        scores = scores + (np.where(attn_mask, 0.0, -np.inf) if is_bool else attn_mask)
    if scores.size and np.isneginf(scores).all(-1).any():
        raise Unverified("MIL does not define attention for a query with every key masked")
    return _product(softmax(scores, -1), value)


def _as_declared(op: Any, result: Array) -> Any:
    """Since iOS17 a float constant may multiply an integer input, and the input's dtype wins."""
    return result if dtype_of(op.outputs[0]).kind == "f" else whole(result)


def _product(x: Array, y: Array) -> Array:
    inner = y.shape[-2] if y.ndim > 1 else y.shape[0]
    require(x.shape[-1] == inner, f"cannot multiply {x.shape} by {y.shape}")
    broadcast_shape(x.shape[:-2], y.shape[:-2])
    return x @ y
