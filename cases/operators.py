"""Python's operators between a tensor and a scalar, which may stand on either side."""

import operator
from typing import Any

from oracle import Call, Params, Spec, Tensor

from .strategies import IDENTITIES, holds_its_factor, is_float

NAMES = {"+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod"}
NAMES |= {"**": "pow", "<": "lt", ">=": "ge"}


def apply(framework: Any, p: Params, x: Any) -> Any:
    if p.side == "left":
        return getattr(operator, NAMES[p.operator])(p.scalar, x)
    return getattr(operator, NAMES[p.operator])(x, p.scalar)


def scalars(p: Params) -> tuple[Any, ...]:
    if p.operator in ("+", "-", "*"):
        return (2, -0.5, *IDENTITIES)
    return (2, 0.5, 1, 1.0, *(() if p.operator == "**" else (-3,)))


def is_integer(p: Params) -> bool:
    return not is_float(p) and isinstance(p.scalar, int)


def has_one_answer(p: Params) -> bool:
    return p.operator != "*" or holds_its_factor(p)


def operand(p: Params) -> dict[str, Tensor]:
    def divisors(draw: Any) -> Any:
        draw.values[abs(draw.values) < 0.5] = 2
        return draw.values

    def exponents(draw: Any) -> Any:
        return draw.values.clip(0 if is_integer(p) else -8, 8)

    fills = {"/": divisors, "//": divisors, "%": divisors, "**": exponents}
    fill = fills.get(p.operator) if p.side == "left" else None
    return {"x": Tensor((p.batch, p.width), p.dtype, fill=fill)}


def error_model(p: Params) -> str:
    models = {"//": "quotient", "%": "remainder", "**": "power"}
    return models.get(p.operator, "formula")


scalar_operator = Spec(
    "scalar_operator",
    params={
        "batch": (1, 2, 3),
        "operator": tuple(NAMES),
        "side": ("left", "right"),
        "dtype": ("float", "int32"),
        "scalar": scalars,
        "width": range(2, 9),
    },
    inputs=operand,
    traits={"promotes": lambda p: not is_float(p) and not is_integer(p)},
    torch=Call(apply, only=has_one_answer),
    tf=Call(apply, only=lambda p: (is_float(p) or is_integer(p)) and has_one_answer(p)),
    error=error_model,
)
