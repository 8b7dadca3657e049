"""Pools with a sliding window, in one to three dimensions, and `unfold`."""

import itertools
from typing import Any

from oracle import Call, Params, Spec, given

from .spatial import (
    channels_first,
    channels_last,
    each_axis,
    extent,
    image,
    one_window,
    one_window_with_remainder,
    or_by_axis,
    rank,
    sizes,
    untied,
)
from .strategies import Fields


def stride(p: Params) -> tuple[int, ...]:
    return each_axis(p, p.stride, p.kernel_size)


def windows(p: Params, axis: int, size: int) -> int:
    padding, step = each_axis(p, p.padding, 0)[axis], stride(p)[axis]
    room = size + 2 * padding - extent(p, axis)
    if not p.ceil_mode:
        return room // step + 1
    # A last window that would start in the padding is dropped.
    return min(-(-room // step) + 1, -(-(size + padding) // step))


def beyond(p: Params) -> list[int]:
    """How far the last window on each axis reaches beyond the padding."""
    return [
        (windows(p, i, n) - 1) * stride(p)[i] + extent(p, i) - n - 2 * each_axis(p, p.padding, 0)[i]
        for i, n in enumerate(sizes(p))
    ]


def stacked(np: Any, p: Params, x: Any, padding: float, overhang: float) -> Any:
    """Each window's elements, along a new first axis."""
    counts = [windows(p, axis, size) for axis, size in enumerate(x.shape[2:])]
    amounts = [(n, n) for n in each_axis(p, p.padding, 0)]
    x = np.pad(x, [(0, 0), (0, 0), *amounts], constant_values=padding)
    x = np.pad(x, [(0, 0), (0, 0), *((0, n) for n in stride(p))], constant_values=overhang)
    places = [
        [slice(at, at + counts[axis] * step, step) for at in range(0, extent(p, axis), gap)]
        for axis, (step, gap) in enumerate(
            zip(stride(p), each_axis(p, getattr(p, "dilation", None)), strict=True)
        )
    ]
    return np.stack([x[(..., *place)] for place in itertools.product(*places)])


def avg_pool_numpy(np: Any, p: Params, x: Any) -> Any:
    counted = stacked(np, p, np.ones_like(x), p.count_include_pad is not False, 0).sum(0)
    return stacked(np, p, x, 0, 0).sum(0) / (p.divisor_override or counted)


def max_pool_numpy(np: Any, p: Params, x: Any) -> Any:
    seen = stacked(np, p, x, -np.inf, -np.inf)
    if not getattr(p, "return_indices", None):
        return seen.max(0)
    # An index counts the elements of one channel.
    places = np.arange(np.prod(x.shape[2:])).reshape(1, 1, *x.shape[2:])
    return seen.max(0), np.take_along_axis(stacked(np, p, places, 0, 0), seen.argmax(0)[None], 0)[0]


def max_pool_torch(torch: Any, p: Params, x: Any) -> Any:
    return getattr(torch.nn.functional, f"max_pool{rank(p)}d")(
        x,
        p.kernel_size,
        **given(stride=p.stride, padding=p.padding, dilation=p.dilation),
        **given(ceil_mode=p.ceil_mode, return_indices=getattr(p, "return_indices", None)),
    )


def avg_pool_torch(torch: Any, p: Params, x: Any) -> Any:
    return getattr(torch.nn.functional, f"avg_pool{rank(p)}d")(
        x,
        p.kernel_size,
        **given(stride=p.stride, padding=p.padding, ceil_mode=p.ceil_mode),
        **given(count_include_pad=p.count_include_pad, divisor_override=p.divisor_override),
    )


def pool_tf(tf: Any, p: Params, x: Any) -> Any:
    y = getattr(tf.nn, "max_pool" if hasattr(p, "dilation") else "avg_pool")(
        tf.transpose(x, channels_last(p)),
        each_axis(p, p.kernel_size),
        stride(p),
        "SAME" if p.padding else "VALID",
    )
    return tf.transpose(y, channels_first(p))


def tf_can(p: Params) -> bool:
    """TensorFlow has VALID and SAME. With stride 1 and an odd kernel, SAME is symmetric."""
    centred = each_axis(p, p.kernel_size) == tuple(2 * n + 1 for n in each_axis(p, p.padding, 0))
    uncounted = getattr(p, "count_include_pad", False) is False
    same = centred and set(stride(p)) == {1} and uncounted
    extras = ("ceil_mode", "dilation", "return_indices", "divisor_override")
    return (same or not p.padding) and not any(getattr(p, name, None) for name in extras)


def unfold_tf(tf: Any, p: Params, x: Any) -> Any:
    kernel, stride, rate = ([1, *each_axis(p, n), 1] for n in (p.kernel_size, p.stride, p.dilation))
    return tf.image.extract_patches(tf.transpose(x, [0, 2, 3, 1]), kernel, stride, rate, "VALID")


def paddings(p: Params) -> tuple[Any, ...]:
    # torch allows at most half the kernel.
    most = tuple(size // 2 for size in each_axis(p, p.kernel_size))
    if rank(p) == 2 and min(most):
        return (None, 1, (1, 0))
    return (None, most) if any(most) else (None,)


def least(p: Params, axis: int) -> int:
    # avg_pool3d wants the kernel to fit without the padding.
    whole = extent(p, axis) if rank(p) == 3 and hasattr(p, "count_include_pad") else 1
    return max(one_window(p, axis, p.kernel_size), whole)


def pool(spatial: int, **options: Any) -> Fields:
    window = {
        "kernel_size": or_by_axis((2, 1, 3), 3, 2, 4),
        "stride": or_by_axis((None, 1, 2), 1, 2, 3),
        "padding": paddings,
        "ceil_mode": (None, True),
    }
    traits = {
        "ceil_mode_overhangs": lambda p: max(beyond(p)) > 0,
        # Whether `ceil_mode` would add a window that starts in the padding.
        "ceil_mode_drops_window": lambda p: bool(p.ceil_mode) and min(beyond(p)) < 0,
        "one_window_with_remainder": lambda p: one_window_with_remainder(p, p.kernel_size),
    }
    return image(spatial, least, **window | options) | {"inputs": untied, "traits": traits}


def planar(**options: Any) -> Fields:
    """The pools of most models, with more kinds of window. Their cases have no `spatial`."""
    fields = pool(
        2, kernel_size=(2, 1, 3, (1, 4), (3, 2)), stride=(None, 1, 2, 3, (1, 2)), **options
    )
    del fields["params"]["spatial"]
    return fields


IN_TF = Call(pool_tf, only=tf_can)
MAXIMUM: Fields = {"torch": max_pool_torch, "numpy": max_pool_numpy, "error": "exact"}
AVERAGE: Fields = {"torch": avg_pool_torch, "numpy": avg_pool_numpy, "error": "average"}
PICKED: Fields = {"dilation": (None, 2), "return_indices": (None, True)}
COUNTED: Fields = {"count_include_pad": (None, False), "divisor_override": (None, 3)}

avg_pool1d = Spec(
    "avg_pool1d",
    **pool(1, **COUNTED | {"divisor_override": (None,)}),
    tf=IN_TF,
    **AVERAGE,
    int8=True,
)
avg_pool2d = Spec("avg_pool2d", **planar(**COUNTED), tf=IN_TF, **AVERAGE, int8=True)
avg_pool3d = Spec("avg_pool3d", **pool(3, **COUNTED), tf=IN_TF, **AVERAGE)

max_pool1d = Spec("max_pool1d", **pool(1, **PICKED), tf=IN_TF, **MAXIMUM, int8=True)
max_pool2d = Spec(
    "max_pool2d", **planar(dilation=(None, 2, (1, 2))), tf=IN_TF, **MAXIMUM, int8=True
)
max_pool3d = Spec("max_pool3d", **pool(3, **PICKED), tf=IN_TF, **MAXIMUM)
max_pool2d_with_indices = Spec(
    "max_pool2d_with_indices", **pool(2, dilation=(None, 2), return_indices=(True,)), **MAXIMUM
)

unfold = Spec(
    "unfold",
    **image(
        2,
        one_window,
        kernel_size=(1, 2, (3, 2)),
        dilation=(None, 2),
        padding=(None, 1, (0, 2)),
        stride=(None, 2, (1, 3)),
    ),
    torch=lambda torch, p, x: torch.nn.functional.unfold(
        x, p.kernel_size, **given(dilation=p.dilation, padding=p.padding, stride=p.stride)
    ),
    tf=Call(unfold_tf, only=lambda p: not p.padding, label="extract_patches, in its own layout"),
    error="exact",
)
