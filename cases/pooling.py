"""Pools."""

from typing import Any

from oracle import Call, Params, Spec, Tensor, given

from .windows import pair, taps


def stride(p: Params) -> tuple[int, int]:
    return pair(p.stride, p.kernel_size)


def dilation(p: Params) -> tuple[int, int]:
    return pair(getattr(p, "dilation", None))


def extent(p: Params, axis: int) -> int:
    return (pair(p.kernel_size)[axis] - 1) * dilation(p)[axis] + 1


def sizes(p: Params, axis: int) -> range:
    # A dilated window must not step over the whole input.
    least = max(extent(p, axis) - 2 * pair(p.padding, 0)[axis], dilation(p)[axis])
    # torch.export specialises a size that gives one window, just as it does a size of 1.
    least += stride(p)[axis] if p.dynamic == "sizes" else 0
    return range(least, least + 8)


def windows(p: Params, axis: int, size: int) -> int:
    padding, step = pair(p.padding, 0)[axis], stride(p)[axis]
    room = size + 2 * padding - extent(p, axis)
    if not p.ceil_mode:
        return room // step + 1
    # A last window that would start in the padding is dropped.
    return min(-(-room // step) + 1, -(-(size + padding) // step))


def overhangs(p: Params) -> bool:
    """Whether `ceil_mode` adds a window that reaches beyond the padding."""
    return any(
        (windows(p, i, n) - 1) * stride(p)[i] + extent(p, i) > n + 2 * pair(p.padding, 0)[i]
        for i, n in enumerate((p.height, p.width))
    )


def drops_window(p: Params) -> bool:
    """Whether `ceil_mode` would add a window that starts in the padding."""
    return bool(p.ceil_mode) and any(
        (windows(p, i, n) - 1) * stride(p)[i] + extent(p, i) < n + 2 * pair(p.padding, 0)[i]
        for i, n in enumerate((p.height, p.width))
    )


def stacked(np: Any, p: Params, x: Any, padding: float, beyond: float) -> Any:
    """Each window's elements, along a new first axis."""
    count = [windows(p, i, x.shape[2 + i]) for i in (0, 1)]
    x = np.pad(x, [(0, 0), (0, 0), *((n, n) for n in pair(p.padding, 0))], constant_values=padding)
    x = np.pad(x, [(0, 0), (0, 0), *((0, n) for n in stride(p))], constant_values=beyond)
    return np.stack(
        [seen for *_, seen in taps(x, pair(p.kernel_size), stride(p), dilation(p), count)]
    )


def avg_pool2d_numpy(np: Any, p: Params, x: Any) -> Any:
    counted = stacked(np, p, np.ones_like(x), p.count_include_pad is not False, 0).sum(0)
    return stacked(np, p, x, 0, 0).sum(0) / (p.divisor_override or counted)


def pool_tf(tf: Any, p: Params, x: Any, name: str) -> Any:
    x = tf.transpose(x, [0, 2, 3, 1])
    y = getattr(tf.nn, name)(x, pair(p.kernel_size), stride(p), "SAME" if p.padding else "VALID")
    return tf.transpose(y, [0, 3, 1, 2])


def tf_can(p: Params) -> bool:
    """TensorFlow has VALID and SAME. With stride 1 and an odd kernel, SAME is symmetric."""
    centred = all(
        2 * n + 1 == k for n, k in zip(pair(p.padding, 0), pair(p.kernel_size), strict=True)
    )
    uncounted = getattr(p, "count_include_pad", False) is False
    same = centred and stride(p) == (1, 1) and uncounted
    plain = not (p.ceil_mode or getattr(p, "divisor_override", None)) and dilation(p) == (1, 1)
    return plain and (same or not p.padding)


def paddings(p: Params) -> tuple[Any, ...]:
    # torch allows at most half the kernel.
    most = tuple(size // 2 for size in pair(p.kernel_size))
    return (None, 1, (1, 0)) if min(most) else (None, most) if any(most) else (None,)


WINDOW: dict[str, Any] = {
    "kernel_size": (2, 1, 3, (1, 4), (3, 2)),
    "stride": (None, 1, 2, 3, (1, 2)),
    "padding": paddings,
    "ceil_mode": (None, True),
}
IMAGE: dict[str, Any] = {
    "channels": range(1, 4),
    "height": lambda p: sizes(p, 0),
    "width": lambda p: sizes(p, 1),
}
TRAITS = {"ceil_mode_overhangs": overhangs, "ceil_mode_drops_window": drops_window}

avg_pool2d = Spec(
    "avg_pool2d",
    params={
        **WINDOW,
        "count_include_pad": (None, False),
        "divisor_override": (None, 3),
        **IMAGE,
    },
    inputs=lambda p: {"x": Tensor((p.batch, p.channels, p.height, p.width))},
    dynamic=("height", "width"),
    traits=TRAITS,
    torch=lambda torch, p, x: torch.nn.functional.avg_pool2d(
        x,
        p.kernel_size,
        **given(stride=p.stride, padding=p.padding, ceil_mode=p.ceil_mode),
        **given(count_include_pad=p.count_include_pad, divisor_override=p.divisor_override),
    ),
    tf=Call(lambda tf, p, x: pool_tf(tf, p, x, "avg_pool2d"), only=tf_can),
    numpy=avg_pool2d_numpy,
    error="average",
)

max_pool2d = Spec(
    "max_pool2d",
    params={**WINDOW, "dilation": (None, 2, (1, 2)), **IMAGE},
    inputs=lambda p: {"x": Tensor((p.batch, p.channels, p.height, p.width))},
    dynamic=("height", "width"),
    traits=TRAITS,
    torch=lambda torch, p, x: torch.nn.functional.max_pool2d(
        x,
        p.kernel_size,
        **given(stride=p.stride, padding=p.padding, dilation=p.dilation, ceil_mode=p.ceil_mode),
    ),
    tf=Call(lambda tf, p, x: pool_tf(tf, p, x, "max_pool2d"), only=tf_can),
    numpy=lambda np, p, x: stacked(np, p, x, -np.inf, -np.inf).max(0),
    error="exact",
)
