"""Normalisations."""

from typing import Any

from oracle import Call, Params, Spec, Tensor, given

from .fills import MASKED, with_mask
from .strategies import Fields, along, magnitudes, shape, tensor, with_inputs


def standardised(np: Any, p: Params, x: Any, axes: tuple[int, ...]) -> Any:
    """The moments carry `p.jitter` relative to the raw values, as when one pass computes both."""
    count = np.prod([x.shape[axis] for axis in axes])
    mean, square = (x.sum(axes, keepdims=True) / count, (x * x).sum(axes, keepdims=True) / count)
    variance = ((x - mean) ** 2).sum(axes, keepdims=True) / count + p.jitter[1] * square
    centred = x - mean - p.jitter[0] * np.sqrt(square)
    return centred / np.sqrt(np.maximum(variance, 0) + (p.eps or 1e-5))


def scaled(y: Any, weight: Any, bias: Any, trailing: int = 0) -> Any:
    """With a `trailing` count of axes, the weight and the bias are for the axis before those."""
    new = (..., *[None] * trailing)
    return y * (1 if weight is None else weight[new]) + (0 if bias is None else bias[new])


def affine(p: Params, shaped: tuple[int, ...]) -> dict[str, Tensor | None]:
    wanted = {"weight": p.weight, "bias": getattr(p, "bias", False)}
    return {name: Tensor(shaped, weight=True) for name in wanted if wanted[name]}


def channels_first(ranks: Any, **options: Any) -> Fields:
    """An input of (batch, channels, ...), with a weight and a bias for each channel."""

    def inputs(p: Params) -> dict[str, Tensor | None]:
        channels = p.channels * getattr(p, "num_groups", 1)
        x = Tensor((p.batch, channels, *(2, p.height, p.width)[5 - p.rank :]))
        running = {
            "mean": Tensor((channels,), weight=True),
            "var": Tensor((channels,), weight=True, fill=magnitudes),
        }
        return {"x": x, **affine(p, (channels,)), **(running if has_running(p) else {})}

    sizes = {"channels": range(1, 4), "height": range(1, 4), "width": range(2, 10)}
    params = {**AFFINE, **options, "rank": ranks, **sizes}
    return {"params": params, "inputs": inputs, "dynamic": ("width",)}


def has_running(p: Params) -> bool:
    return getattr(p, "statistics", "") == "running"


def by_channel_numpy(np: Any, p: Params, axes: tuple[int, ...], x: Any, **others: Any) -> Any:
    if has_running(p):
        deviation = np.sqrt(others["var"] + (p.eps or 1e-5))
        y = scaled(scaled(x, None, -others["mean"], p.rank - 2), 1 / deviation, None, p.rank - 2)
    else:
        y = standardised(np, p, x, axes)
    return scaled(y, others.get("weight"), others.get("bias"), p.rank - 2)


def batch_norm_tf(
    tf: Any, p: Params, x: Any, mean: Any, var: Any, weight: Any = None, bias: Any = None
) -> Any:
    x = tf.transpose(x, [0, *range(2, p.rank), 1])
    y = tf.nn.batch_normalization(x, mean, var, bias, weight, p.eps or 1e-5)
    return tf.transpose(y, [0, p.rank - 1, *range(1, p.rank - 1)])


