"""More trigonometric, hyperbolic and logarithmic functions, and tests for NaN and infinity."""

from oracle import Call, Spec

from .fills import from_one, non_finite, within_one
from .strategies import PROMOTED, is_float, magnitudes, tensor

tan = Spec(
    "tan",
    **tensor(PROMOTED),
    torch=lambda torch, p, x: torch.tan(x),
    tf=Call(lambda tf, p, x: tf.math.tan(x), only=is_float),
    error="transcendental",
)

asin = Spec(
    "asin",
    **tensor(PROMOTED, fill=within_one),
    torch=lambda torch, p, x: torch.asin(x),
    tf=Call(lambda tf, p, x: tf.math.asin(x), only=is_float),
    error="transcendental",
)

acos = Spec(
    "acos",
    **tensor(PROMOTED, fill=within_one),
    torch=lambda torch, p, x: torch.acos(x),
    tf=Call(lambda tf, p, x: tf.math.acos(x), only=is_float),
    error="transcendental",
)

atan = Spec(
    "atan",
    **tensor(PROMOTED),
    torch=lambda torch, p, x: torch.atan(x),
    tf=Call(lambda tf, p, x: tf.math.atan(x), only=is_float),
    error="transcendental",
)

sinh = Spec(
    "sinh",
    **tensor(PROMOTED),
    torch=lambda torch, p, x: torch.sinh(x),
    tf=Call(lambda tf, p, x: tf.math.sinh(x), only=is_float),
    error="transcendental",
)

cosh = Spec(
    "cosh",
    **tensor(PROMOTED),
    torch=lambda torch, p, x: torch.cosh(x),
    tf=Call(lambda tf, p, x: tf.math.cosh(x), only=is_float),
    error="transcendental",
)

asinh = Spec(
    "asinh",
    **tensor(PROMOTED),
    torch=lambda torch, p, x: torch.asinh(x),
    tf=Call(lambda tf, p, x: tf.math.asinh(x), only=is_float),
    error="transcendental",
)

acosh = Spec(
    "acosh",
    **tensor(PROMOTED, fill=from_one),
    torch=lambda torch, p, x: torch.acosh(x),
    tf=Call(lambda tf, p, x: tf.math.acosh(x), only=is_float),
    error="transcendental",
)

atanh = Spec(
    "atanh",
    **tensor(PROMOTED, fill=within_one),
    torch=lambda torch, p, x: torch.atanh(x),
    tf=Call(lambda tf, p, x: tf.math.atanh(x), only=is_float),
    error="transcendental",
)

log2 = Spec(
    "log2",
    **tensor(PROMOTED, fill=magnitudes),
    torch=lambda torch, p, x: torch.log2(x),
    error="relative",
)

log10 = Spec(
    "log10",
    **tensor(PROMOTED, fill=magnitudes),
    torch=lambda torch, p, x: torch.log10(x),
    error="relative",
)

isnan = Spec(
    "isnan",
    **tensor(PROMOTED, fill=non_finite),
    torch=lambda torch, p, x: torch.isnan(x),
    tf=Call(lambda tf, p, x: tf.math.is_nan(x), only=is_float),
    error="exact",
)

isinf = Spec(
    "isinf",
    **tensor(PROMOTED, fill=non_finite),
    torch=lambda torch, p, x: torch.isinf(x),
    tf=Call(lambda tf, p, x: tf.math.is_inf(x), only=is_float),
    error="exact",
)
