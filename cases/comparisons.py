"""Comparisons, logic, and choosing between values."""

from typing import Any

from oracle import Call, Params, Spec, Tensor

from .strategies import (
    EVERY,
    NUMBERS,
    broadcast,
    is_float,
    is_number,
    is_plain,
    operands,
    shape,
    tensor,
    with_inputs,
)


def bounds(p: Params) -> dict[str, Tensor | None]:
    def bound(value: Any) -> Tensor | None:
        return Tensor((shape(p)[-1],), p.dtype, weight=True) if value == "tensor" else None

    return {"low": bound(p.min), "high": bound(p.max)}


def upper_bounds(p: Params) -> tuple[Any, ...]:
    # torch takes two tensors or two numbers, and needs one of the two.
    if p.min is None:
        return (1, -0.5, "tensor")
    return (None, "tensor") if p.min == "tensor" else (None, 1, -0.5, 6)


def clamp_tf(tf: Any, p: Params, x: Any, low: Any = None, high: Any = None) -> Any:
    if p.min is None:
        return tf.minimum(x, high if p.max == "tensor" else p.max)
    if p.max is None:
        return tf.maximum(x, low if p.min == "tensor" else p.min)
    return tf.clip_by_value(x, p.min, p.max)


def clamp_tf_can(p: Params) -> bool:
    # TensorFlow promotes nothing, and leaves crossed bounds undefined.
    promotes = not is_float(p) and float in (type(p.min), type(p.max))
    both = p.min is not None and p.max is not None
    return not promotes and not (both and (p.min == "tensor" or p.min > p.max))


def mask(p: Params) -> dict[str, Tensor | None]:
    return {"mask": Tensor(broadcast(p, p.mask_shape), "bool", weight=True)}


COMPARED = operands(EVERY, scalars=(1, 0, -1.5))
LOGICAL = operands(("bool", "float", "int64"), scalars=())
MASKS = ("same", "row", "column")


eq = Spec(
    "eq",
    **COMPARED,
    torch=lambda torch, p, x, other=None: torch.eq(x, other if p.scalar is None else p.scalar),
    tf=Call(
        lambda tf, p, x, other=None: tf.math.equal(x, other if p.scalar is None else p.scalar),
        only=is_plain,
    ),
    error="exact",
)

ne = Spec(
    "ne",
    **COMPARED,
    torch=lambda torch, p, x, other=None: torch.ne(x, other if p.scalar is None else p.scalar),
    tf=Call(
        lambda tf, p, x, other=None: tf.math.not_equal(x, other if p.scalar is None else p.scalar),
        only=is_plain,
    ),
    error="exact",
)

lt = Spec(
    "lt",
    **COMPARED,
    torch=lambda torch, p, x, other=None: torch.lt(x, other if p.scalar is None else p.scalar),
    tf=Call(
        lambda tf, p, x, other=None: tf.math.less(x, other if p.scalar is None else p.scalar),
        only=lambda p: is_plain(p) and is_number(p),
    ),
    error="exact",
)

le = Spec(
    "le",
    **COMPARED,
    torch=lambda torch, p, x, other=None: torch.le(x, other if p.scalar is None else p.scalar),
    tf=Call(
        lambda tf, p, x, other=None: tf.math.less_equal(x, other if p.scalar is None else p.scalar),
        only=lambda p: is_plain(p) and is_number(p),
    ),
    error="exact",
)

gt = Spec(
    "gt",
    **COMPARED,
    torch=lambda torch, p, x, other=None: torch.gt(x, other if p.scalar is None else p.scalar),
    tf=Call(
        lambda tf, p, x, other=None: tf.math.greater(x, other if p.scalar is None else p.scalar),
        only=lambda p: is_plain(p) and is_number(p),
    ),
    error="exact",
)

ge = Spec(
    "ge",
    **COMPARED,
    torch=lambda torch, p, x, other=None: torch.ge(x, other if p.scalar is None else p.scalar),
    tf=Call(
        lambda tf, p, x, other=None: tf.math.greater_equal(
            x, other if p.scalar is None else p.scalar
        ),
        only=lambda p: is_plain(p) and is_number(p),
    ),
    error="exact",
)

logical_and = Spec(
    "logical_and",
    **LOGICAL,
    torch=lambda torch, p, x, other: torch.logical_and(x, other),
    tf=Call(
        lambda tf, p, x, other: tf.math.logical_and(x, other),
        only=lambda p: p.dtype == p.other_dtype == "bool",
    ),
    error="exact",
)

logical_or = Spec(
    "logical_or",
    **LOGICAL,
    torch=lambda torch, p, x, other: torch.logical_or(x, other),
    tf=Call(
        lambda tf, p, x, other: tf.math.logical_or(x, other),
        only=lambda p: p.dtype == p.other_dtype == "bool",
    ),
    error="exact",
)

logical_xor = Spec(
    "logical_xor",
    **LOGICAL,
    torch=lambda torch, p, x, other: torch.logical_xor(x, other),
    tf=Call(
        lambda tf, p, x, other: tf.math.logical_xor(x, other),
        only=lambda p: p.dtype == p.other_dtype == "bool",
    ),
    error="exact",
)

logical_not = Spec(
    "logical_not",
    **tensor(("bool", "float", "int64")),
    torch=lambda torch, p, x: torch.logical_not(x),
    tf=Call(lambda tf, p, x: tf.logical_not(x), only=lambda p: p.dtype == "bool"),
    error="exact",
)

clamp = Spec(
    "clamp",
    **with_inputs(tensor(NUMBERS, min=(None, 0, -2.5, 3, "tensor"), max=upper_bounds), bounds),
    torch=lambda torch, p, x, low=None, high=None: torch.clamp(
        x, low if p.min == "tensor" else p.min, high if p.max == "tensor" else p.max
    ),
    tf=Call(clamp_tf, only=clamp_tf_can),
    error="exact",
    int8=True,
)

where = Spec(
    "where",
    **with_inputs(operands(EVERY, mask_shape=MASKS), mask),
    torch=lambda torch, p, x, mask, other=None: torch.where(
        mask, x, other if p.scalar is None else p.scalar
    ),
    tf=Call(
        lambda tf, p, x, mask, other=None: tf.where(
            mask, x, other if p.scalar is None else tf.constant(p.scalar, x.dtype)
        ),
        only=is_plain,
    ),
    error="exact",
)

masked_fill = Spec(
    "masked_fill",
    **with_inputs(
        tensor(
            EVERY,
            ranks=(2,),
            mask_shape=MASKS,
            value=lambda p: (0, 1, -2.5, float("-inf")) if is_float(p) else (0, 1),
        ),
        mask,
    ),
    torch=lambda torch, p, x, mask: x.masked_fill(mask, p.value),
    tf=lambda tf, p, x, mask: tf.where(mask, tf.cast(p.value, x.dtype), x),
    error="exact",
)
