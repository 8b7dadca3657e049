"""Upsampling and resizing, along the last axes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oracle.mil.kernels.common import interpolated
from oracle.mil.problems import Invalid, require
from oracle.mil.readings import either
from oracle.mil.registry import Array, Ints, kernel


@kernel()
def upsample_bilinear(
    x: Array,
    scale_factor_height: float,
    scale_factor_width: float,
    align_corners: bool,
    half_pixel_centers: bool | None = None,
) -> Any:
    if align_corners:
        require(not half_pixel_centers, "align_corners excludes half_pixel_centers")
        mode = "STRICT_ALIGN_CORNERS"
    else:
        mode = "DEFAULT" if half_pixel_centers is False else "UNALIGN_CORNERS"
    return _linear(x, _grids(x, _scaled(x, [scale_factor_height, scale_factor_width]), mode))


@kernel()
def resize_bilinear(
    x: Array, target_size_height: int, target_size_width: int, sampling_mode: str
) -> Any:
    return _linear(x, _grids(x, [target_size_height, target_size_width], sampling_mode))


@kernel()
def upsample_nearest_neighbor(
    x: Array, scale_factor_height: float, scale_factor_width: float
) -> Any:
    scales = [scale_factor_height, scale_factor_width]
    targets = _scaled(x, scales)
    by_sizes = _grids(x, targets, "DEFAULT")
    # Apple's tests show that an axis which keeps its size is copied.
    by_scales = [
        np.arange(target) / (1 if target == size else scale)
        for size, target, scale in zip(x.shape[-2:], targets, scales, strict=True)
    ]
    return _nearest(
        "which pixel a fractional upsample_nearest_neighbor takes", x, by_sizes, by_scales
    )


@kernel()
def resize_nearest_neighbor(x: Array, target_size_height: int, target_size_width: int) -> Any:
    targets = [target_size_height, target_size_width]
    centres = [grid + 0.5 for grid in _grids(x, targets, "UNALIGN_CORNERS")]
    corners = _grids(x, targets, "DEFAULT")
    return _nearest("which pixel resize_nearest_neighbor takes", x, centres, corners)


@kernel()
def resize(
    x: Array, shape: Ints, resized_dims: int, interpolation_mode: str, sampling_mode: str
) -> Any:
    require(resized_dims <= len(shape) <= x.ndim, f"cannot resize {x.shape} to {shape}")
    targets = [shape[axis] or x.shape[axis] for axis in range(-resized_dims, 0)]
    grids = _grids(x, targets, sampling_mode)
    if interpolation_mode == "LINEAR":
        return _linear(x, grids)
    half_down = [np.ceil(grid - 0.5) for grid in grids]
    # Apple's tests rule out flooring the DEFAULT grid, but fit sampling at pixel centres.
    if sampling_mode == "DEFAULT":
        grids = _grids(x, targets, "UNALIGN_CORNERS")
    half_up = [grid + 0.5 for grid in grids]
    return _nearest("which pixel a nearest resize takes", x, half_up, half_down)


def _scaled(x: Array, scales: Sequence[float]) -> list[int]:
    # The product is rounded to float32, as in MIL's type inference.
    pairs = zip(x.shape[-2:], scales, strict=True)
    return [int(np.floor(np.float32(size * scale))) for size, scale in pairs]


def _grids(x: Array, targets: Ints, mode: str) -> list[Array]:
    """For each of the last axes, the input position of every output element."""
    sizes = x.shape[x.ndim - len(targets) :]
    require(all(n > 0 for n in (*sizes, *targets)), f"cannot resize {sizes} to {targets}")
    return [
        np.clip(_grid(size, target, mode), 0, size - 1)
        for size, target in zip(sizes, targets, strict=True)
    ]


def _grid(size: int, target: int, mode: str) -> Array:
    # Dividing last keeps whole and half positions exact.
    steps = np.arange(target)
    if mode == "ALIGN_CORNERS" and target == 1:
        return np.array([(size - 1) / 2])
    if mode in ("ALIGN_CORNERS", "STRICT_ALIGN_CORNERS"):
        return steps * (size - 1) / max(1, target - 1)
    if mode == "DEFAULT":
        return steps * size / target
    if mode == "OFFSET_CORNERS":
        return (steps + 0.5) * max(1, size - 1) / target
    if mode == "UNALIGN_CORNERS":
        return (steps + 0.5) * size / target - 0.5
    raise Invalid(f"unknown sampling_mode {mode}")


def _linear(x: Array, grids: list[Array]) -> Any:
    def compute(weigh: Callable[[Array, Array], Array]) -> Array:
        result = x
        for axis, grid in enumerate(grids, -len(grids)):
            low = grid.astype(np.int64)
            share = (grid - low).reshape(-1, *[1] * (-axis - 1))
            above = result.take(low + 1, axis, mode="clip")
            result = weigh(result.take(low, axis), 1 - share) + weigh(above, share)
        return result

    return interpolated(x, compute)


def _nearest(question: str, x: Array, *readings: list[Array]) -> Any:
    """Take the pixels at the floor of each reading's positions."""
    options = []
    for grids in readings:
        result = x
        for axis, grid in enumerate(grids, -len(grids)):
            result = result.take(grid.astype(np.int64), axis, mode="clip")
        options.append(result)
    return either(question, *options)
