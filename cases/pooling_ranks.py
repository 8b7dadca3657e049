"""Pools in one and three dimensions, adaptive pools, and `unfold`."""

from typing import Any

from oracle import Call, Params, Spec, Tensor, given

from .spatial import (
    channels_first,
    channels_last,
    each_axis,
    extent,
    image,
    one_window,
    or_by_axis,
    sizes,
)
from .strategies import Fields, distinct


def paddings(p: Params) -> tuple[Any, ...]:
    # torch allows at most half the kernel.
    most = tuple(size // 2 for size in each_axis(p, p.kernel_size))
    return (None, most) if any(most) else (None,)


def least(p: Params, axis: int) -> int:
    # avg_pool3d wants the kernel to fit without the padding.
    whole = extent(p, axis) if p.spatial == 3 and hasattr(p, "count_include_pad") else 1
    return max(one_window(p, axis, p.kernel_size), whole)


def untied(p: Params) -> dict[str, Tensor]:
    """Which of two equal values gives the index is unspecified."""
    fill = distinct if getattr(p, "return_indices", None) else None
    return {"x": Tensor((p.batch, p.channels, *sizes(p)), fill=fill)}


def pool(spatial: int, **options: Any) -> Fields:
    window = {
        "kernel_size": or_by_axis((2, 1, 3), 3, 2, 4),
        "stride": or_by_axis((None, 1, 2), 1, 2, 3),
        "padding": paddings,
        "ceil_mode": (None, True),
    }
    return image(spatial, least, **window, **options) | {"inputs": untied}


def max_pool_torch(torch: Any, p: Params, x: Any) -> Any:
    return getattr(torch.nn.functional, f"max_pool{p.spatial}d")(
        x,
        p.kernel_size,
        **given(stride=p.stride, padding=p.padding, dilation=p.dilation),
        **given(ceil_mode=p.ceil_mode, return_indices=p.return_indices),
    )


def avg_pool_torch(torch: Any, p: Params, x: Any) -> Any:
    return getattr(torch.nn.functional, f"avg_pool{p.spatial}d")(
        x,
        p.kernel_size,
        **given(stride=p.stride, padding=p.padding, ceil_mode=p.ceil_mode),
        **given(count_include_pad=p.count_include_pad, divisor_override=p.divisor_override),
    )


def pool_tf(tf: Any, p: Params, x: Any) -> Any:
    y = getattr(tf.nn, "max_pool" if hasattr(p, "dilation") else "avg_pool")(
        tf.transpose(x, channels_last(p)),
        each_axis(p, p.kernel_size),
        each_axis(p, p.stride, p.kernel_size),
        "VALID",
    )
    return tf.transpose(y, channels_first(p))


def tf_can(p: Params) -> bool:
    extras = ("padding", "ceil_mode", "dilation", "return_indices", "divisor_override")
    return not any(getattr(p, name, None) for name in extras)


def unfold_tf(tf: Any, p: Params, x: Any) -> Any:
    kernel, stride, rate = ([1, *each_axis(p, n), 1] for n in (p.kernel_size, p.stride, p.dilation))
    return tf.image.extract_patches(tf.transpose(x, [0, 2, 3, 1]), kernel, stride, rate, "VALID")


def divides(p: Params) -> bool:
    """Whether all windows of an adaptive pool are alike."""
    pairs = zip(sizes(p), each_axis(p, p.output_size), strict=True)
    return all(size % count == 0 for size, count in pairs)


def adaptive(**options: Any) -> Fields:
    fields = image(2, output_size=(1, 2, 3, (1, 4), (5, 2)), **options)
    return fields | {"inputs": untied, "traits": {"divides": divides}}


MAXIMUM: Fields = {"torch": max_pool_torch, "tf": Call(pool_tf, only=tf_can), "error": "exact"}
AVERAGE: Fields = {"torch": avg_pool_torch, "tf": Call(pool_tf, only=tf_can), "error": "average"}
PICKED: Fields = {"dilation": (None, 2), "return_indices": (None, True)}

max_pool1d = Spec("max_pool1d", **pool(1, **PICKED), **MAXIMUM)
max_pool3d = Spec("max_pool3d", **pool(3, **PICKED), **MAXIMUM)
max_pool2d_with_indices = Spec(
    "max_pool2d_with_indices",
    **pool(2, dilation=(None, 2), return_indices=(True,)),
    torch=max_pool_torch,
    error="exact",
)
avg_pool1d = Spec(
    "avg_pool1d", **pool(1, count_include_pad=(None, False), divisor_override=(None,)), **AVERAGE
)
avg_pool3d = Spec(
    "avg_pool3d", **pool(3, count_include_pad=(None, False), divisor_override=(None, 3)), **AVERAGE
)

adaptive_avg_pool2d = Spec(
    "adaptive_avg_pool2d",
    **adaptive(),
    torch=lambda torch, p, x: torch.nn.functional.adaptive_avg_pool2d(x, p.output_size),
    error="average",
)

adaptive_max_pool2d = Spec(
    "adaptive_max_pool2d",
    **adaptive(return_indices=(None, True)),
    torch=lambda torch, p, x: torch.nn.functional.adaptive_max_pool2d(
        x, p.output_size, **given(return_indices=p.return_indices)
    ),
    error="exact",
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
