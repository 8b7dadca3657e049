"""Elementwise functions of one tensor."""

import math
from typing import Any

from oracle import Call, Params, Spec, Tensor, given

from .strategies import EVERY, NUMBERS, PROMOTED, changed, is_float, magnitudes, shape, tensor


def above_minus_one(draw: Any) -> Any:
    values = draw.values
    return values.clip(0) + values.clip(-1, 0) / 2 if values.dtype.kind == "f" else values.clip(0)


def in_range(p: Params) -> dict[str, Tensor]:
    """A float beyond an integer's range has no defined conversion."""
    low, high = {"uint8": (0, 255), "int8": (-128, 127)}.get(p.to, (-60000, 60000))
    clips = p.dtype == "float" and "int" in p.to
    fill = (lambda draw: draw.values.clip(low, high)) if clips else None
    return {"x": Tensor(shape(p), p.dtype, fill=fill)}


TARGETS = ("float32", "int64", "int32", "bool", "float16", "uint8", "int8")


abs_ = Spec(
    "abs",
    **tensor(NUMBERS),
    torch=lambda torch, p, x: torch.abs(x),
    tf=lambda tf, p, x: tf.math.abs(x),
    error="exact",
)

neg = Spec(
    "neg",
    **tensor(NUMBERS),
    torch=lambda torch, p, x: torch.neg(x),
    tf=lambda tf, p, x: tf.math.negative(x),
    error="exact",
)

sign = Spec(
    "sign",
    **tensor(NUMBERS),
    torch=lambda torch, p, x: torch.sign(x),
    tf=lambda tf, p, x: tf.math.sign(x),
    error="exact",
)

reciprocal = Spec(
    "reciprocal",
    **tensor(PROMOTED),
    torch=lambda torch, p, x: torch.reciprocal(x),
    tf=Call(lambda tf, p, x: tf.math.reciprocal(x), only=is_float),
    error="arithmetic",
)

sqrt = Spec(
    "sqrt",
    **tensor(PROMOTED, fill=magnitudes),
    torch=lambda torch, p, x: torch.sqrt(x),
    tf=Call(lambda tf, p, x: tf.math.sqrt(x), only=is_float),
    error="relative",
)

rsqrt = Spec(
    "rsqrt",
    **tensor(PROMOTED, fill=magnitudes),
    torch=lambda torch, p, x: torch.rsqrt(x),
    tf=Call(lambda tf, p, x: tf.math.rsqrt(x), only=is_float),
    error="relative",
)

exp = Spec(
    "exp",
    **tensor(PROMOTED),
    torch=lambda torch, p, x: torch.exp(x),
    tf=Call(lambda tf, p, x: tf.math.exp(x), only=is_float),
    error="relative",
)

expm1 = Spec(
    "expm1",
    **tensor(PROMOTED),
    torch=lambda torch, p, x: torch.expm1(x),
    tf=Call(lambda tf, p, x: tf.math.expm1(x), only=is_float),
    error="relative",
)

log = Spec(
    "log",
    **tensor(PROMOTED, fill=magnitudes),
    torch=lambda torch, p, x: torch.log(x),
    tf=Call(lambda tf, p, x: tf.math.log(x), only=is_float),
    error="relative",
)

log1p = Spec(
    "log1p",
    **tensor(PROMOTED, fill=above_minus_one),
    torch=lambda torch, p, x: torch.log1p(x),
    tf=Call(lambda tf, p, x: tf.math.log1p(x), only=is_float),
    error="relative",
)

erf = Spec(
    "erf",
    **tensor(PROMOTED),
    torch=lambda torch, p, x: torch.erf(x),
    tf=Call(lambda tf, p, x: tf.math.erf(x), only=is_float),
    numpy=lambda np, p, x: np.vectorize(math.erf, [float])(x),
    error="transcendental",
)

sin = Spec(
    "sin",
    **tensor(PROMOTED),
    torch=lambda torch, p, x: torch.sin(x),
    tf=Call(lambda tf, p, x: tf.math.sin(x), only=is_float),
    error="transcendental",
)

cos = Spec(
    "cos",
    **tensor(PROMOTED),
    torch=lambda torch, p, x: torch.cos(x),
    tf=Call(lambda tf, p, x: tf.math.cos(x), only=is_float),
    error="transcendental",
)

floor = Spec(
    "floor",
    **tensor(PROMOTED),
    torch=lambda torch, p, x: torch.floor(x),
    tf=Call(lambda tf, p, x: tf.math.floor(x), only=is_float),
    error="exact",
)

ceil = Spec(
    "ceil",
    **tensor(PROMOTED),
    torch=lambda torch, p, x: torch.ceil(x),
    tf=Call(lambda tf, p, x: tf.math.ceil(x), only=is_float),
    error="exact",
)

trunc = Spec(
    "trunc",
    **tensor(PROMOTED),
    torch=lambda torch, p, x: torch.trunc(x),
    error="exact",
)

round_ = Spec(
    "round",
    **tensor(PROMOTED, decimals=lambda p: (None, 1, -1) if is_float(p) else (None,)),
    torch=lambda torch, p, x: torch.round(x, **given(decimals=p.decimals)),
    tf=Call(lambda tf, p, x: tf.round(x), only=lambda p: not p.decimals),
    error=lambda p: "quotient" if p.decimals else "exact",
)

cast = Spec(
    "cast",
    **changed(tensor((*EVERY, "uint8"), to=TARGETS), inputs=in_range),
    torch=lambda torch, p, x: x.to(getattr(torch, p.to)),
    tf=lambda tf, p, x: tf.cast(x, p.to),
    error="exact",
)
