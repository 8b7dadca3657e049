"""Gathers and scatters. Each builds one NumPy index, which then reads or writes."""

from typing import Any

import numpy as np

from oracle.mil.declared import is_since_ios17
from oracle.mil.kernels.common import like, positive_axis
from oracle.mil.problems import Invalid, Unverified, require
from oracle.mil.registry import Array, kernel

Index = tuple[Any, ...]

_COMBINE: dict[str, np.ufunc] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "max": np.maximum,
    "min": np.minimum,
}

# `validate_indices` only chooses between an error and undefined behaviour: both are `Invalid`.


@kernel()
def gather(
    op: Any,
    x: Array,
    indices: Array,
    axis: int,
    batch_dims: int = 0,
    validate_indices: bool = False,
) -> Array:
    axis = positive_axis(axis, x.ndim)
    indices = _checked(op, indices, x.shape[axis])
    batch = _batch_index(x, indices, batch_dims)
    picked = np.moveaxis(x, axis, batch_dims)[(*batch, indices)]
    # The axes between the batch and `axis` go back in front of those of the indices.
    between = np.arange(axis - batch_dims)
    return np.moveaxis(picked, list(between + indices.ndim), list(between + batch_dims))


@kernel()
def gather_along_axis(
    op: Any, x: Array, indices: Array, axis: int, validate_indices: bool = False
) -> Array:
    return x[_along_axis(op, x, indices, axis)]


@kernel()
def gather_nd(
    op: Any, x: Array, indices: Array, batch_dims: int = 0, validate_indices: bool = False
) -> Array:
    return x[_by_rows(op, x, indices, batch_dims)]


@kernel()
def scatter(
    op: Any,
    data: Array,
    indices: Array,
    updates: Array,
    axis: int,
    mode: str,
    validate_indices: bool = False,
) -> Any:
    axis = positive_axis(axis, data.ndim)
    index = (*[slice(None)] * axis, _checked(op, indices, data.shape[axis]))
    return _write(data, index, updates, mode)


@kernel()
def scatter_along_axis(
    op: Any,
    data: Array,
    indices: Array,
    updates: Array,
    axis: int,
    mode: str,
    validate_indices: bool = False,
) -> Any:
    return _write(data, _along_axis(op, data, indices, axis), updates, mode)


@kernel()
def scatter_nd(
    op: Any, data: Array, indices: Array, updates: Array, mode: str, validate_indices: bool = False
) -> Any:
    return _write(data, _by_rows(op, data, indices, 0), updates, mode)


def _checked(op: Any, indices: Array, size: int) -> Array:
    lowest = 0 if is_since_ios17(op) else -size
    outside = (indices < lowest) | (indices >= size)
    if outside.any():
        raise Invalid(f"index {indices[outside][0]} is outside [{lowest}, {size})")
    return indices


def _batch_index(x: Array, indices: Array, batch_dims: int) -> Index:
    require(
        x.shape[:batch_dims] == indices.shape[:batch_dims],
        f"the batches of {x.shape} and {indices.shape} differ",
    )
    return np.indices(indices.shape, sparse=True)[:batch_dims]


def _along_axis(op: Any, x: Array, indices: Array, axis: int) -> Index:
    axis = positive_axis(axis, x.ndim)
    # Unlike torch, MIL takes no indices that are smaller than the input on another axis.
    fits = indices.ndim == x.ndim and all(
        other == axis or indices.shape[other] == x.shape[other] for other in range(x.ndim)
    )
    require(fits, f"indices {indices.shape} do not fit {x.shape}")
    index: list[Array] = list(np.indices(indices.shape, sparse=True))
    index[axis] = _checked(op, indices, x.shape[axis])
    return tuple(index)


def _by_rows(op: Any, x: Array, indices: Array, batch_dims: int) -> Index:
    depth, sizes = indices.shape[-1], x.shape[batch_dims:]
    require(0 < depth <= len(sizes), f"indices {indices.shape} do not fit {x.shape}")
    columns = [_checked(op, indices[..., axis], sizes[axis]) for axis in range(depth)]
    return (*_batch_index(x, columns[0], batch_dims), *columns)


def _write(data: Array, index: Index, updates: Array, mode: str) -> Any:
    targets = np.arange(data.size).reshape(data.shape)[index]
    require(targets.shape == updates.shape, f"updates {updates.shape} for {targets.shape} places")
    targets, updates = targets.ravel(), updates.ravel()
    if mode == "update":
        # MIL writes the updates in order, so at a repeated index the last one stays.
        result = data.copy()
        result.put(targets, updates)
        return result
    require(mode in _COMBINE, f"unknown mode {mode}")
    if data.dtype.kind == "b":
        raise Unverified(f"MIL does not define {mode} for bools")
    result = data.astype(np.float64, order="C")
    _COMBINE[mode].at(result.reshape(-1), targets, updates)
    return like(data, result)
