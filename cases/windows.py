"""What convolutions and pools share: a window that slides over the last two axes."""

from collections.abc import Iterator
from typing import Any


def pair(value: Any, default: Any = 1) -> tuple[int, int]:
    value = default if value is None else value
    return value if isinstance(value, tuple) else (value, value)


def same_padding(size: int, extent: int, stride: int) -> tuple[int, int]:
    """TensorFlow's SAME: enough for ceil(size / stride) windows, with the odd one at the end."""
    total = max((-(-size // stride) - 1) * stride + extent - size, 0)
    return total // 2, total - total // 2


def taps(padded: Any, kernel: Any, stride: Any, dilation: Any, count: Any) -> Iterator[Any]:
    """For each place in the kernel, what it sees in every window: (row, column, array)."""
    for row in range(kernel[0]):
        for column in range(kernel[1]):
            seen = padded[..., row * dilation[0] :: stride[0], column * dilation[1] :: stride[1]]
            yield row, column, seen[..., : count[0], : count[1]]
