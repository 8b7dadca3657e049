"""Convolutions."""

from typing import Any

from oracle import Call, Params, Spec, Tensor, given

from .spatial import has_one_window_and_more
from .windows import pair, same_padding, taps


def extent(p: Params, axis: int) -> int:
    return (pair(p.kernel_size)[axis] - 1) * pair(p.dilation)[axis] + 1


def pads(p: Params, sizes: Any) -> list[tuple[int, int]]:
    """(before, after) for height and for width."""
    if p.padding == "same":
        return [same_padding(sizes[i], extent(p, i), pair(p.stride)[i]) for i in (0, 1)]
    if isinstance(p.padding, tuple) and len(p.padding) == 4:
        return [p.padding[2:], p.padding[:2]]
    return [(each, each) for each in pair(0 if p.padding == "valid" else p.padding, 0)]


def sizes(p: Params, axis: int) -> range:
    least = 1 if p.padding == "same" else max(extent(p, axis) - sum(pads(p, None)[axis]), 1)
    # torch.export specialises a size that gives one window, just as it does a size of 1.
    least += pair(p.stride)[axis] if p.dynamic == "sizes" else 0
    return range(least, least + 8)


def needs_pad(p: Params) -> bool:
    """torch's conv2d pads neither asymmetrically, nor SAME with a stride."""
    uneven = isinstance(p.padding, tuple) and len(p.padding) == 4
    return uneven or (p.padding == "same" and pair(p.stride) != (1, 1))


def uneven_axes(p: Params) -> str:
    """Where SAME with a stride has an odd pixel of padding, whose side depends on the size."""
    axes = zip(("height", "width"), pads(p, (p.height, p.width)), pair(p.stride), strict=True)
    uneven = [name for name, (before, after), stride in axes if before != after and stride > 1]
    return " and ".join(uneven if p.padding == "same" else ()) or "neither"


def one_window_with_remainder(p: Params) -> bool:
    sizes = (p.height, p.width)
    return any(
        has_one_window_and_more(sizes[i] + sum(pads(p, sizes)[i]), extent(p, i), pair(p.stride)[i])
        for i in (0, 1)
    )


def conv2d_torch(torch: Any, p: Params, x: Any, weight: Any, bias: Any = None) -> Any:
    if needs_pad(p):
        x = torch.nn.functional.pad(x, sum(pads(p, (p.height, p.width))[::-1], ()))
    return torch.nn.functional.conv2d(
        x,
        weight,
        bias,
        **given(stride=p.stride, padding=None if needs_pad(p) else p.padding),
        **given(dilation=p.dilation, groups=p.groups),
    )


def tf_padding(p: Params) -> Any:
    if p.padding in (None, "valid", "same"):
        return (p.padding or "valid").upper()
    return [[0, 0], *map(list, pads(p, None)), [0, 0]]


def conv2d_tf(tf: Any, p: Params, x: Any, weight: Any, bias: Any = None) -> Any:
    x, weight = tf.transpose(x, [0, 2, 3, 1]), tf.transpose(weight, [2, 3, 1, 0])
    if is_depthwise(p):
        weight = tf.reshape(weight, [*pair(p.kernel_size), p.groups, p.filters])
        y = tf.nn.depthwise_conv2d(
            x, weight, [1, *pair(p.stride), 1], tf_padding(p), dilations=pair(p.dilation)
        )
    else:
        y = tf.nn.conv2d(x, weight, pair(p.stride), tf_padding(p), dilations=pair(p.dilation))
    if p.bias:
        y = tf.nn.bias_add(y, bias)
    return tf.transpose(y, [0, 3, 1, 2])


def is_depthwise(p: Params) -> bool:
    return (p.groups or 1) > 1 and p.channels == 1


def tf_can(p: Params) -> bool:
    # depthwise_conv2d documents one stride for both axes, and no stride with a dilation.
    stride, dilation = pair(p.stride), pair(p.dilation)
    return not is_depthwise(p) or (stride[0] == stride[1] and (1, 1) in (stride, dilation))


def conv2d_numpy(np: Any, p: Params, x: Any, weight: Any, bias: Any = None) -> Any:
    groups, stride = p.groups or 1, pair(p.stride)
    padded = np.pad(x, [(0, 0), (0, 0), *pads(p, x.shape[2:])])
    count = [(padded.shape[2 + i] - extent(p, i)) // stride[i] + 1 for i in (0, 1)]
    padded = padded.reshape(len(x), groups, p.channels, *padded.shape[2:])
    weight = weight.reshape(groups, p.filters, *weight.shape[1:])
    y: Any = sum(
        np.einsum("ngchw,gfc->ngfhw", seen, weight[..., row, column])
        for row, column, seen in taps(padded, pair(p.kernel_size), stride, pair(p.dilation), count)
    )
    y = y.reshape(len(x), groups * p.filters, *count)
    return y if bias is None else y + bias[:, None, None]


conv2d = Spec(
    "conv2d",
    params={
        "kernel_size": (1, 2, 3, (1, 4), (3, 2)),
        "stride": (None, 2, 3, 4, (1, 2), (2, 1)),
        # Four numbers are (left, right, top, bottom), as in torch's `pad`.
        "padding": (None, "valid", "same", 1, (2, 0), (0, 1, 2, 1)),
        "dilation": (None, 2, (1, 3)),
        "groups": (None, 2, 3),
        "bias": (False, True),
        # Input and output channels in each group. One input channel is depthwise.
        "channels": (1, 2, 16),
        "filters": (1, 3),
        "height": lambda p: sizes(p, 0),
        "width": lambda p: sizes(p, 1),
    },
    inputs=lambda p: {
        "x": Tensor((p.batch, (p.groups or 1) * p.channels, p.height, p.width)),
        "weight": Tensor(
            ((p.groups or 1) * p.filters, p.channels, *pair(p.kernel_size)), weight=True
        ),
        "bias": Tensor(((p.groups or 1) * p.filters,), weight=True) if p.bias else None,
    },
    dynamic=("height", "width"),
    traits={
        "depthwise": is_depthwise,
        "uneven_same_padding": uneven_axes,
        "one_window_with_remainder": one_window_with_remainder,
    },
    # Strided SAME is padded for one size, so in torch that size cannot be symbolic.
    torch=Call(
        conv2d_torch,
        only=lambda p: not (p.padding == "same" and needs_pad(p) and p.dynamic == "sizes"),
    ),
    tf=Call(conv2d_tf, only=tf_can),
    numpy=conv2d_numpy,
    error="sum_of_products",
    int8={"weights": ("constant",), "filters": (1, 3, 32)},
)
