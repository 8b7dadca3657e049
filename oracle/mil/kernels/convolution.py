"""Convolutions of one to three spatial dimensions."""

import math

import numpy as np

from oracle.mil.kernels.common import per_channel
from oracle.mil.kernels.windows import padded, padding, spans_of, taps, window_counts
from oracle.mil.problems import require
from oracle.mil.registry import Array, Ints, kernel


@kernel()
def conv(
    x: Array,
    weight: Array,
    strides: Ints,
    pad_type: str,
    pad: Ints,
    dilations: Ints,
    groups: int,
    bias: Array | None = None,
) -> Array:
    batch, channels, *sizes = x.shape
    filters, depth, *kernel_sizes = weight.shape
    require(
        channels == depth * groups and filters % groups == 0,
        f"weight {weight.shape} does not fit {channels} channels in {groups} groups",
    )
    spans = spans_of(kernel_sizes, dilations)
    x = padded(x, padding(pad_type, pad, sizes, spans, strides))
    counts = window_counts(x.shape[2:], spans, strides)
    indices = list(taps(kernel_sizes, dilations, strides, counts))
    rows = depth * len(indices)
    matrices = weight.reshape(groups, filters // groups, rows)
    result = np.empty((batch, groups, filters // groups, math.prod(counts)))
    # One image and one group at a time keeps the unfolded input small.
    for image, group in np.ndindex(batch, groups):
        part = x[image : image + 1, group * depth : (group + 1) * depth]
        columns = np.stack([part[index] for index in indices], axis=2)
        np.matmul(matrices[group], columns.reshape(rows, result.shape[3]), out=result[image, group])
    return _add_bias(result.reshape(batch, filters, *counts), bias)


@kernel()
def conv_transpose(
    x: Array,
    weight: Array,
    strides: Ints,
    pad_type: str,
    pad: Ints,
    dilations: Ints,
    groups: int,
    bias: Array | None = None,
    output_shape: Ints | None = None,
) -> Array:
    sizes, spans = x.shape[2:], spans_of(weight.shape[2:], dilations)
    require(
        x.shape[1] == len(weight) and len(weight) % groups == 0,
        f"weight {weight.shape} does not fit {x.shape[1]} channels in {groups} groups",
    )
    full = _spread(x, weight, strides, dilations, groups)
    if output_shape is not None:
        wanted = list(output_shape[2:])
    elif pad_type == "same":
        wanted = [size * stride for size, stride in zip(sizes, strides, strict=True)]
    else:
        cuts = padding(pad_type, pad, sizes, spans, strides)
        wanted = [size - sum(cut) for size, cut in zip(full.shape[2:], cuts, strict=True)]
    require(min(wanted) > 0, f"the output would have sizes {wanted}")
    # This op is the gradient of a conv over the output, so it cuts what that conv would pad.
    starts = [before for before, _ in padding(pad_type, pad, wanted, spans, strides)]
    ends = [start + size for start, size in zip(starts, wanted, strict=True)]
    missing = [(0, max(0, end - size)) for end, size in zip(ends, full.shape[2:], strict=True)]
    index = (slice(None), slice(None), *map(slice, starts, ends))
    return _add_bias(padded(full, missing)[index], bias)


def _spread(x: Array, weight: Array, strides: Ints, dilations: Ints, groups: int) -> Array:
    """The transposed convolution with nothing cut off."""
    batch, channels, *sizes = x.shape
    _, filters, *kernel_sizes = weight.shape
    axes = zip(sizes, strides, spans_of(kernel_sizes, dilations), strict=True)
    full = np.zeros((batch, groups * filters, *((n - 1) * step + span for n, step, span in axes)))
    columns = x.reshape(batch, groups, channels // groups, math.prod(sizes))
    matrices = weight.reshape(groups, channels // groups, filters, math.prod(kernel_sizes))
    for tap, index in enumerate(taps(kernel_sizes, dilations, strides, sizes)):
        product = matrices[..., tap].swapaxes(1, 2) @ columns
        full[index] += product.reshape(batch, groups * filters, *sizes)
    return full


def _add_bias(result: Array, bias: Array | None) -> Array:
    if bias is not None:
        result += per_channel(bias, result)
    return result
