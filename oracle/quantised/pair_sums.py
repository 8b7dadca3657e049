"""What x86 without VNNI adds to a sum of uint8 x int8 products.

Its instruction, VPMADDUBSW, adds each two neighbouring products in 16 bits, and saturates.
"""

import numpy as np

from oracle.quantised.graph import Array
from oracle.quantised.windows import Window

INT16 = np.iinfo(np.int16)


def unsigned(stored: Array) -> Array:
    """Signed activations are shifted by 128 for the instruction."""
    return stored.astype(np.int32) + 128 * (stored.dtype == np.int8)


def of_matmul(a: Array, b: Array) -> Array:
    """The error in the integer `a @ b`, where `a` is unsigned."""
    if a.ndim == 1:
        return of_matmul(a[None], b)[..., 0, :]
    if b.ndim == 1:
        return of_matmul(a, b[:, None])[..., 0]
    if b.ndim == 2:
        return _of_matrices(a.reshape(-1, a.shape[-1]), b).reshape(*a.shape[:-1], -1)
    return np.vectorize(_of_matrices, signature="(m,k),(k,n)->(m,n)")(a, b)


def of_convolution(window: Window, x: Array, zero: int, filters: Array) -> Array:
    """As `windows.convolve` takes them. Terms are in the order of taps, and then channels."""
    depth, count = filters.shape[-2:]
    groups = x.shape[-1] // depth
    patches = np.stack([*window.taps(x, zero)], -2)
    rows = patches.reshape(*patches.shape[:-1], groups, depth)
    columns = filters.reshape(-1, groups, count // groups)
    errors = [
        of_matmul(rows[..., group, :].reshape(*rows.shape[:-3], -1), columns[:, group])
        for group in range(groups)
    ]
    return np.concatenate(errors, -1)


def _of_matrices(a: Array, b: Array) -> Array:
    terms, error = b.shape[0] // 2 * 2, np.zeros((b.shape[1], len(a)))
    first, second, by_term = (
        b[0:terms:2].astype(np.int32),
        b[1:terms:2].astype(np.int32),
        a.T.copy(),
    )
    # Two weights can saturate only if they add up to more than 32767 / 255.
    is_large = np.abs(first + second) > 128
    for column in np.flatnonzero(is_large.any(0)):
        pairs = np.flatnonzero(is_large[:, column])
        sums = by_term[2 * pairs] * first[pairs, column, None]
        sums += by_term[2 * pairs + 1] * second[pairs, column, None]
        error[column] = (sums.clip(INT16.min, INT16.max) - sums).sum(0)
    return error.T
