"""Elementwise arithmetic on two operands."""

from typing import Any

from oracle import Call, Params, Spec, given

from .strategies import (
    EVERY,
    IDENTITIES,
    PROMOTED,
    holds_its_factor,
    indices,
    is_float,
    is_integer,
    is_number,
    is_plain,
    operands,
)


def nonzero(draw: Any) -> Any:
    # Integer division by 0 raises, and the minimum over -1 is undefined.
    return draw.values + 2 * (draw.values == 0) - (draw.values == -1)


def exponents(p: Params) -> Any:
    # An integer has no negative powers, and a large one would overflow.
    return indices(0, 4) if is_integer(p) else lambda draw: draw.values.clip(-8, 8)


def powers(p: Params) -> bool:
    return not (is_integer(p) and (p.scalar or 0) < 0)


def div_tf(tf: Any, p: Params, x: Any, other: Any = None) -> Any:
    divisor = other if p.scalar is None else p.scalar
    if p.rounding_mode == "trunc":
        return tf.truncatediv(x, divisor)
    return tf.math.floordiv(x, divisor) if p.rounding_mode else tf.math.truediv(x, divisor)


SCALED = operands(scalars=(2, -3, 0.5, *IDENTITIES), alpha=(None, 2, -1))
DIVIDED = operands(fill=lambda p: nonzero)


add = Spec(
    "add",
    **SCALED,
    torch=lambda torch, p, x, other=None: torch.add(
        x, other if p.scalar is None else p.scalar, **given(alpha=p.alpha)
    ),
    tf=Call(
        lambda tf, p, x, other=None: tf.math.add(x, other if p.scalar is None else p.scalar),
        only=lambda p: is_plain(p) and not p.alpha,
    ),
    error=lambda p: "formula" if p.alpha else "arithmetic",
    int8=True,
)

sub = Spec(
    "sub",
    **SCALED,
    torch=lambda torch, p, x, other=None: torch.sub(
        x, other if p.scalar is None else p.scalar, **given(alpha=p.alpha)
    ),
    tf=Call(
        lambda tf, p, x, other=None: tf.math.subtract(x, other if p.scalar is None else p.scalar),
        only=lambda p: is_plain(p) and not p.alpha,
    ),
    error=lambda p: "formula" if p.alpha else "arithmetic",
    int8=True,
)

mul = Spec(
    "mul",
    **operands(EVERY, scalars=(2, -1, 0.5, *IDENTITIES)),
    torch=Call(
        lambda torch, p, x, other=None: torch.mul(x, other if p.scalar is None else p.scalar),
        only=holds_its_factor,
    ),
    tf=Call(
        lambda tf, p, x, other=None: tf.math.multiply(x, other if p.scalar is None else p.scalar),
        only=lambda p: is_plain(p) and is_number(p) and holds_its_factor(p),
    ),
    error="arithmetic",
    int8=True,
)

div = Spec(
    "div",
    **operands(
        scalars=(2, -3, 0.5, *IDENTITIES[1:]),
        rounding_mode=(None, "floor", "trunc"),
        fill=lambda p: nonzero if p.rounding_mode and is_integer(p) else None,
    ),
    torch=Call(
        lambda torch, p, x, other=None: torch.div(
            x, other if p.scalar is None else p.scalar, **given(rounding_mode=p.rounding_mode)
        ),
        only=holds_its_factor,
    ),
    tf=Call(div_tf, only=lambda p: is_plain(p) and holds_its_factor(p)),
    error=lambda p: "quotient" if p.rounding_mode and not is_integer(p) else "arithmetic",
)

floor_divide = Spec(
    "floor_divide",
    **DIVIDED,
    torch=lambda torch, p, x, other=None: torch.floor_divide(
        x, other if p.scalar is None else p.scalar
    ),
    tf=Call(
        lambda tf, p, x, other=None: tf.math.floordiv(x, other if p.scalar is None else p.scalar),
        only=is_plain,
    ),
    error=lambda p: "exact" if is_integer(p) else "quotient",
)

remainder = Spec(
    "remainder",
    **DIVIDED,
    torch=lambda torch, p, x, other=None: torch.remainder(
        x, other if p.scalar is None else p.scalar
    ),
    tf=Call(
        lambda tf, p, x, other=None: tf.math.floormod(x, other if p.scalar is None else p.scalar),
        only=is_plain,
    ),
    error=lambda p: "exact" if is_integer(p) else "remainder",
)

fmod = Spec(
    "fmod",
    **DIVIDED,
    torch=lambda torch, p, x, other=None: torch.fmod(x, other if p.scalar is None else p.scalar),
    tf=Call(
        lambda tf, p, x, other=None: tf.truncatemod(x, other if p.scalar is None else p.scalar),
        only=lambda p: is_plain(p) and p.precision == "float32",
    ),
    error=lambda p: "exact" if is_integer(p) else "remainder",
)

pow_ = Spec(
    "pow",
    **operands(scalars=(2, 3, 0, -1, 0.5), fill=exponents),
    torch=Call(
        lambda torch, p, x, other=None: torch.pow(x, other if p.scalar is None else p.scalar),
        only=powers,
    ),
    tf=Call(
        lambda tf, p, x, other=None: tf.pow(x, other if p.scalar is None else p.scalar),
        only=lambda p: is_plain(p) and powers(p),
    ),
    error="power",
)

atan2 = Spec(
    "atan2",
    **operands(PROMOTED, scalars=()),
    torch=lambda torch, p, x, other: torch.atan2(x, other),
    tf=Call(
        lambda tf, p, x, other: tf.math.atan2(x, other), only=lambda p: is_plain(p) and is_float(p)
    ),
    error="transcendental",
)

maximum = Spec(
    "maximum",
    **operands(EVERY, scalars=()),
    torch=lambda torch, p, x, other: torch.maximum(x, other),
    tf=Call(
        lambda tf, p, x, other: tf.math.maximum(x, other),
        only=lambda p: is_plain(p) and is_number(p),
    ),
    error="exact",
    int8=True,
)

minimum = Spec(
    "minimum",
    **operands(EVERY, scalars=()),
    torch=lambda torch, p, x, other: torch.minimum(x, other),
    tf=Call(
        lambda tf, p, x, other: tf.math.minimum(x, other),
        only=lambda p: is_plain(p) and is_number(p),
    ),
    error="exact",
    int8=True,
)
