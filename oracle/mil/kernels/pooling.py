"""Average, max and L2 pooling."""

from functools import reduce

import numpy as np

from oracle.mil.kernels.windows import Pads, padded, padding, taps, window_counts
from oracle.mil.registry import Array, Ints, kernel


@kernel()
def avg_pool(
    x: Array,
    kernel_sizes: Ints,
    strides: Ints,
    pad_type: str,
    pad: Ints,
    ceil_mode: bool,
    exclude_padding_from_average: bool,
) -> Array:
    pads = padding(pad_type, pad, x.shape[2:], kernel_sizes, strides)
    ones = np.ones((1, 1, *x.shape[2:]))
    counted = padded(ones, pads, 0.0 if exclude_padding_from_average else 1.0)
    sums = _pool(np.add, padded(x, pads), kernel_sizes, strides, pads, ceil_mode)
    return sums / _pool(np.add, counted, kernel_sizes, strides, pads, ceil_mode)


@kernel()
def max_pool(
    x: Array, kernel_sizes: Ints, strides: Ints, pad_type: str, pad: Ints, ceil_mode: bool
) -> Array:
    pads = padding(pad_type, pad, x.shape[2:], kernel_sizes, strides)
    return _pool(np.maximum, padded(x, pads, -np.inf), kernel_sizes, strides, pads, ceil_mode)


@kernel()
def l2_pool(
    x: Array, kernel_sizes: Ints, strides: Ints, pad_type: str, pad: Ints, ceil_mode: bool
) -> Array:
    pads = padding(pad_type, pad, x.shape[2:], kernel_sizes, strides)
    return np.sqrt(_pool(np.add, padded(x * x, pads), kernel_sizes, strides, pads, ceil_mode))


def _pool(
    combine: np.ufunc, x: Array, kernel_sizes: Ints, strides: Ints, pads: Pads, ceil_mode: bool
) -> Array:
    """Combine each window of `x`, which is already padded by `pads`."""
    sizes = x.shape[2:]
    if ceil_mode:
        overhang = [(0, stride - 1) for stride in strides]
        x = padded(x, overhang, 0.0 if combine is np.add else -np.inf)
    counts = window_counts(x.shape[2:], kernel_sizes, strides)
    for axis, (before, after) in enumerate(pads):
        # MIL drops a last window that starts beyond the input only if there is padding.
        beyond = (counts[axis] - 1) * strides[axis] >= sizes[axis] - after
        if ceil_mode and beyond and before + after > 0:
            counts[axis] -= 1
    indices = taps(kernel_sizes, [1] * len(sizes), strides, counts)
    return reduce(combine, (x[index] for index in indices))
