"""Ops that copy a tensor, view it another way, or make one of its shape."""

from typing import Any

from oracle import Call, Params, Spec, Tensor, given

from .strategies import EVERY, NUMBERS, along, is_float, is_number, tensor


def identity_torch(torch: Any, p: Params, x: Any) -> Any:
    if p.function == "dropout":
        return torch.nn.functional.dropout(x, 0.5, training=False)
    if p.function == "native_dropout":
        return torch.native_dropout(x, 0.5, False)[0]
    if p.function == "alias":
        return x[...]
    if p.function == "type_as":
        return x.type_as(x)
    return getattr(x, p.function)()


def identities(p: Params) -> tuple[str, ...]:
    dropouts = ("dropout", "native_dropout") if is_float(p) else ()
    return ("clone", "contiguous", "detach", "alias", "type_as", *dropouts)


def full_torch(torch: Any, p: Params, x: Any) -> Any:
    value = () if p.value is None else (p.value,)
    if p.function.endswith("_like"):
        made = getattr(torch, p.function)(x, *value)
    elif p.function.startswith("new_"):
        made = getattr(x, p.function)(x.shape, *value)
    elif p.function == "fill":
        made = torch.fill(x, *value)
    elif p.function == "scalar_tensor":
        made = torch.scalar_tensor(*value, dtype=x.dtype)
    else:
        made = getattr(torch, p.function)(x.shape, *value, dtype=x.dtype)
    return x + made


def full_tf(tf: Any, p: Params, x: Any) -> Any:
    if p.function == "full":
        return x + tf.fill(tf.shape(x), tf.cast(p.value, x.dtype))
    return x + getattr(tf, p.function)(x)


def fill_values(p: Params) -> tuple[Any, ...]:
    if "zeros" in p.function or "ones" in p.function:
        return (None,)
    # A float cannot hold the last integer.
    return (2, 0, -1.5, float("-inf")) if is_float(p) else (2, 0, -1.5, 2**24 + 1)


MAKERS = (
    *("full", "full_like", "new_full", "fill", "scalar_tensor"),
    *("zeros", "zeros_like", "new_zeros", "ones", "ones_like", "new_ones"),
)
ADDED = "added to the input, whose shape it has"

identity = Spec(
    "identity",
    aliases=("clone", "contiguous", "dropout"),
    **tensor(EVERY, ranks=(2, 4), function=identities),
    torch=identity_torch,
    error="exact",
)

full = Spec(
    "full",
    **tensor(NUMBERS, ranks=(2, 1), function=MAKERS, value=fill_values),
    torch=Call(full_torch, label=ADDED),
    tf=Call(full_tf, only=lambda p: p.function in ("full", "zeros_like", "ones_like"), label=ADDED),
    error="formula",
)

diagonal = Spec(
    "diagonal",
    **tensor(
        EVERY,
        ranks=(2, 3, 4),
        offset=(0, 1, -1, 5),
        dims=lambda p: ((0, 1), (-2, -1), (1, 0), *([(0, 2)] if p.rank > 2 else [])),
    ),
    torch=lambda torch, p, x: torch.diagonal(x, p.offset, *p.dims),
    tf=Call(
        lambda tf, p, x: tf.linalg.diag_part(x),
        only=lambda p: p.dims == (-2, -1) and not p.offset and is_number(p),
    ),
    error="exact",
)

as_strided = Spec(
    "as_strided",
    params={
        "batch": (1, 2, 3),
        "dtype": NUMBERS,
        "size": ((2, 2), (1, 3), (3, 2)),
        "stride": ((2, 1), (1, 2), (1, 1), (0, 3)),
        "storage_offset": (None, 2),
        "width": range(9, 13),
    },
    inputs=lambda p: {"x": Tensor((p.batch, p.width), p.dtype)},
    torch=lambda torch, p, x: torch.as_strided(
        x, p.size, p.stride, **given(storage_offset=p.storage_offset)
    ),
    error="exact",
)

repeat_interleave = Spec(
    "repeat_interleave",
    **along(EVERY, whole=True, repeats=(2, 1, 3, 0)),
    torch=lambda torch, p, x: torch.repeat_interleave(x, p.repeats, **given(dim=p.dim)),
    tf=lambda tf, p, x: tf.repeat(x, p.repeats, p.dim),
    error="exact",
)


def bits_of_floats(draw: Any) -> Any:
    """Any other bits might be a NaN, or too small for a runtime to keep."""
    *rows, count = draw.values.shape
    floats = draw.rng.standard_normal((*rows, count * draw.values.itemsize // 4))
    return floats.astype("float32").view(draw.values.dtype)


def viewed(p: Params) -> dict[str, Tensor]:
    source, target = p.dtypes
    fill = bits_of_floats if target == "float32" else None
    # Eight elements of any dtype are a whole number of any other's.
    return {
        "x": Tensor((p.batch, 8 * p.width), "float" if source == "float32" else source, fill=fill)
    }


def view_torch(torch: Any, p: Params, x: Any) -> Any:
    # The reference is computed from float64 inputs, which have other bits.
    return (x.float() if x.dtype == torch.float64 else x).view(getattr(torch, p.dtypes[1]))


def view_tf(tf: Any, p: Params, x: Any) -> Any:
    return tf.bitcast(tf.cast(x, p.dtypes[0]), p.dtypes[1])


view_dtype = Spec(
    "view_dtype",
    params={
        "batch": (1, 2, 3),
        "dtypes": (
            *(("float32", "int32"), ("int32", "float32"), ("uint8", "int8"), ("int8", "uint8")),
            *(("float32", "uint8"), ("int32", "int16"), ("int16", "int32"), ("uint8", "float32")),
        ),
        "width": range(1, 4),
        "values": ("ramp", "normal", "large"),
    },
    inputs=viewed,
    torch=Call(view_torch, only=lambda p: p.precision == "float32"),
    # Between two sizes, TensorFlow adds or drops an axis.
    tf=Call(
        view_tf, only=lambda p: p.precision == "float32" and len({x[-1] for x in p.dtypes}) == 1
    ),
    error="exact",
)
