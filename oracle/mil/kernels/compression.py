"""Weights that are stored as integers: with a scale and a zero point, or as places in a palette."""

from typing import Any

import numpy as np

from oracle.mil.problems import Unverified
from oracle.mil.registry import KERNELS, Array


def affine(op: Any) -> tuple[Array, Array, Array]:
    """The stored integers, and a scale and a zero point that broadcast against them."""
    given = {name: var.val for name, var in op.inputs.items() if var is not None}
    if any(value is None for value in given.values()):
        raise Unverified("its inputs are themselves compressed")
    stored = np.asarray(given.get("quantized_data", given.get("data")))

    def spread(values: Any) -> Array:
        wide = np.asarray(values, np.float64)
        if "axis" in given:
            axis = int(given["axis"]) % stored.ndim
            return wide.reshape([-1 if each == axis else 1 for each in range(stored.ndim)])
        for axis, blocks in enumerate(wide.shape):
            wide = wide.repeat(stored.shape[axis] // blocks, axis)
        return wide

    return stored, spread(given["scale"]), spread(given.get("zero_point", given.get("offset", 0)))


def _dequantise(op: Any, inputs: dict[str, Any]) -> Array:
    stored, scale, zero = affine(op)
    return (stored - zero) * scale


KERNELS["constexpr_affine_dequantize"] = KERNELS["constexpr_blockwise_shift_scale"] = _dequantise


def palettes(op: Any) -> tuple[Array, Array]:
    """For each weight: its place in its palette, and on a last axis, that palette."""
    given = {name: var.val for name, var in op.inputs.items() if var is not None}
    if any(value is None for value in given.values()):
        raise Unverified("its inputs are themselves compressed")
    indices, table = np.asarray(given["indices"]), np.asarray(given["lut"], np.float64)
    if "shape" in given:
        # Before iOS18 the indices are packed, with the lowest bit first.
        bits, count = len(table).bit_length() - 1, int(np.prod(given["shape"]))
        digits = np.unpackbits(indices, bitorder="little")[: bits * count].reshape(count, bits)
        indices = (digits @ 2 ** np.arange(bits)).reshape(given["shape"])
        table = table.reshape(*[1] * indices.ndim, -1, 1)
    if table.shape[-1] > 1:
        raise Unverified("no kernel for a palette of vectors")
    table = table[..., 0]
    for axis, groups in enumerate(table.shape[:-1]):
        table = table.repeat(indices.shape[axis] // groups, axis) if groups > 1 else table
    return indices.astype(np.intp), table


def looked_up(table: Array, indices: Array) -> Array:
    return np.take_along_axis(table, indices[..., None], -1)[..., 0]


def _look_up(op: Any, inputs: dict[str, Any]) -> Array:
    indices, table = palettes(op)
    return looked_up(table, indices)


KERNELS["constexpr_lut_to_dense"] = _look_up
