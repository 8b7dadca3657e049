"""Elementwise arithmetic."""

from typing import Any

from oracle import Call, Params, Spec, Tensor, given


def is_integer(p: Params) -> bool:
    return p.dtype != "float" and p.other_dtype != "float" and not isinstance(p.scalar, float)


def other_shapes(p: Params) -> tuple[str, ...]:
    if p.scalar:
        return ("same",)
    # torch casts a 0-d int64 to the other tensor's int32, which may wrap it to zero.
    return (
        ("same", "row")
        if (p.dtype, p.other_dtype) == ("int32", "int64")
        else ("same", "row", "scalar")
    )


def divisor(p: Params) -> Tensor | None:
    def fill(draw: Any) -> Any:
        # Integer division by 0 raises, and the minimum over -1 is undefined.
        return draw.values + 2 * (draw.values == 0) - (draw.values == -1)

    shape = {"same": (p.batch, p.width), "row": (p.width,), "scalar": ()}[p.other_shape]
    if p.scalar is not None:
        return None
    return Tensor(
        shape, p.other_dtype, weight=True, fill=fill if p.rounding_mode and is_integer(p) else None
    )


def div_tf(tf: Any, p: Params, x: Any, other: Any = None) -> Any:
    name = {None: "truediv", "floor": "floordiv", "trunc": "truncatediv"}[p.rounding_mode]
    return getattr(tf if name == "truncatediv" else tf.math, name)(
        x, other if p.scalar is None else p.scalar
    )


def tf_can(p: Params) -> bool:
    # TensorFlow promotes no dtypes.
    return p.dtype == p.other_dtype and (p.dtype == "float" or not isinstance(p.scalar, float))


div = Spec(
    "div",
    params={
        "rounding_mode": (None, "floor", "trunc"),
        "dtype": ("float", "int64", "int32"),
        "scalar": (None, 2, -3, 0.5),
        "other_dtype": lambda p: (
            (p.dtype,) if p.scalar else tuple(dict.fromkeys((p.dtype, "float", "int64")))
        ),
        "other_shape": other_shapes,
        "width": range(1, 9),
    },
    inputs=lambda p: {"x": Tensor((p.batch, p.width), p.dtype), "other": divisor(p)},
    dynamic=("width",),
    traits={"integer_operands": is_integer},
    torch=lambda torch, p, x, other=None: torch.div(
        x, other if p.scalar is None else p.scalar, **given(rounding_mode=p.rounding_mode)
    ),
    tf=Call(div_tf, only=tf_can),
    error=lambda p: "quotient" if p.rounding_mode and not is_integer(p) else "arithmetic",
)
