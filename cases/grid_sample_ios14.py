"""A fixed warp, for a Core ML target that has no op for it."""

from typing import Any

from oracle import Params, Spec, Tensor

from .grid_sample import grid, grid_sample_numpy
from .kernels import error_model


def warp(torch: Any, p: Params, x: Any, grid: Any) -> Any:
    grid = grid.expand(p.batch if p.dynamic == "static" else x.shape[0], -1, -1, -1)
    return torch.nn.functional.grid_sample(x, grid, p.mode, p.padding_mode, p.align_corners)


grid_sample_ios14 = Spec(
    "grid_sample_ios14",
    params={
        "weights": ("constant",),
        "batch": (1, 2, 3),
        "mode": ("bilinear", "nearest"),
        "padding_mode": ("zeros", "border"),
        "align_corners": (False, True),
        "grid": ("inside", "outside"),
        "channels": range(1, 3),
        "height": range(1, 5),
        "width": range(1, 5),
        "grid_height": range(1, 4),
        "grid_width": range(1, 4),
    },
    inputs=lambda p: {"x": Tensor((p.batch, p.channels, p.height, p.width)), "grid": grid(p)},
    examples=[{"channels": 3, "height": 8, "width": 8, "grid_height": 6, "grid_width": 6}],
    torch=warp,
    numpy=grid_sample_numpy,
    settings={"coreml": {"target": "iOS14"}},
    error=lambda p: error_model(p.mode),
)
