"""Upsampling and resizing, along the last axes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oracle.mil.kernels.common import interpolated
from oracle.mil.problems import Invalid, Unverified, require
from oracle.mil.readings import either
from oracle.mil.registry import Array, Ints, kernel

Weigh = Callable[[Array, Array], Array]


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


@kernel()
def crop_resize(
    x: Array,
    target_height: int,
    target_width: int,
    normalized_coordinates: bool,
    spatial_scale: float,
    box_coordinate_mode: str,
    sampling_mode: str,
    roi: Array | None = None,
    boxes: Array | None = None,
    box_indices: Array | None = None,
    pad_value: float | None = None,
) -> Any:
    if sampling_mode not in ("ALIGN_CORNERS", "STRICT_ALIGN_CORNERS"):
        raise Unverified(f"MIL defines the {sampling_mode} grid only for a whole image")
    if not box_coordinate_mode.startswith("CORNERS"):
        raise Unverified("MIL does not define whether a box's size counts its last pixel")
    boxes, images = _boxes(len(x), roi, boxes, box_indices)
    if not np.isfinite(boxes).all():
        raise Unverified("MIL does not define a box that is not finite")
    # By box, start or end, and height or width.
    corners = boxes.reshape(-1, 2, 2)[..., :: 1 if "HEIGHT" in box_coordinate_mode else -1]
    last = np.array(x.shape[2:]) - 1
    corners = corners * spatial_scale * (last if normalized_coordinates else 1)
    rows, columns = (
        _box_grid(corners[:, :1, axis], corners[:, 1:, axis], target, sampling_mode)
        for axis, target in enumerate((target_height, target_width))
    )
    inside = ((rows >= 0) & (rows <= last[0]))[:, :, None]
    inside = inside & ((columns >= 0) & (columns <= last[1]))[:, None, :]
    if pad_value is None and not inside.all():
        raise Unverified("MIL does not define a box beyond the image before iOS16")

    def compute(weigh: Weigh) -> Array:
        crops = np.empty((*images.shape, x.shape[1], target_height, target_width))
        for box, sources in enumerate(images):
            grids = [rows[box].clip(0, last[0]), columns[box].clip(0, last[1])]
            crops[box] = np.where(inside[box], _blend(x[sources], grids, weigh), pad_value or 0.0)
        return crops[:, 0] if roi is None else crops

    return interpolated(x, compute)


def _boxes(
    batch: int, roi: Array | None, boxes: Array | None, box_indices: Array | None
) -> tuple[Array, Array]:
    """For each box, a row of four coordinates and a row of the images that it crops."""
    if roi is None:
        assert boxes is not None and box_indices is not None  # MIL's builder checks.
        images = box_indices[:, None]
    elif roi.shape[2] == 4:
        boxes, images = roi[:, 0, :, 0, 0], np.tile(np.arange(batch), (len(roi), 1))
    else:
        boxes, images = roi[:, 0, 1:, 0, 0], roi[:, 0, :1, 0, 0]
    require(((images >= 0) & (images < batch)).all(), f"a box's image is outside [0, {batch})")
    return boxes, images.astype(np.int64)


def _box_grid(start: Array, end: Array, target: int, mode: str) -> Array:
    if mode == "ALIGN_CORNERS" and target == 1:
        return (start + end) / 2
    return start + np.arange(target) * (end - start) / max(1, target - 1)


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
    return interpolated(x, lambda weigh: _blend(x, grids, weigh))


def _blend(x: Array, grids: list[Array], weigh: Weigh) -> Array:
    for axis, grid in enumerate(grids, -len(grids)):
        low = grid.astype(np.int64)
        share = (grid - low).reshape(-1, *[1] * (-axis - 1))
        above = x.take(low + 1, axis, mode="clip")
        x = weigh(x.take(low, axis), 1 - share) + weigh(above, share)
    return x


def _nearest(question: str, x: Array, *readings: list[Array]) -> Any:
    """Take the pixels at the floor of each reading's positions."""
    options = []
    for grids in readings:
        result = x
        for axis, grid in enumerate(grids, -len(grids)):
            result = result.take(grid.astype(np.int64), axis, mode="clip")
        options.append(result)
    return either(question, *options)
