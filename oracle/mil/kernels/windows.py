"""Padding and sliding windows, as convolutions and pools share them."""

from collections.abc import Iterator, Sequence

import numpy as np

from oracle.mil.problems import require
from oracle.mil.registry import Array, Ints

Pads = Sequence[tuple[int, int]]


def spans_of(kernel_sizes: Ints, dilations: Ints) -> list[int]:
    return [(size - 1) * step + 1 for size, step in zip(kernel_sizes, dilations, strict=True)]


def padding(pad_type: str, pad: Ints, sizes: Ints, spans: Ints, strides: Ints) -> Pads:
    """The padding before and after each spatial axis of an input of these sizes."""
    if pad_type == "valid":
        return [(0, 0)] * len(sizes)
    if pad_type == "custom":
        require(min(pad) >= 0, f"negative padding {pad}")
        return list(zip(pad[::2], pad[1::2], strict=True))
    require(pad_type in ("same", "same_lower"), f"unknown pad_type {pad_type}")
    pads = []
    for size, span, stride in zip(sizes, spans, strides, strict=True):
        total = max(0, (-(-size // stride) - 1) * stride + span - size)
        before = total // 2 if pad_type == "same" else total - total // 2
        pads.append((before, total - before))
    return pads


def padded(x: Array, pads: Pads, value: float = 0.0) -> Array:
    if not np.any(pads):
        return x
    return np.pad(x, [(0, 0), (0, 0), *pads], constant_values=value)


def window_counts(sizes: Ints, spans: Ints, strides: Ints) -> list[int]:
    counts = [(n - span) // step + 1 for n, span, step in zip(sizes, spans, strides, strict=True)]
    require(min(counts) > 0, f"a window of {list(spans)} does not fit in {list(sizes)}")
    return counts


def taps(
    kernel_sizes: Ints, dilations: Ints, strides: Ints, counts: Ints
) -> Iterator[tuple[slice, ...]]:
    """For each kernel element in row-major order, the index of all that it touches."""
    for position in np.ndindex(*kernel_sizes):
        axes = zip(position, dilations, strides, counts, strict=True)
        spatial = (slice(at * gap, at * gap + n * step, step) for at, gap, step, n in axes)
        yield (slice(None), slice(None), *spatial)
