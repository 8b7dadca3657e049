"""Sampling an image at given coordinates."""

from collections.abc import Callable
from typing import Any

import numpy as np

from oracle.mil.kernels.common import interpolated
from oracle.mil.problems import Unverified, require
from oracle.mil.readings import either
from oracle.mil.registry import Array, kernel


@kernel()
def resample(
    x: Array,
    coordinates: Array,
    sampling_mode: str,
    padding_mode: str,
    padding_value: float,
    coordinates_mode: str,
    align_corners: bool,
) -> Any:
    require(
        len(coordinates) == len(x) and coordinates.shape[-1] == 2 and min(x.shape[2:]) > 0,
        f"coordinates {coordinates.shape} do not fit an image of {x.shape}",
    )
    if not np.isfinite(coordinates).all():
        raise Unverified("MIL does not define sampling at a non-finite coordinate")
    height, width = x.shape[2:]
    rows = _in_pixels(coordinates[..., 1], height, coordinates_mode, align_corners)
    columns = _in_pixels(coordinates[..., 0], width, coordinates_mode, align_corners)

    def pixels(row: Array, column: Array) -> Array:
        row, column = _fold(row, height, padding_mode), _fold(column, width, padding_mode)
        inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
        row, column = (np.where(inside, each, 0).astype(np.int64) for each in (row, column))
        values = x[np.arange(len(x))[:, None, None], :, row, column]
        return np.moveaxis(np.where(inside[..., None], values, padding_value), -1, 1)

    def bilinear(weigh: Callable[[Array, Array], Array]) -> Array:
        total = np.zeros(())
        for row, row_share in _neighbours(rows):
            for column, column_share in _neighbours(columns):
                total = total + weigh(pixels(row, column), (row_share * column_share)[:, None])
        return total

    if sampling_mode == "bilinear":
        return interpolated(x, bilinear)
    options = zip(
        _roundings(rows, height, padding_mode),
        _roundings(columns, width, padding_mode),
        strict=True,
    )
    return either("how a nearest resample breaks ties", *(pixels(*each) for each in options))


def _in_pixels(coordinate: Array, size: int, mode: str, align_corners: bool) -> Array:
    if mode == "unnormalized":
        return coordinate.astype(np.float64)
    unit = (coordinate + 1) / 2 if mode == "normalized_minus_one_to_one" else coordinate
    return unit * (size - 1.0) if align_corners else unit * size - 0.5


def _fold(position: Array, size: int, padding_mode: str) -> Array:
    """Bring a position inside the image, unless the padding is constant."""
    if padding_mode == "constant":
        return position
    if padding_mode != "border" and size > 1:
        margin = 0.5 if padding_mode == "symmetric" else 0.0
        extent = size - 1 + 2 * margin
        position = extent - np.abs((position + margin) % (2 * extent) - extent) - margin
    return np.clip(position, 0, size - 1)


def _neighbours(position: Array) -> list[tuple[Array, Array]]:
    low = np.floor(position)
    return [(low, 1 - (position - low)), (low + 1, position - low)]


def _roundings(position: Array, size: int, padding_mode: str) -> list[Array]:
    """Half up, half away from zero, and half to even after folding: all fit Apple's tests."""
    return [
        np.floor(position + 0.5),
        np.sign(position) * np.floor(np.abs(position) + 0.5),
        np.rint(_fold(position, size, padding_mode)),
    ]