def group_norm_numpy(np: Any, p: Params, x: Any, weight: Any = None, bias: Any = None) -> Any:
    groups = x.reshape(len(x), p.num_groups, int(np.prod(x.shape[1:])) // p.num_groups)
    return scaled(standardised(np, p, groups, (2,)).reshape(x.shape), weight, bias, p.rank - 2)


def moments_tf(tf: Any, p: Params, x: Any, weight: Any = None, bias: Any = None) -> Any:
    mean, variance = tf.nn.moments(x, list(range(-p.axes, 0)), keepdims=True)
    return tf.nn.batch_normalization(x, mean, variance, bias, weight, p.eps or 1e-5)


def last_axes(**options: Any) -> Fields:
    """Normalised over the last `axes`, whose sizes are arguments and so cannot be symbolic."""
    fields = tensor(ranks=(2, 3, 4), axes=lambda p: (1, 2)[: p.rank - 1], **options)
    return with_inputs(fields, lambda p: affine(p, shape(p)[-p.axes :])) | {"dynamic": ()}


def least_norms(p: Params) -> tuple[float | None, ...]:
    """The default of 1e-12 is zero in float16, where a zero vector would give 0 / 0."""
    return (0.125,) if p.precision == "float16" else (None, 0.125)


def directions(p: Params) -> dict[str, Tensor]:
    """A direction of length 0 has no defined result."""
    sizes = (p.batch, 2, p.width)
    x = Tensor(sizes, fill=lambda draw: draw.values + (draw.values == 0))
    gain = Tensor([size if axis == p.dim else 1 for axis, size in enumerate(sizes)], weight=True)
    return {"x": x, "gain": gain}


AFFINE: Fields = {"weight": (False, True), "bias": (False, True), "eps": (None, 0.125)}

batch_norm = Spec(
    "batch_norm",
    **channels_first(
        lambda p: (2, 3, 4, 5) if has_running(p) else (3, 4, 5), statistics=("running", "batch")
    ),
    torch=lambda torch, p, x, mean=None, var=None, weight=None, bias=None: (
        torch.nn.functional.batch_norm(
            x, mean, var, weight, bias, training=not has_running(p), **given(eps=p.eps)
        )
    ),
    tf=Call(batch_norm_tf, only=has_running),
    numpy=lambda np, p, **inputs: by_channel_numpy(np, p, (0, *range(2, p.rank)), **inputs),
    error=lambda p: "formula" if has_running(p) else "normalization",
)

instance_norm = Spec(
    "instance_norm",
    # torch raises on an empty batch with running statistics.
    **channels_first((3, 4, 5), statistics=("input", "running"), batch=(1, 2, 3)),
    torch=lambda torch, p, x, mean=None, var=None, weight=None, bias=None: (
        torch.nn.functional.instance_norm(
            x, mean, var, weight, bias, use_input_stats=not has_running(p), **given(eps=p.eps)
        )
    ),
    numpy=lambda np, p, **inputs: by_channel_numpy(np, p, tuple(range(2, p.rank)), **inputs),
    error=lambda p: "formula" if has_running(p) else "normalization",
)

group_norm = Spec(
    "group_norm",
    **channels_first((3, 4, 5), num_groups=(1, 2, 3)),
    torch=lambda torch, p, x, weight=None, bias=None: torch.nn.functional.group_norm(
        x, p.num_groups, weight, bias, **given(eps=p.eps)
    ),
    numpy=group_norm_numpy,
    error="normalization",
)

layer_norm = Spec(
    "layer_norm",
    **last_axes(**AFFINE),
    torch=lambda torch, p, x, weight=None, bias=None: torch.nn.functional.layer_norm(
        x, shape(p)[-p.axes :], weight, bias, **given(eps=p.eps)
    ),
    tf=Call(moments_tf, label="moments and batch_normalization"),
    numpy=lambda np, p, x, weight=None, bias=None: scaled(
        standardised(np, p, x, tuple(range(-p.axes, 0))), weight, bias
    ),
    error="normalization",
)

rms_norm = Spec(
    "rms_norm",
    # An omitted `eps` is that of the dtype, so float64 would compute another function.
    **last_axes(weight=(False, True), eps=(1e-5, 0.125)),
    torch=lambda torch, p, x, weight=None: torch.nn.functional.rms_norm(
        x, shape(p)[-p.axes :], weight, p.eps
    ),
    error="norm",
)

normalize = Spec(
    "normalize",
    **along(least=1, p=(None, 1.0, 3.0, float("inf")), eps=least_norms),
    torch=lambda torch, p, x: torch.nn.functional.normalize(
        x, dim=p.dim, **given(p=p.p, eps=p.eps)
    ),
    tf=Call(
        lambda tf, p, x: tf.math.l2_normalize(x, p.dim, (p.eps or 1e-12) ** 2),
        only=lambda p: p.p is None,
    ),
    error="norm",
)

softmax = Spec(
    "softmax",
    **with_mask(along(least=1, masked=MASKED)),
    torch=lambda torch, p, x: torch.softmax(x, p.dim),
    tf=lambda tf, p, x: tf.nn.softmax(x, p.dim),
    error="stable",
    int8=True,
)

log_softmax = Spec(
    "log_softmax",
    **with_mask(along(least=1, masked=MASKED)),
    torch=lambda torch, p, x: torch.log_softmax(x, p.dim),
    tf=lambda tf, p, x: tf.nn.log_softmax(x, p.dim),
    error="saturating",
    int8=True,
)

weight_norm = Spec(
    "weight_norm",
    params={"batch": (1, 2, 3), "dim": (0, 1, 2), "width": range(1, 6)},
    inputs=directions,
    torch=Call(
        lambda torch, p, x, gain: torch.ops.aten._weight_norm(x, gain, p.dim),
        label="the op that `torch.nn.utils.parametrizations.weight_norm` calls",
    ),
    error="norm",
)
