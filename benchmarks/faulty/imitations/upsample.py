"""upsample, one axis after the other."""

import math

import numpy as np
from numpy import ndarray

from oracle.cases.kernels import cubic_far, cubic_near
from oracle.cases.upsample import output_size
from oracle.cases.windows import pair

from . import kernel

Taps = tuple[ndarray, ndarray]


class Plain(kernel.Kernel):
    axes = (1, 0)
    cubic, antialiased_cubic = -0.75, -0.5

    def compute(self, x: ndarray) -> ndarray:
        counts = self.counts(x.shape[2:])
        for axis in self.axes:
            x = np.moveaxis(x, 2 + axis, -1)
            x = np.moveaxis(self.resample(x, axis, x.shape[-1], counts[axis]), -1, 2 + axis)
        return x

    def resample(self, x: ndarray, axis: int, size: int, count: int) -> ndarray:
        step, index = self.step(axis, size, count), np.arange(count, dtype=self.real)
        if self.copies:
            return x[..., np.clip(self.nearest(index, step), 0, size - 1).astype(int)]
        at = self.coordinates(index, step)
        pixels, weights = self.filter(at, step, size) if self.antialias() else self.taps(at, size)
        return self.dot(x[..., np.clip(pixels, 0, size - 1).astype(int)], weights)

    def counts(self, sizes: tuple[int, ...]) -> tuple[int, ...]:
        return output_size(self.p, sizes)

    def aligned(self) -> bool:
        return bool(self.p.align_corners)

    def antialias(self) -> bool:
        return bool(self.p.antialias)

    def by_sizes(self) -> bool:
        return bool(self.p.size or self.p.recompute_scale_factor)

    def step(self, axis: int, size: int, count: int) -> float:
        if self.aligned():
            return self.real((size - 1) / (count - 1) if count > 1 else 0)
        return self.real(size / count if self.by_sizes() else 1 / pair(self.p.scale_factor)[axis])

    def nearest(self, index: ndarray, step: float) -> ndarray:
        return np.floor((index if self.p.mode == "nearest" else index + 0.5) * step)

    def coordinates(self, index: ndarray, step: float) -> ndarray:
        return index * step if self.aligned() else (index + 0.5) * step - 0.5

    def taps(self, at: ndarray, size: int) -> Taps:
        offsets = (0, 1) if self.p.mode == "bilinear" else (-1, 0, 1, 2)
        pixels = np.floor(at)[:, None] + np.array(offsets, self.real)
        return pixels, self.weight(np.abs(pixels - at[:, None]), self.cubic)

    def filter(self, at: ndarray, step: float, size: int) -> Taps:
        pixels = np.broadcast_to(np.arange(size, dtype=self.real), (len(at), size))
        weights = self.weight(np.abs(pixels - at[:, None]) / max(step, 1), self.antialiased_cubic)
        return pixels, weights / weights.sum(axis=1, keepdims=True)

    def weight(self, distance: ndarray, a: float) -> ndarray:
        if self.p.mode == "bilinear":
            return np.maximum(1 - distance, 0)
        far = cubic_far(np.minimum(distance, 2), a)
        return np.where(distance < 1, cubic_near(distance, a), far)


class RowsFirstAndDivided(Plain):
    """Divides by the scale, as ONNX defines it."""

    axes = (0, 1)

    def nearest(self, index: ndarray, step: float) -> ndarray:
        return np.floor((index if self.p.mode == "nearest" else index + 0.5) / (1 / step))

    def coordinates(self, index: ndarray, step: float) -> ndarray:
        if not step:
            return index * 0
        return index / (1 / step) if self.aligned() else (index + 0.5) / (1 / step) - 0.5


class AffineCoordinates(Plain):
    def nearest(self, index: ndarray, step: float) -> ndarray:
        return np.floor(index * step + (0 if self.p.mode == "nearest" else step / 2))

    def coordinates(self, index: ndarray, step: float) -> ndarray:
        return index * step + (0 if self.aligned() else (step - 1) / 2)


