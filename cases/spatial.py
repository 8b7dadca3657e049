"""What ops on (batch, channels, ...) share, for any count of `spatial` axes."""

from collections.abc import Callable
from typing import Any

from oracle import Params, Tensor

from .strategies import Fields, distinct

AXES = ("depth", "height", "width")


def rank(p: Params) -> int:
    """The count of spatial axes. A spec that does not declare it has two."""
    return getattr(p, "spatial", 2)


def sizes(p: Params) -> tuple[int, ...]:
    return tuple(getattr(p, name) for name in AXES[-rank(p) :])


def each_axis(p: Params, value: Any, default: Any = 1) -> tuple[int, ...]:
    value = default if value is None else value
    return value if isinstance(value, tuple) else (value,) * rank(p)


def or_by_axis(choices: tuple[Any, ...], *uneven: int) -> Callable[[Params], tuple[Any, ...]]:
    """`choices`, and the end of `uneven` as one more: a value for each axis."""
    return lambda p: (*choices, uneven[-rank(p) :])


def image(
    spatial: int,
    least: Callable[[Params, int], int] = lambda p, axis: 1,
    channels: Any = range(1, 4),
    **options: Any,
) -> Fields:
    """One input `x`. `least(p, axis)` is the smallest legal size of a spatial axis."""

    def span(axis: int) -> Callable[[Params], range]:
        return lambda p: range(least(p, axis), least(p, axis) + (4 if spatial == 3 else 8))

    spans = {name: span(axis) for axis, name in enumerate(AXES[-spatial:])}
    return {
        "params": {"spatial": (spatial,), **options, "channels": channels, **spans},
        "inputs": lambda p: {
            "x": Tensor((p.batch, p.channels, *sizes(p)), getattr(p, "dtype", "float"))
        },
        "dynamic": tuple(spans),
    }


def untied(p: Params) -> dict[str, Tensor]:
    """Which of two equal values gives the index is unspecified."""
    fill = distinct if getattr(p, "return_indices", None) else None
    return {"x": Tensor((p.batch, p.channels, *sizes(p)), fill=fill)}


def extent(p: Params, axis: int) -> int:
    dilation = each_axis(p, getattr(p, "dilation", None))[axis]
    return (each_axis(p, p.kernel_size)[axis] - 1) * dilation + 1


def one_window(p: Params, axis: int, stride: Any = 1) -> int:
    """The smallest size in which a window fits, and does not step over the whole input."""
    padding = 0 if isinstance(p.padding, str) else each_axis(p, p.padding, 0)[axis]
    least = max(extent(p, axis) - 2 * padding, each_axis(p, getattr(p, "dilation", None))[axis])
    # torch.export specialises a size that gives one window, just as it does a size of 1.
    return least + (each_axis(p, p.stride, stride)[axis] if p.dynamic == "sizes" else 0)


def has_one_window_and_more(size: int, window: int, stride: int) -> bool:
    """Whether an axis of this padded size has room for one window, and for part of a step."""
    return 0 < size - window < stride


def one_window_with_remainder(p: Params, stride: Any = 1) -> bool:
    if p.padding == "same":
        return False
    paddings = each_axis(p, None if p.padding == "valid" else p.padding, 0)
    strides = each_axis(p, p.stride, stride)
    return any(
        has_one_window_and_more(size + 2 * paddings[axis], extent(p, axis), strides[axis])
        for axis, size in enumerate(sizes(p))
    )


def channels_last(p: Params) -> list[int]:
    return [0, *range(2, rank(p) + 2), 1]


def channels_first(p: Params) -> list[int]:
    return [0, rank(p) + 1, *range(1, rank(p) + 1)]


def can_mirror(p: Params) -> bool:
    """TensorFlow's reflection raises on an empty batch."""
    return not (p.mode and p.batch == 0)
