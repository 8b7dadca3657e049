"""Contractions and Fourier transforms as plain products and sums."""

import functools
import string
from typing import Any

import numpy as np
import tensorflow as tf

from oracle.core.rewrite import require, rewrite
from oracle.rewrites.tf.common import constant, fixed, sliced

# The most elements of the matrix of a Fourier transform.
LARGEST_MATRIX = 2**24


@rewrite("tf.Einsum", cost="the memory of every term at once", specs="einsum")
def einsum_by_summing(op: Any, *operands: Any) -> Any:
    """An elementwise product of the operands with their axes lined up, and a sum."""
    require(all(each.shape.rank is not None for each in operands), "a rank is unknown")
    equation = op.get_attr("equation").decode()
    terms, result = equation.split("->")[0].split(","), equation.split("->")[1]
    counts = [x.shape.rank - len(term) + 3 for x, term in zip(operands, terms, strict=True)]
    most = max((n for n, term in zip(counts, terms, strict=True) if "..." in term), default=0)
    batch = "".join(each for each in string.ascii_letters if each not in equation)[:most]
    terms = [term.replace("...", batch[most - n :]) for n, term in zip(counts, terms, strict=True)]
    result = result.replace("...", batch)
    letters = list(dict.fromkeys(result + "".join(terms)))
    lined_up = [with_axes(letters, *pair) for pair in zip(terms, operands, strict=True)]
    product, summed = functools.reduce(tf.multiply, lined_up), [*range(len(result), len(letters))]
    return tf.reduce_sum(product, summed) if summed else product


def with_axes(letters: list[str], term: str, x: Any) -> Any:
    """`x`, whose axes `term` names, with one axis for each of the letters."""
    while twice := [each for each in term if term.count(each) > 1]:
        first, last = term.index(twice[0]), term.rindex(twice[0])
        (size,) = fixed(x.shape[first : first + 1], "the sizes of a diagonal")
        rows = [sliced(sliced(x, first, n, n + 1), last, n, n + 1) for n in range(size)]
        x, term = tf.squeeze(tf.concat(rows, first), last), term[:last] + term[last + 1 :]
    x = tf.transpose(x, [term.index(each) for each in letters if each in term])
    for axis in (place for place, each in enumerate(letters) if each not in term):
        x = tf.expand_dims(x, axis)
    return x


@rewrite(
    "tf.MatMul BatchMatMulV2 BatchMatMulV3",
    cost="the memory of every term at once",
    specs="matmul bmm",
)
def product_by_summing(op: Any, x: Any, other: Any) -> Any:
    """An elementwise product and a sum, for matrices of integers."""
    require(x.dtype.is_integer and x.dtype == op.outputs[0].dtype, "it is not of one integer dtype")
    flags = ("transpose_a", "transpose_b") if op.type == "MatMul" else ("adj_x", "adj_y")
    x, other = (
        tf.linalg.matrix_transpose(each) if op.get_attr(flag) else each
        for each, flag in zip((x, other), flags, strict=True)
    )
    return tf.reduce_sum(tf.expand_dims(x, -1) * tf.expand_dims(other, -3), -2)


@rewrite(
    "tf.Real Imag", reads="RFFT(x, length)", cost="a matrix of the length squared", specs="fft"
)
def fourier_by_matmul(op: Any, x: Any, length: Any) -> Any:
    """A product with cosines or sines, for one part of the transform of a real signal."""
    length, (given,) = int(constant(length, "the length")[0]), fixed(x.shape[-1:], "its samples")
    require(given * length <= LARGEST_MATRIX, "the signal is too long")
    # The product is reduced first, since a large angle has few digits left.
    turns = np.outer(np.arange(min(given, length)), np.arange(length // 2 + 1)) % length / length
    weights = np.cos(2 * np.pi * turns) if op.type == "Real" else -np.sin(2 * np.pi * turns)
    signal = sliced(x, -1, 0, length) if given > length else x
    if x.shape.rank == 1:
        return tf.matmul(signal[None], tf.constant(weights, x.dtype))[0]
    return tf.matmul(signal, tf.constant(weights, x.dtype))
