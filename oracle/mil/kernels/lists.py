"""Tensor lists, which TensorFlow's loops use. Elements start as zeros, or as None if their
shape is not known yet.
"""

from typing import Any

import numpy as np

from oracle.mil.kernels.shapes import stack
from oracle.mil.problems import Unverified, require
from oracle.mil.registry import Array, Ints, kernel

Tensors = list[Array | None]


@kernel()
def make_list(init_length: int, dynamic_length: bool, elem_shape: Any, dtype: str) -> Tensors:
    if any(isinstance(size, str) for size in elem_shape):
        return [None] * init_length
    shape = [size.item() for size in elem_shape]
    return [np.zeros(shape, dtype.replace("fp", "float"))] * init_length


@kernel()
def list_length(ls: Tensors) -> Array:
    return np.array(len(ls))


@kernel()
def list_write(ls: Tensors, index: int, value: Array) -> Tensors:
    return list_scatter(ls, [index], value[None])


@kernel()
def list_scatter(ls: Tensors, indices: Ints, value: Array) -> Tensors:
    require(len(indices) == len(value), f"{len(value)} values for {len(indices)} indices")
    result = list(ls)
    for index, element in zip(indices, value, strict=True):
        require(index >= 0, f"negative index {index}")
        result += [np.zeros_like(element)] * (index + 1 - len(result))
        result[index] = element
    return result


@kernel()
def list_read(ls: Tensors, index: int) -> Array:
    require(0 <= index < len(ls), f"index {index} is outside a list of {len(ls)}")
    element = ls[index]
    if element is None:
        raise Unverified("MIL does not define an element that was never written")
    return element


@kernel()
def list_gather(ls: Tensors, indices: Ints) -> Array:
    if not indices:
        raise Unverified("MIL does not define gathering no elements")
    return stack(tuple(list_read(ls, index) for index in indices), 0)
