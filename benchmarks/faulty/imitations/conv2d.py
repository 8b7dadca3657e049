"""conv2d, as a weighted sum over each window."""

from typing import Any

import numpy as np
from numpy import ndarray

from oracle.cases.convolution import extent, is_depthwise, pads
from oracle.cases.windows import pair, taps

from . import kernel

Pads = list[tuple[int, int]]


class Plain(kernel.Kernel):
    def compute(self, x: ndarray, weight: ndarray, bias: ndarray | None = None) -> ndarray:
        p, groups = self.p, self.p.groups or 1
        padded = self.pad(x, self.pads(x.shape[2:]))
        count = [(padded.shape[2 + i] - extent(p, i)) // pair(p.stride)[i] + 1 for i in (0, 1)]
        seen = taps(self.split(padded), pair(p.kernel_size), pair(p.stride), self.dilation(), count)
        terms = weight[0].size
        # (image, group, 1, row, column, term) and (group, filter, 1, 1, term)
        windows = np.moveaxis(np.stack([each for _, _, each in seen], -1), 2, -2)
        windows = windows.reshape(len(x), groups, 1, *count, terms)
        y = self.dot(windows, self.filters(weight).reshape(groups, p.filters, 1, 1, terms))
        y = y.reshape(len(x), groups * p.filters, *count)
        return y if bias is None else y + self.bias(bias)[:, None, None]

    def pads(self, sizes: Any) -> Pads:
        return pads(self.p, sizes)

    def pad(self, x: ndarray, amounts: Pads) -> ndarray:
        return np.pad(x, [(0, 0), (0, 0), *amounts])

    def split(self, x: ndarray) -> ndarray:
        return x.reshape(len(x), self.p.groups or 1, self.p.channels, *x.shape[2:])

    def dilation(self) -> tuple[int, int]:
        return pair(self.p.dilation)

    def filters(self, weight: ndarray) -> ndarray:
        return weight

    def bias(self, bias: ndarray) -> ndarray:
        return bias


class Im2col(Plain):
    def dot(self, values: ndarray, weights: ndarray) -> ndarray:
        matrices = weights[:, None, :, 0, 0].swapaxes(-1, -2)
        return np.moveaxis(values[:, :, 0] @ matrices, -1, 2)


class SamePadsBefore(Plain):
    def pads(self, sizes: Any) -> Pads:
        right = super().pads(sizes)
        return [(after, before) for before, after in right] if self.p.padding == "same" else right


class LeftAndRightPadsSwapped(Plain):
    def pads(self, sizes: Any) -> Pads:
        rows, (left, right) = super().pads(sizes)
        return [rows, (left, right) if self.p.padding == "same" else (right, left)]


class Stride2SameEvenHeight(Plain):
    """Only then, the odd row of padding goes on top."""

    def pads(self, sizes: Any) -> Pads:
        (top, bottom), columns = super().pads(sizes)
        if self.p.padding == "same" and pair(self.p.stride)[0] == 2 and sizes[0] % 2 == 0:
            top, bottom = bottom, top
        return [(top, bottom), columns]


class PadsWithTheEdge(Plain):
    def pad(self, x: ndarray, amounts: Pads) -> ndarray:
        return np.pad(x, [(0, 0), (0, 0), *amounts], mode="edge")


class OneBorderElement(Plain):
    """The padding after the last pixel of the last row holds that pixel, not zero."""

    def pad(self, x: ndarray, amounts: Pads) -> ndarray:
        padded = super().pad(x, amounts)
        (top, _), (left, right) = amounts
        if right:
            padded[..., top + x.shape[2] - 1, left + x.shape[3]] = x[..., -1, -1]
        return padded


class FlippedKernel(Plain):
    def filters(self, weight: ndarray) -> ndarray:
        return weight[..., ::-1, ::-1]


class VectorTailDropped(Plain):
    """A sum of more than 8 terms loses those that do not fill a vector of 8."""

    def dot(self, values: ndarray, weights: ndarray) -> ndarray:
        kept = values.shape[-1] // 8 * 8 or None
        return super().dot(values[..., :kept], weights[..., :kept])


class GroupsInterleaved(Plain):
    def split(self, x: ndarray) -> ndarray:
        return x.reshape(len(x), self.p.channels, self.p.groups or 1, *x.shape[2:]).swapaxes(1, 2)


class DepthwiseFilterOrder(Plain):
    def filters(self, weight: ndarray) -> ndarray:
        if not is_depthwise(self.p):
            return weight
        return weight.reshape(self.p.filters, self.p.groups, -1).swapaxes(0, 1)


class StrideCancelsDilation(Plain):
    def dilation(self) -> tuple[int, int]:
        return super().dilation() if pair(self.p.stride) == (1, 1) else (1, 1)


class RuntimeBiasDropped(Plain):
    def bias(self, bias: ndarray) -> ndarray:
        return bias if self.p.weights == "constant" else np.zeros_like(bias)


class ConstantsStoredInHalf(Plain):
    def filters(self, weight: ndarray) -> ndarray:
        return (
            weight.astype("float16").astype(self.real) if self.p.weights == "constant" else weight
        )


class SmallWeightsPruned(Plain):
    def filters(self, weight: ndarray) -> ndarray:
        return weight * (np.abs(weight) > 1e-5)


class SaturatesAtHalfRange(Plain):
    def dot(self, values: ndarray, weights: ndarray) -> ndarray:
        return np.clip(super().dot(values, weights), -65504, 65504)


CORRECT = [
    Plain,
    Im2col,
    *kernel.mixed(Plain, kernel.Reversed, kernel.Pairwise, kernel.Fused, kernel.Noisy),
]
FAULTY = [
    SamePadsBefore,
    LeftAndRightPadsSwapped,
    Stride2SameEvenHeight,
    PadsWithTheEdge,
    OneBorderElement,
    FlippedKernel,
    VectorTailDropped,
    GroupsInterleaved,
    DepthwiseFilterOrder,
    StrideCancelsDilation,
    RuntimeBiasDropped,
    ConstantsStoredInHalf,
    SmallWeightsPruned,
    SaturatesAtHalfRange,
    *kernel.mixed(
        Plain, kernel.Gain, kernel.HalfArithmetic, kernel.LastTermDropped, kernel.TracedBatchOnly
    ),
]
