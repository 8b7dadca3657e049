"""Reductions, running sums and sorting."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from oracle.mil.kernels.common import like, positive_axis
from oracle.mil.problems import Unverified, require
from oracle.mil.readings import either
from oracle.mil.registry import Array, Ints, kernel

_TIES = "the order of tied elements"

# Each reduces the last axis of a float64 array.
_REDUCTIONS: dict[str, Callable[[Array], Array]] = {
    "reduce_l1_norm": lambda x: np.abs(x).sum(-1),
    "reduce_l2_norm": lambda x: np.sqrt(np.square(x).sum(-1)),
    "reduce_log_sum": lambda x: np.log(x.sum(-1)),
    "reduce_log_sum_exp": lambda x: special.logsumexp(_filled(x), -1),
    "reduce_max": lambda x: _filled(x).max(-1),
    "reduce_mean": lambda x: _filled(x).mean(-1),
    "reduce_min": lambda x: _filled(x).min(-1),
    "reduce_prod": lambda x: x.prod(-1),
    "reduce_sum": lambda x: x.sum(-1),
    "reduce_sum_square": lambda x: np.square(x).sum(-1),
}


def _filled(x: Array, axis: int = -1) -> Array:
    if x.shape[axis] == 0:
        raise Unverified("MIL does not define this reduction over no elements")
    return x


def _register(op_type: str) -> None:
    @kernel(op_type)
    def reduction(x: Array, keep_dims: bool, axes: Ints | None = None) -> Any:
        every = range(x.ndim)
        reduced = sorted(
            {positive_axis(axis, x.ndim) for axis in (every if axes is None else axes)}
        )
        kept = [axis for axis in every if axis not in reduced]
        count = math.prod(x.shape[axis] for axis in reduced)
        rows = x.transpose(kept + reduced).reshape(*(x.shape[axis] for axis in kept), count)
        result = np.asarray(_REDUCTIONS[op_type](rows.astype(np.float64, copy=False)))
        return like(x, np.expand_dims(result, reduced) if keep_dims else result)


for _op_type in _REDUCTIONS:
    _register(_op_type)


@kernel()
def reduce_argmax(x: Array, axis: int, keep_dims: bool, output_dtype: str = "int32") -> Any:
    return _first_in_order(x, axis, keep_dims, ascending=False)


@kernel()
def reduce_argmin(x: Array, axis: int, keep_dims: bool, output_dtype: str = "int32") -> Any:
    return _first_in_order(x, axis, keep_dims, ascending=True)


def _first_in_order(x: Array, axis: int, keep_dims: bool, ascending: bool) -> Any:
    orders = _orders(_filled(x, positive_axis(axis, x.ndim)), axis, ascending)
    return either(_TIES, *(order.take([0] if keep_dims else 0, axis) for order in orders))


@kernel()
def argsort(x: Array, axis: int, ascending: bool) -> Any:
    return either(_TIES, *_orders(x, axis, ascending))


@kernel()
def topk(
    x: Array,
    k: int,
    axis: int,
    ascending: bool,
    sort: bool = True,
    return_indices: bool = True,
    output_indices_dtype: str = "int32",
) -> Any:
    size = x.shape[positive_axis(axis, x.ndim)]
    require(0 <= k <= size, f"cannot take {k} of {size} elements")
    orders = [order.take(np.arange(k), axis) for order in _orders(x, axis, ascending)]

    def result(order: Array, values: bool) -> Any:
        chosen = np.take_along_axis(x, order, axis) if values else order
        unsorted = chosen if sort else np.flip(chosen, axis)
        return either("the order of an unsorted topk", chosen, unsorted)

    values = result(orders[0], values=True)
    indices = either(_TIES, *(result(order, values=False) for order in orders))
    return (values, indices) if return_indices else values


def _orders(x: Array, axis: int, ascending: bool) -> list[Array]:
    """The sorting order with ties from first to last, and with ties from last to first."""
    axis = positive_axis(axis, x.ndim)
    if np.isnan(x).any():
        raise Unverified("MIL does not define where NaN sorts")
    keys = x.astype(np.float64) * (1 if ascending else -1)
    backwards = np.argsort(np.flip(keys, axis), axis, kind="stable")
    return [np.argsort(keys, axis, kind="stable"), x.shape[axis] - 1 - backwards]


@kernel()
def cumsum(x: Array, axis: int, exclusive: bool, reverse: bool) -> Array:
    step = -1 if reverse else 1
    axis = positive_axis(axis, x.ndim)
    sums = np.moveaxis(x, axis, 0)[::step].cumsum(0)
    if exclusive:
        sums = np.concatenate([np.zeros_like(sums[:1]), sums[:-1]])
    return np.moveaxis(sums[::step], 0, axis)
