"""Short chains of ops, which optimisers fuse or rewrite."""

from typing import Any

from oracle import Call, Params, Spec, Tensor, given

from .spatial import can_mirror, image
from .strategies import Fields, magnitudes, tensor, with_inputs


def filters(p: Params) -> dict[str, Tensor | None]:
    return {"weight": Tensor((2, p.channels, p.kernel_size, p.kernel_size), weight=True)}


def statistics(p: Params) -> dict[str, Tensor | None]:
    each = Tensor((2,), weight=True)
    variance = Tensor((2,), weight=True, fill=magnitudes)
    norm = {"mean": each, "var": variance, "scale": each, "shift": each}
    return {**filters(p), **norm, "bias": each if p.bias else None}


def conv_norm_torch(
    torch: Any,
    p: Params,
    x: Any,
    weight: Any,
    mean: Any,
    var: Any,
    scale: Any,
    shift: Any,
    bias: Any = None,
) -> Any:
    y = torch.nn.functional.conv2d(x, weight, bias, padding="same")
    y = torch.nn.functional.batch_norm(y, mean, var, scale, shift, eps=p.eps)
    return getattr(torch.nn.functional, p.activation)(y) if p.activation else y


def conv_norm_tf(
    tf: Any,
    p: Params,
    x: Any,
    weight: Any,
    mean: Any,
    var: Any,
    scale: Any,
    shift: Any,
    bias: Any = None,
) -> Any:
    y = tf.nn.conv2d(tf.transpose(x, [0, 2, 3, 1]), tf.transpose(weight, [2, 3, 1, 0]), 1, "SAME")
    y = tf.nn.bias_add(y, bias) if p.bias else y
    y = tf.nn.batch_normalization(y, mean, var, shift, scale, p.eps)
    return getattr(tf.nn, p.activation)(y) if p.activation else y


def padded(**options: Any) -> Fields:
    pads = ((1, 1, 1, 1), (0, 1, 0, 1), (2, 0, 1, 0))
    window = {"kernel_size": (2, 3), "stride": (1, 2), "padding": (0, 1)}
    return image(2, lambda p, axis: 5, (1, 2), pad=pads, **options, **window)


def pad_tf(tf: Any, p: Params, x: Any) -> Any:
    amounts = [(0, 0), p.pad[2:], p.pad[:2], (0, 0)]
    x = tf.transpose(x, [0, 2, 3, 1])
    return tf.pad(x, amounts, (p.mode or "constant").upper(), p.value or 0)


def clamps_torch(torch: Any, p: Params, x: Any) -> Any:
    x = torch.relu(x) if p.first == "relu" else torch.clamp(x, *p.first)
    return torch.relu(x) if p.second == "relu" else torch.clamp(x, *p.second)


def clamps_tf(tf: Any, p: Params, x: Any) -> Any:
    x = tf.nn.relu(x) if p.first == "relu" else tf.clip_by_value(x, *p.first)
    return tf.nn.relu(x) if p.second == "relu" else tf.clip_by_value(x, *p.second)


def overlap(p: Params) -> bool:
    first, second = ((0, 99) if each == "relu" else each for each in (p.first, p.second))
    return max(first[0], second[0]) <= min(first[1], second[1])


def transposed(p: Params) -> dict[str, Tensor]:
    left = (p.inner, p.rows) if "x" in p.transposed else (p.rows, p.inner)
    right = (p.columns, p.inner) if "other" in p.transposed else (p.inner, p.columns)
    batch = (p.batch,) if p.batched else ()
    return {"x": Tensor((p.batch, *left)), "other": Tensor((*batch, *right), weight=True)}


def transpose_matmul_torch(torch: Any, p: Params, x: Any, other: Any) -> Any:
    x = x.transpose(-1, -2) if "x" in p.transposed else x
    y = x @ (other.transpose(-1, -2) if "other" in p.transposed else other)
    return y.transpose(-1, -2) if "result" in p.transposed else y


def transpose_matmul_tf(tf: Any, p: Params, x: Any, other: Any) -> Any:
    x = tf.linalg.matrix_transpose(x) if "x" in p.transposed else x
    y = x @ (tf.linalg.matrix_transpose(other) if "other" in p.transposed else other)
    return tf.linalg.matrix_transpose(y) if "result" in p.transposed else y


CLAMPS = ("relu", (0, 6), (-3, -1), (-1, 2), (2, 4))
FILLS: Fields = {"mode": (None, "reflect"), "value": lambda p: (None,) if p.mode else (None, 2)}

conv_norm_activation = Spec(
    "conv_norm_activation",
    **with_inputs(
        image(
            2,
            activation=(None, "relu", "relu6", "silu"),
            kernel_size=(1, 3),
            bias=(False, True),
            eps=(1e-3, 0.125),
        ),
        statistics,
    ),
    torch=conv_norm_torch,
    tf=conv_norm_tf,
    error="saturating",
    int8={"weights": ("constant",)},
)

pad_conv = Spec(
    "pad_conv",
    **with_inputs(padded(**FILLS), filters),
    torch=lambda torch, p, x, weight: torch.nn.functional.conv2d(
        torch.nn.functional.pad(x, p.pad, **given(mode=p.mode, value=p.value)),
        weight,
        stride=p.stride,
        padding=p.padding,
    ),
    tf=Call(
        lambda tf, p, x, weight: tf.nn.conv2d(
            pad_tf(tf, p, x),
            tf.transpose(weight, [2, 3, 1, 0]),
            p.stride,
            "SAME" if p.padding else "VALID",
        ),
        only=can_mirror,
    ),
    error="sum_of_products",
    int8={"weights": ("constant",)},
)

pad_pool = Spec(
    "pad_pool",
    **padded(pool=("max_pool2d", "avg_pool2d"), **FILLS),
    torch=lambda torch, p, x: getattr(torch.nn.functional, p.pool)(
        torch.nn.functional.pad(x, p.pad, **given(mode=p.mode, value=p.value)),
        p.kernel_size,
        p.stride,
        p.padding,
    ),
    tf=Call(
        lambda tf, p, x: getattr(tf.nn, p.pool)(
            pad_tf(tf, p, x), p.kernel_size, p.stride, "SAME" if p.padding else "VALID"
        ),
        only=can_mirror,
    ),
    error=lambda p: "exact" if p.pool == "max_pool2d" else "average",
    int8=True,
)

clamp_clamp = Spec(
    "clamp_clamp",
    **tensor(ranks=(2,), first=CLAMPS, second=CLAMPS),
    traits={"ranges_overlap": overlap},
    torch=clamps_torch,
    tf=clamps_tf,
    error="exact",
    int8=True,
)

transpose_matmul = Spec(
    "transpose_matmul",
    params={
        "transposed": ("other", "x", "x and other", "result", "other and result"),
        "batched": (False, True),
        "inner": (1, 2, 5),
        "rows": range(1, 5),
        "columns": range(1, 5),
    },
    inputs=transposed,
    dynamic=("rows",),
    torch=transpose_matmul_torch,
    tf=transpose_matmul_tf,
    error="sum_of_products",
    int8=True,
)

guarded_log = Spec(
    "guarded_log",
    **tensor(otherwise=(0.0, -100.0, float("-inf"))),
    torch=lambda torch, p, x: torch.where(x > 0, torch.log(x), p.otherwise),
    tf=lambda tf, p, x: tf.where(x > 0, tf.math.log(x), tf.constant(p.otherwise, x.dtype)),
    error="relative",
)
