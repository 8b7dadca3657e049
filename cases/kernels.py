"""Interpolation kernels, for NumPy arrays and framework tensors alike."""

from typing import Any


def cubic_near(t: Any, a: float = -0.75) -> Any:
    """Keys' cubic, at a distance from 0 to 1."""
    return ((a + 2) * t - (a + 3)) * t * t + 1


def cubic_far(t: Any, a: float = -0.75) -> Any:
    """Keys' cubic, at a distance from 1 to 2."""
    return ((a * t - 5 * a) * t + 8 * a) * t - 4 * a


def weighted_taps(mode: str, t: Any) -> list[tuple[int, Any]]:
    """(offset from the floor of a coordinate, weight), where `t` is its fractional part."""
    if mode == "bilinear":
        return [(0, 1 - t), (1, t)]
    return [
        (-1, cubic_far(t + 1)),
        (0, cubic_near(t)),
        (1, cubic_near(1 - t)),
        (2, cubic_far(2 - t)),
    ]


def error_model(mode: str | None) -> str:
    by_mode = {"nearest": "nearest", "nearest-exact": "nearest", "bicubic": "cubic"}
    return by_mode.get(mode or "bilinear", "interpolation")
