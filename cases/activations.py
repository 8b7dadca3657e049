"""Activations."""

from typing import Any

from oracle import Call, Params, Spec, Tensor, given

from .strategies import (
    NUMBERS,
    PROMOTED,
    along,
    changed,
    is_float,
    resized,
    shape,
    tensor,
    with_inputs,
)


def slopes(p: Params) -> dict[str, Tensor | None]:
    return {"weight": Tensor((shape(p)[1] if p.per_channel else 1,), weight=True)}


def halves(p: Params) -> dict[str, Tensor]:
    return {"x": Tensor(resized(p, 2 * shape(p)[p.dim]))}


def glu_tf(tf: Any, p: Params, x: Any) -> Any:
    first, second = tf.split(x, 2, p.dim)
    return first * tf.sigmoid(second)


relu = Spec(
    "relu",
    **tensor(NUMBERS),
    torch=lambda torch, p, x: torch.relu(x),
    tf=lambda tf, p, x: tf.nn.relu(x),
    error="exact",
    int8=True,
)

relu6 = Spec(
    "relu6",
    **tensor(NUMBERS),
    torch=lambda torch, p, x: torch.nn.functional.relu6(x),
    tf=lambda tf, p, x: tf.nn.relu6(x),
    error="exact",
    int8=True,
)

leaky_relu = Spec(
    "leaky_relu",
    **tensor(negative_slope=(None, 0.5, -2.0, 3.0)),
    torch=lambda torch, p, x: torch.nn.functional.leaky_relu(
        x, **given(negative_slope=p.negative_slope)
    ),
    tf=lambda tf, p, x: tf.nn.leaky_relu(x, p.negative_slope or 0.01),
    error="arithmetic",
    int8=True,
)

prelu = Spec(
    "prelu",
    **with_inputs(tensor(ranks=(2, 3, 4), per_channel=(False, True)), slopes),
    torch=lambda torch, p, x, weight: torch.nn.functional.prelu(x, weight),
    tf=Call(
        lambda tf, p, x, weight: (
            tf.nn.relu(x) - tf.reshape(weight, [-1] + [1] * (p.rank - 2)) * tf.nn.relu(-x)
        ),
        label="a composition of simpler ops",
    ),
    error="formula",
)

elu = Spec(
    "elu",
    **tensor(alpha=(None, 0.5, -2.0)),
    torch=lambda torch, p, x: torch.nn.functional.elu(x, **given(alpha=p.alpha)),
    tf=Call(lambda tf, p, x: tf.nn.elu(x), only=lambda p: not p.alpha),
    error="transcendental",
)

selu = Spec(
    "selu",
    **tensor(),
    torch=lambda torch, p, x: torch.selu(x),
    tf=lambda tf, p, x: tf.nn.selu(x),
    error="transcendental",
)

gelu = Spec(
    "gelu",
    **tensor(approximate=(None, "none", "tanh")),
    torch=lambda torch, p, x: torch.nn.functional.gelu(x, **given(approximate=p.approximate)),
    tf=lambda tf, p, x: tf.nn.gelu(x, approximate=p.approximate == "tanh"),
    error="gated",
    int8=True,
)

silu = Spec(
    "silu",
    **tensor(),
    torch=lambda torch, p, x: torch.nn.functional.silu(x),
    tf=lambda tf, p, x: tf.nn.silu(x),
    error="gated",
    int8=True,
)

mish = Spec(
    "mish",
    **tensor(),
    torch=lambda torch, p, x: torch.nn.functional.mish(x),
    tf=Call(lambda tf, p, x: x * tf.tanh(tf.nn.softplus(x)), label="a composition of simpler ops"),
    error="gated",
)

sigmoid = Spec(
    "sigmoid",
    **tensor(PROMOTED),
    torch=lambda torch, p, x: torch.sigmoid(x),
    tf=Call(lambda tf, p, x: tf.sigmoid(x), only=is_float),
    error="transcendental",
    int8=True,
)

logsigmoid = Spec(
    "logsigmoid",
    **tensor(),
    torch=lambda torch, p, x: torch.nn.functional.logsigmoid(x),
    tf=lambda tf, p, x: tf.math.log_sigmoid(x),
    error="transcendental",
)

tanh = Spec(
    "tanh",
    **tensor(PROMOTED),
    torch=lambda torch, p, x: torch.tanh(x),
    tf=Call(lambda tf, p, x: tf.tanh(x), only=is_float),
    error="transcendental",
    int8=True,
)

softplus = Spec(
    "softplus",
    **tensor(beta=(None, 2.0), threshold=(None, 1.25)),
    torch=lambda torch, p, x: torch.nn.functional.softplus(
        x, **given(beta=p.beta, threshold=p.threshold)
    ),
    tf=Call(lambda tf, p, x: tf.nn.softplus(x), only=lambda p: not (p.beta or p.threshold)),
    error="transcendental",
)

hardsigmoid = Spec(
    "hardsigmoid",
    **tensor(),
    torch=lambda torch, p, x: torch.nn.functional.hardsigmoid(x),
    tf=Call(lambda tf, p, x: tf.nn.relu6(x + 3) / 6, label="a composition of simpler ops"),
    error="transcendental",
    int8=True,
)

hardswish = Spec(
    "hardswish",
    **tensor(),
    torch=lambda torch, p, x: torch.nn.functional.hardswish(x),
    tf=Call(lambda tf, p, x: x * tf.nn.relu6(x + 3) / 6, label="a composition of simpler ops"),
    error="gated",
    int8=True,
)

hardtanh = Spec(
    "hardtanh",
    **tensor(NUMBERS, limits=((), (0, 6), (-3, -1), (2, 2))),
    torch=lambda torch, p, x: torch.nn.functional.hardtanh(x, *p.limits),
    tf=lambda tf, p, x: tf.clip_by_value(x, *(p.limits or (-1, 1))),
    error="exact",
    int8=True,
)

glu = Spec(
    "glu",
    **changed(along(least=1), inputs=halves),
    torch=lambda torch, p, x: torch.nn.functional.glu(x, p.dim),
    tf=Call(glu_tf, label="a composition of simpler ops"),
    error="gated",
)