class HalfPixelShift(Plain):
    def coordinates(self, index: ndarray, step: float) -> ndarray:
        return index * step


class AlignCornersFlipped(Plain):
    def aligned(self) -> bool:
        return not (self.copies or self.antialias() or super().aligned())


class BicubicIgnoresAlignCorners(Plain):
    def aligned(self) -> bool:
        return super().aligned() and self.p.mode != "bicubic"


class NearestRounds(Plain):
    def nearest(self, index: ndarray, step: float) -> ndarray:
        if self.p.mode == "nearest":
            return np.floor(index * step + 0.5)
        return super().nearest(index, step)


class NearestExactTiesGoDown(Plain):
    """ONNX's default, `round_prefer_floor`."""

    def nearest(self, index: ndarray, step: float) -> ndarray:
        if self.p.mode == "nearest":
            return super().nearest(index, step)
        return np.ceil((index + 0.5) * step) - 1


class NearestExactAsNearest(Plain):
    def nearest(self, index: ndarray, step: float) -> ndarray:
        return np.floor(index * step)


class ScaleFromSizes(Plain):
    def by_sizes(self) -> bool:
        return True


class RecomputeIgnored(Plain):
    def by_sizes(self) -> bool:
        return bool(self.p.size)


class OutputSizeRounded(Plain):
    def counts(self, sizes: tuple[int, ...]) -> tuple[int, ...]:
        if self.p.size:
            return super().counts(sizes)
        scales = pair(self.p.scale_factor)
        return tuple(math.floor(n * scale + 0.5) for n, scale in zip(sizes, scales, strict=True))


class AntialiasIgnored(Plain):
    def antialias(self) -> bool:
        return False


class AntialiasWithPlainCubic(Plain):
    antialiased_cubic = -0.75


class OtherCubicCoefficient(Plain):
    cubic = -0.5


class BicubicClampsCoordinate(Plain):
    def taps(self, at: ndarray, size: int) -> Taps:
        return super().taps(np.maximum(at, 0), size)


class ZeroBeyondLastPixel(Plain):
    def taps(self, at: ndarray, size: int) -> Taps:
        pixels, weights = super().taps(at, size)
        return pixels, weights * (pixels < size)


class SingleOutputReadsFirstPixel(Plain):
    """ONNX's `pytorch_half_pixel`, which torch does not follow."""

    def coordinates(self, index: ndarray, step: float) -> ndarray:
        return super().coordinates(index, step) if len(index) > 1 else index


class WeightsFromTable(Plain):
    """A table of 1024 entries."""

    def taps(self, at: ndarray, size: int) -> Taps:
        return super().taps(np.round(at * 1024) / 1024, size)


class StepOfTracedSize(Plain):
    def step(self, axis: int, size: int, count: int) -> float:
        sizes = self.traced["x"].shape[2:]
        return super().step(axis, sizes[axis], self.counts(sizes)[axis])


CORRECT = [
    Plain,
    RowsFirstAndDivided,
    AffineCoordinates,
    *kernel.mixed(Plain, kernel.Reversed, kernel.Fused, kernel.Noisy),
]
FAULTY = [
    HalfPixelShift,
    AlignCornersFlipped,
    BicubicIgnoresAlignCorners,
    NearestRounds,
    NearestExactTiesGoDown,
    NearestExactAsNearest,
    ScaleFromSizes,
    RecomputeIgnored,
    OutputSizeRounded,
    AntialiasIgnored,
    AntialiasWithPlainCubic,
    OtherCubicCoefficient,
    BicubicClampsCoordinate,
    ZeroBeyondLastPixel,
    SingleOutputReadsFirstPixel,
    WeightsFromTable,
    StepOfTracedSize,
    *kernel.mixed(Plain, kernel.Gain, kernel.HalfArithmetic),
]
