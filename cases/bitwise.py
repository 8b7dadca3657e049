"""Ops on the bits of integers."""

from typing import Any

from oracle import Call, Params, Spec, Tensor

from .strategies import Fields, broadcast, indices, is_number, small_integers, tensor

INTEGERS = ("int32", "int64", "uint8")


def bits(dtypes: tuple[str, ...], fill: Any = None, **options: Any) -> Fields:
    """Inputs `x` and `other` of one dtype, or a Python scalar in place of `other`."""

    def inputs(p: Params) -> dict[str, Tensor | None]:
        other = Tensor(broadcast(p, p.other_shape), p.dtype, weight=True, fill=fill)
        x = Tensor((p.batch, p.width), p.dtype)
        return {"x": x, "other": other if p.scalar is None else None}

    params = {
        **options,
        "dtype": dtypes,
        "scalar": lambda p: (None, 1, 0, 5) if is_number(p) else (None, True),
        "other_shape": lambda p: ("same", "row", "column") if p.scalar is None else ("same",),
        "width": range(1, 9),
    }
    return {
        "params": params,
        "inputs": inputs,
        "dynamic": ("width",),
        "rare": small_integers(dtypes),
    }


def shift_torch(torch: Any, p: Params, x: Any, other: Any = None) -> Any:
    count = other if p.scalar is None else p.scalar
    if p.written == "operator":
        return x >> count if p.direction == "right" else x << count
    return getattr(torch, f"bitwise_{p.direction}_shift")(x, count)


BOTH = bits((*INTEGERS, "bool"))

bitwise_and = Spec(
    "bitwise_and",
    **BOTH,
    torch=lambda torch, p, x, other=None: x & (other if p.scalar is None else p.scalar),
    tf=lambda tf, p, x, other=None: x & (other if p.scalar is None else p.scalar),
    error="exact",
)

bitwise_or = Spec(
    "bitwise_or",
    **BOTH,
    torch=lambda torch, p, x, other=None: x | (other if p.scalar is None else p.scalar),
    tf=lambda tf, p, x, other=None: x | (other if p.scalar is None else p.scalar),
    error="exact",
)

bitwise_xor = Spec(
    "bitwise_xor",
    **BOTH,
    torch=lambda torch, p, x, other=None: x ^ (other if p.scalar is None else p.scalar),
    tf=lambda tf, p, x, other=None: x ^ (other if p.scalar is None else p.scalar),
    error="exact",
)

bitwise_not = Spec(
    "bitwise_not",
    **tensor((*INTEGERS, "bool")),
    torch=lambda torch, p, x: ~x,
    tf=lambda tf, p, x: ~x,
    error="exact",
)

bitwise_shift = Spec(
    "bitwise_shift",
    # A count that is negative, or as large as the dtype's width, has no defined result.
    **bits(INTEGERS, indices(0, 8), direction=("right", "left"), written=("operator", "function")),
    torch=shift_torch,
    tf=Call(
        lambda tf, p, x, other=None: getattr(tf.bitwise, f"{p.direction}_shift")(
            x, other if p.scalar is None else tf.constant(p.scalar, x.dtype)
        ),
        only=lambda p: p.written == "function",
    ),
    error="exact",
)
