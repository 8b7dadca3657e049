"""Convolutions in one and three dimensions, and transposed ones."""

from typing import Any

from oracle import Call, Params, Spec, Tensor, given

from .spatial import (
    channels_first,
    channels_last,
    each_axis,
    extent,
    image,
    one_window,
    one_window_with_remainder,
    or_by_axis,
    sizes,
)
from .strategies import Fields


def convolution(spatial: int, least: Any, transposed: bool = False, **own: Any) -> Fields:
    def inputs(p: Params) -> dict[str, Tensor | None]:
        groups = p.groups or 1
        ends = (p.channels, p.filters) if transposed else (p.filters, p.channels)
        return {
            "x": Tensor((p.batch, groups * p.channels, *sizes(p))),
            "weight": Tensor(
                (groups * ends[0], ends[1], *each_axis(p, p.kernel_size)), weight=True
            ),
            "bias": Tensor((groups * p.filters,), weight=True) if p.bias else None,
        }

    options = {
        "kernel_size": or_by_axis((1, 2, 3), 2, 1, 4),
        "stride": or_by_axis((None, 2, 4), 1, 2, 3),
        "dilation": (None, 2),
        "groups": (None, 2),
        "bias": (False, True),
        "filters": (1, 3),
    }
    return image(spatial, least, (1, 2, 8), **options, **own) | {"inputs": inputs}


def paddings(p: Params) -> tuple[Any, ...]:
    # torch refuses SAME with a stride.
    return (None, "valid", 1, (0, 1, 2)[-p.spatial :], *(() if p.stride else ("same",)))


def conv_torch(torch: Any, p: Params, x: Any, weight: Any, bias: Any = None) -> Any:
    return getattr(torch.nn.functional, f"conv{p.spatial}d")(
        x,
        weight,
        bias,
        **given(stride=p.stride, padding=p.padding, dilation=p.dilation, groups=p.groups),
    )


def conv_tf(tf: Any, p: Params, x: Any, weight: Any, bias: Any = None) -> Any:
    y = tf.nn.convolution(
        tf.transpose(x, channels_last(p)),
        tf.transpose(weight, [*range(2, p.spatial + 2), 1, 0]),
        each_axis(p, p.stride),
        (p.padding or "valid").upper(),
        dilations=each_axis(p, p.dilation),
    )
    return tf.transpose(tf.nn.bias_add(y, bias) if p.bias else y, channels_first(p))


def conv_tf_can(p: Params) -> bool:
    # On the CPU, three dimensions have no groups and no dilation.
    plain = not (p.groups or p.dilation)
    named = p.padding in (None, "valid", "same")
    return named and not (p.stride and p.dilation) and (p.spatial == 1 or plain)


def output_paddings(p: Params) -> tuple[Any, ...]:
    """torch wants less than the stride."""
    most = tuple(stride - 1 for stride in each_axis(p, p.stride))
    return (None, most, tuple(n // 2 + n % 2 for n in most))[: 1 + min(max(most), 2)]


def grown(p: Params, axis: int, size: Any) -> Any:
    """The size of a transposed convolution's output."""
    extra = each_axis(p, p.output_padding, 0)[axis] - 2 * each_axis(p, p.padding, 0)[axis]
    return (size - 1) * each_axis(p, p.stride)[axis] + extent(p, axis) + extra


def one_pixel(p: Params, axis: int) -> int:
    # torch.export specialises a size that gives one pixel.
    return next(n for n in range(1, 9) if grown(p, axis, n) > (p.dynamic == "sizes"))


def transposed(spatial: int) -> Fields:
    padding = or_by_axis((None, 1), 0, 2)
    fields = convolution(spatial, one_pixel, True, padding=padding, output_padding=output_paddings)
    return fields | {"traits": {"output_padding_exceeds_padding": exceeds}}


def exceeds(p: Params) -> bool:
    pairs = zip(each_axis(p, p.output_padding, 0), each_axis(p, p.padding, 0), strict=True)
    return any(added > cropped for added, cropped in pairs)


def transposed_torch(torch: Any, p: Params, x: Any, weight: Any, bias: Any = None) -> Any:
    return getattr(torch.nn.functional, f"conv_transpose{p.spatial}d")(
        x,
        weight,
        bias,
        **given(stride=p.stride, padding=p.padding, output_padding=p.output_padding),
        **given(groups=p.groups, dilation=p.dilation),
    )


def transposed_tf(tf: Any, p: Params, x: Any, weight: Any, bias: Any = None) -> Any:
    y = getattr(tf.nn, f"conv{p.spatial}d_transpose")(
        tf.transpose(x, channels_last(p)),
        tf.transpose(weight, [*range(2, p.spatial + 2), 1, 0]),
        [tf.shape(x)[0], *[grown(p, i, n) for i, n in enumerate(sizes(p))], p.filters],
        each_axis(p, p.stride),
        "VALID",
    )
    return tf.transpose(tf.nn.bias_add(y, bias) if p.bias else y, channels_first(p))


FORWARD: Fields = {
    "torch": conv_torch,
    "tf": Call(conv_tf, only=conv_tf_can),
    "traits": {"one_window_with_remainder": one_window_with_remainder},
}
BACKWARD: Fields = {
    "torch": transposed_torch,
    "tf": Call(
        transposed_tf,
        only=lambda p: not (p.padding or p.groups or p.dilation or p.dynamic == "sizes"),
    ),
}

conv1d = Spec(
    "conv1d",
    **convolution(1, one_window, padding=paddings),
    **FORWARD,
    error="sum_of_products",
    int8={"weights": ("constant",)},
)
conv3d = Spec(
    "conv3d", **convolution(3, one_window, padding=paddings), **FORWARD, error="sum_of_products"
)
conv_transpose1d = Spec("conv_transpose1d", **transposed(1), **BACKWARD, error="sum_of_products")
conv_transpose2d = Spec(
    "conv_transpose2d",
    **transposed(2),
    **BACKWARD,
    error="sum_of_products",
    int8={"weights": ("constant",)},
)
