"""Weights that are stored as integers, with a scale and a zero point."""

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
