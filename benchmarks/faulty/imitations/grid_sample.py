"""grid_sample, as a weighted sum of gathered pixels."""

import numpy as np
from numpy import ndarray

from oracle.cases.kernels import weighted_taps

from . import kernel

Taps = tuple[ndarray, ndarray]


class Plain(kernel.Kernel):
    def compute(self, x: ndarray, grid: ndarray) -> ndarray:
        grid = np.broadcast_to(self.grid(grid), (len(x), *grid.shape[1:]))
        rows, row_weights = self.axis(grid[..., 1], x.shape[2], 0)
        columns, column_weights = self.axis(grid[..., 0], x.shape[3], 1)
        images = np.arange(len(x)).reshape(-1, 1, 1, 1, 1)
        # (channel, image, row, column, row tap, column tap)
        values = x.swapaxes(0, 1)[:, images, rows[..., :, None], columns[..., None, :]]
        return self.blend(values, row_weights, column_weights).swapaxes(0, 1)

    def blend(self, values: ndarray, rows: ndarray, columns: ndarray) -> ndarray:
        return self.dot(self.dot(values, columns[..., None, :]), rows)

    def axis(self, at: ndarray, size: int, axis: int) -> Taps:
        pixels, weights = self.taps(self.pixels(at, size, axis), size)
        inside = np.clip(pixels, 0, size - 1)
        return inside.astype(int), weights * (inside == pixels)

    def taps(self, at: ndarray, size: int) -> Taps:
        at = at if self.p.mode == "bicubic" else self.padded(at, size)
        if self.copies:
            return self.round(at)[..., None], np.ones_like(at)[..., None]
        first = self.floor(at)
        offsets, weights = zip(*weighted_taps(self.p.mode or "bilinear", at - first), strict=True)
        pixels = first[..., None] + np.array(offsets, self.real)
        return self.padded(pixels, size), np.stack(weights, -1)

    def grid(self, grid: ndarray) -> ndarray:
        return grid

    def aligned(self) -> bool:
        return bool(self.p.align_corners)

    def pixels(self, at: ndarray, size: int, axis: int) -> ndarray:
        return (at + 1) / 2 * (size - 1) if self.aligned() else ((at + 1) * size - 1) / 2

    def padded(self, at: ndarray, size: int) -> ndarray:
        if self.p.padding_mode == "reflection" and size > 1:
            at = self.reflect(at, *((0, size - 1) if self.aligned() else (-0.5, size)))
        return np.clip(at, 0, size - 1) if self.p.padding_mode in ("border", "reflection") else at

    def reflect(self, at: ndarray, low: float, span: float) -> ndarray:
        flips, extra = np.divmod(np.abs(at - low), span)
        return np.where(flips % 2 == 0, extra + low, span - extra + low)

    def round(self, at: ndarray) -> ndarray:
        return np.rint(at)

    def floor(self, at: ndarray) -> ndarray:
        return np.floor(at)


class AffineCoordinates(Plain):
    def pixels(self, at: ndarray, size: int, axis: int) -> ndarray:
        return at * ((size - 1 if self.aligned() else size) / 2) + (size - 1) / 2

    def reflect(self, at: ndarray, low: float, span: float) -> ndarray:
        return low + span - np.abs((at - low) % (2 * span) - span)


class OneFlatSum(Plain):
    def blend(self, values: ndarray, rows: ndarray, columns: ndarray) -> ndarray:
        weights, terms = rows[..., :, None] * columns[..., None, :], rows.shape[-1] ** 2
        return self.dot(*(each.reshape(*each.shape[:-2], terms) for each in (values, weights)))


class AlignCornersFlipped(Plain):
    def aligned(self) -> bool:
        return not super().aligned()


class AlignsByDefault(Plain):
    """As torch did before 1.3."""

    def aligned(self) -> bool:
        return self.p.align_corners is not False


class HalfPixelShift(Plain):
    def pixels(self, at: ndarray, size: int, axis: int) -> ndarray:
        return super().pixels(at, size, axis) + (0 if self.aligned() else 0.5)


class AxesSwapped(Plain):
    def grid(self, grid: ndarray) -> ndarray:
        return grid[..., ::-1]


class TiesAwayFromZero(Plain):
    """C's `round`, where torch rounds to even."""

    def round(self, at: ndarray) -> ndarray:
        return np.trunc(at + np.copysign(self.real(0.5), at))


class TruncatesNegativeCoordinates(Plain):
    def floor(self, at: ndarray) -> ndarray:
        return np.trunc(at)


class ReflectsOnlyOnce(Plain):
    def reflect(self, at: ndarray, low: float, span: float) -> ndarray:
        return low + span - np.abs(np.abs(at - low) - span)


class ReflectsAboutPixelCentres(Plain):
    def reflect(self, at: ndarray, low: float, span: float) -> ndarray:
        return super().reflect(at, 0, span + 2 * low)


class BicubicPadsCoordinate(Plain):
    def taps(self, at: ndarray, size: int) -> Taps:
        return super().taps(self.padded(at, size), size)


class NoBlendWithZeros(Plain):
    """A point beyond the last pixel's centre is zero, though it should fade out."""

    def taps(self, at: ndarray, size: int) -> Taps:
        pixels, weights = super().taps(at, size)
        if self.copies or self.p.padding_mode in ("border", "reflection"):
            return pixels, weights
        return pixels, weights * (at <= size - 1)[..., None]


class GridInHalf(Plain):
    def grid(self, grid: ndarray) -> ndarray:
        return grid.astype("float16").astype(self.real)


class FirstGridForAllImages(Plain):
    def grid(self, grid: ndarray) -> ndarray:
        return grid[:1]


class ScaledByTracedSize(Plain):
    def pixels(self, at: ndarray, size: int, axis: int) -> ndarray:
        return super().pixels(at, self.traced["x"].shape[2 + axis], axis)


CORRECT = [
    Plain,
    AffineCoordinates,
    OneFlatSum,
    *kernel.mixed(Plain, kernel.Reversed, kernel.Fused, kernel.Noisy),
]
FAULTY = [
    AlignCornersFlipped,
    AlignsByDefault,
    HalfPixelShift,
    AxesSwapped,
    TiesAwayFromZero,
    TruncatesNegativeCoordinates,
    ReflectsOnlyOnce,
    ReflectsAboutPixelCentres,
    BicubicPadsCoordinate,
    NoBlendWithZeros,
    GridInHalf,
    FirstGridForAllImages,
    ScaledByTracedSize,
    *kernel.mixed(Plain, kernel.Gain, kernel.HalfArithmetic),
    *kernel.mixed(OneFlatSum, kernel.LastTermDropped),
]
