"""Convolutions and pools in any rank. Channels are last, and filters are [*kernel, in, out]."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from oracle.quantised.graph import Array


@dataclass(frozen=True)
class Window:
    kernel: Sequence[int]
    strides: Sequence[int]
    dilations: Sequence[int]
    # (before, after) on each axis.
    pads: Sequence[tuple[int, int]]
    # Whether a last window may reach beyond the padding.
    ceil: bool = False

    def counts(self, sizes: Sequence[int]) -> list[int]:
        found = []
        for size, (before, after), extent, stride in zip(
            sizes, self.pads, extents(self.kernel, self.dilations), self.strides, strict=True
        ):
            room = size + before + after - extent
            count = (-(-room // stride) if self.ceil else room // stride) + 1
            # A window may not start in the padding at the end.
            found.append(count - (self.ceil and (count - 1) * stride >= size + before))
        return found

    def taps(self, x: Array, fill: float, beyond: float | None = None) -> Iterator[Array]:
        """What each element of the kernel sees. `beyond` fills what only `ceil` reaches."""
        counts = self.counts(x.shape[1:-1])
        x = np.pad(x, [(0, 0), *self.pads, (0, 0)], constant_values=fill)
        if self.ceil:
            more = [(0, 0), *((0, stride) for stride in self.strides), (0, 0)]
            x = np.pad(x, more, constant_values=fill if beyond is None else beyond)
        for spans in self.spans(counts):
            yield x[(slice(None), *spans)]

    def spans(self, counts: Sequence[int]) -> Iterator[list[slice]]:
        for tap in itertools.product(*map(range, self.kernel)):
            axes = zip(tap, self.dilations, self.strides, counts, strict=True)
            yield [slice(t * d, t * d + (n - 1) * s + 1, s) for t, d, s, n in axes]


def extents(kernel: Sequence[int], dilations: Sequence[int]) -> list[int]:
    return [(size - 1) * dilation + 1 for size, dilation in zip(kernel, dilations, strict=True)]


def same_pads(
    sizes: Sequence[int], extent: Sequence[int], strides: Sequence[int]
) -> list[tuple[int, int]]:
    """An odd pixel goes at the end."""
    axes = zip(sizes, extent, strides, strict=True)
    totals = [max((-(-size // step) - 1) * step + span - size, 0) for size, span, step in axes]
    return [(total // 2, total - total // 2) for total in totals]


def convolve(window: Window, x: Array, filters: Array) -> Array:
    depth, count = filters.shape[-2:]
    groups = x.shape[-1] // depth
    by_tap = filters.reshape(-1, depth, groups, count // groups)
    shape = (len(x), *window.counts(x.shape[1:-1]))
    total = np.zeros((np.prod(shape), groups, count // groups), np.result_type(x, filters))
    for seen, weights in zip(window.taps(x, 0), by_tap, strict=True):
        rows = seen.reshape(-1, groups, depth)
        if depth == 1:
            total += rows * weights[0]
        else:
            total += (rows.swapaxes(0, 1) @ weights.swapaxes(0, 1)).swapaxes(0, 1)
    return total.reshape(*shape, count)


def convolve_transposed(
    window: Window, x: Array, filters: Array, groups: int, sizes: Sequence[int]
) -> Array:
    """The result has `sizes`, and starts after the window's leading pads."""
    given, depth = x.shape[1:-1], x.shape[-1] // groups
    by_tap = filters.reshape(-1, groups, depth, filters.shape[-1])
    axes = zip(given, window.strides, extents(window.kernel, window.dilations), strict=True)
    kept = [slice(before, before + n) for (before, _), n in zip(window.pads, sizes, strict=True)]
    whole = [max((n - 1) * s + e, end.stop) for (n, s, e), end in zip(axes, kept, strict=True)]
    total = np.zeros((len(x), *whole, groups * filters.shape[-1]))
    rows = x.reshape(-1, groups, depth).swapaxes(0, 1)
    for spans, weights in zip(window.spans(given), by_tap, strict=True):
        total[(slice(None), *spans)] += (rows @ weights).swapaxes(0, 1).reshape(*x.shape[:-1], -1)
    return total[(slice(None), *kept)]


def max_pool(window: Window, x: Array) -> Array:
    return np.maximum.reduce([*window.taps(x, -np.inf)])


def average_pool(window: Window, x: Array, counts_padding: bool) -> Array:
    ones = np.ones((1, *x.shape[1:-1], 1))
    divisor = np.add.reduce([*window.taps(ones, float(counts_padding), beyond=0)])
    return np.add.reduce([*window.taps(x, 0)]) / divisor
