"""Reading and writing by index."""

from typing import Any

from oracle import Call, Params, Spec, Tensor, given

from .strategies import (
    EVERY,
    NUMBERS,
    Fields,
    added,
    along,
    changed,
    fewest,
    indices,
    is_float,
    is_number,
    is_symbolic,
    resized,
    shape,
    tensor,
    with_a_whole_axis,
    with_inputs,
)


def index_of(p: Params, shaped: tuple[int, ...], negative: bool = False) -> Tensor:
    size = fewest(p, p.dim) if p.weights == "constant" else shape(p)[p.dim]
    return Tensor(shaped, p.index_dtype, weight=True, fill=indices(-size * negative, size))


def indexed(fields: Fields, more: Any, name: str = "index", is_flat: bool = False) -> Fields:
    """With further inputs, of which `name` indexes `dim`. Unless it is flat, it has x's rank."""
    fields = with_inputs(fields, more)
    return with_a_whole_axis(
        fields, name, lambda p: shape(p)[p.dim], lambda p: 0 if is_flat else p.dim
    )


def before(p: Params) -> tuple[slice, ...]:
    """The subscripts that lead up to `dim`."""
    return (slice(None),) * (p.dim % p.rank)


def advanced(p: Params) -> dict[str, Tensor | None]:
    # A second index goes along the last axis, where 0 and -1 are always legal.
    second = Tensor(p.index_shape[-1:], p.index_dtype, weight=True, fill=indices(-1, 1))
    return {"first": index_of(p, p.index_shape, p.negative), "second": second if twice(p) else None}


def twice(p: Params) -> bool:
    return p.multiple and p.dim % p.rank < p.rank - 1


def index_torch(torch: Any, p: Params, x: Any, first: Any, second: Any = None) -> Any:
    if twice(p):
        return x[(*before(p), first, ..., second)]
    return x[(*before(p), first)]


def gathered(p: Params) -> dict[str, Tensor | None]:
    # Off `dim`, an index may be smaller than the input.
    shaped = [min(n, 1) if p.narrow else n for n in resized(p, p.count)]
    shaped[p.dim] = p.count
    return {"index": index_of(p, tuple(shaped))}


def scattered(p: Params) -> dict[str, Tensor | None]:
    index = index_of(p, resized(p, p.count))
    # torch reads only as much of the source as the index covers.
    sizes = resized(p, p.count + getattr(p, "spare", 0))
    return {"index": index, "source": Tensor(sizes, p.dtype, weight=True)}


def scattered_once(p: Params) -> dict[str, Tensor | None]:
    """Which of two writes to one element wins is unspecified, so no index repeats."""
    size = p.count if is_symbolic(p, p.dim) else shape(p)[p.dim]

    def fill(draw: Any) -> Any:
        order = draw.rng.random(resized(p, size)).argsort(p.dim)
        return order.take(range(p.count), p.dim)

    source = Tensor(resized(p, p.count), p.dtype, weight=True)
    index = Tensor(source.shape, p.index_dtype, weight=True, fill=fill)
    return {"index": index, "source": source if p.value is None else None}


def is_rows(p: Params) -> bool:
    """TensorFlow's scatters write whole rows, which is the same in one dimension."""
    return p.rank == 1 and is_number(p)


def scatter_reduce_tf(tf: Any, p: Params, x: Any, index: Any, source: Any) -> Any:
    if p.reduce == "amax":
        return tf.tensor_scatter_nd_max(x, index[:, None], source)
    return tf.tensor_scatter_nd_min(x, index[:, None], source)


def arange_torch(torch: Any, p: Params, x: Any) -> Any:
    if p.start is None:
        return x + torch.arange(x.shape[-1])
    return x + torch.arange(p.start, p.start + x.shape[-1] * p.step, p.step)


def arange_tf(tf: Any, p: Params, x: Any) -> Any:
    size = tf.cast(tf.shape(x)[-1], x.dtype)
    return x + tf.range(p.start or 0, (p.start or 0) + size * p.step, p.step, x.dtype)


def arange_tf_can(p: Params) -> bool:
    return p.precision == "float32" and (is_float(p) or float not in map(type, (p.start, p.step)))


# Only TensorFlow takes a negative step.
STEPS = (None, 2, 3, -1, -2)
INDEX: Fields = {"index_dtype": ("int64", "int32")}
COUNTED: Fields = {"index_dtype": ("int64",), "count": (1, 2, 3)}


slice_ = Spec(
    "slice",
    **along(EVERY, least=2, start=(None, 1, -1, -9), stop=(None, -1, 2, 99), step=STEPS),
    torch=Call(
        lambda torch, p, x: x[(*before(p), slice(p.start, p.stop, p.step))],
        only=lambda p: (p.step or 1) > 0,
    ),
    tf=lambda tf, p, x: x[(*before(p), slice(p.start, p.stop, p.step))],
    error="exact",
)

select = Spec(
    "select",
    **along(EVERY, index=(0, -1, 1, -2), least=lambda p: max(p.index + 1, -p.index)),
    torch=lambda torch, p, x: torch.select(x, p.dim, p.index),
    tf=lambda tf, p, x: x[(*before(p), p.index)],
    error="exact",
)

index = Spec(
    "index",
    **indexed(
        along(
            EVERY,
            least=1,
            **INDEX,
            index_shape=((3,), (1,), (2, 2)),
            negative=(False, True),
            multiple=(False, True),
        ),
        advanced,
        "first",
        is_flat=True,
    ),
    torch=index_torch,
    tf=Call(
        lambda tf, p, x, first: tf.gather(x, first, axis=p.dim),
        only=lambda p: not (p.negative or twice(p)),
    ),
    error="exact",
)

index_select = Spec(
    "index_select",
    **indexed(
        along(EVERY, least=1, **INDEX, count=(3, 1, 5)),
        lambda p: {"index": index_of(p, (p.count,))},
        is_flat=True,
    ),
    torch=lambda torch, p, x, index: torch.index_select(x, p.dim, index),
    tf=lambda tf, p, x, index: tf.gather(x, index, axis=p.dim),
    error="exact",
)

gather = Spec(
    "gather",
    **indexed(along(EVERY, least=1, **COUNTED, narrow=(False, True)), gathered),
    torch=lambda torch, p, x, index: torch.gather(x, p.dim, index),
    tf=Call(
        lambda tf, p, x, index: tf.gather(x, index, axis=p.rank - 1, batch_dims=p.rank - 1),
        only=lambda p: p.dim % p.rank == p.rank - 1 and not p.narrow,
    ),
    error="exact",
)

scatter = Spec(
    "scatter",
    **indexed(along(EVERY, least=lambda p: p.count, **COUNTED, value=(None, 1)), scattered_once),
    torch=lambda torch, p, x, index, source=None: torch.scatter(
        x, p.dim, index, source if p.value is None else p.value
    ),
    tf=Call(
        lambda tf, p, x, index, source=None: tf.tensor_scatter_nd_update(x, index[:, None], source),
        only=lambda p: is_rows(p) and p.value is None,
    ),
    error="exact",
)

scatter_add = Spec(
    "scatter_add",
    **indexed(along(NUMBERS, least=1, **COUNTED, spare=(0, 2)), scattered),
    torch=lambda torch, p, x, index, source: torch.scatter_add(x, p.dim, index, source),
    tf=Call(
        lambda tf, p, x, index, source: tf.tensor_scatter_nd_add(x, index[:, None], source),
        only=lambda p: is_rows(p) and not p.spare,
    ),
    error="sum_of_products",
)

scatter_reduce = Spec(
    "scatter_reduce",
    **indexed(
        along(
            NUMBERS,
            least=1,
            **COUNTED,
            reduce=("sum", "amax", "amin", "prod", "mean"),
            include_self=(None, False),
        ),
        scattered,
    ),
    torch=lambda torch, p, x, index, source: torch.scatter_reduce(
        x, p.dim, index, source, p.reduce, **given(include_self=p.include_self)
    ),
    tf=Call(
        scatter_reduce_tf,
        only=lambda p: is_rows(p) and p.reduce in ("amax", "amin") and p.include_self is None,
    ),
    error=lambda p: "exact" if p.reduce in ("amax", "amin") else "stable",
)

one_hot = Spec(
    "one_hot",
    **changed(
        # For a class that is `outside` the range, TensorFlow gives a row of zeros.
        tensor(("int64",), num_classes=(3, 1, 5), outside=(0, 1), axis=(None, 0)),
        inputs=lambda p: {
            "x": Tensor(shape(p), p.dtype, fill=indices(-p.outside, p.num_classes + p.outside))
        },
    ),
    torch=Call(
        lambda torch, p, x: torch.nn.functional.one_hot(x, p.num_classes),
        only=lambda p: not p.outside and p.axis is None,
    ),
    tf=lambda tf, p, x: tf.one_hot(x, p.num_classes, dtype=x.dtype, **added(p, "axis")),
    error="exact",
)

arange = Spec(
    "arange",
    **tensor(
        NUMBERS,
        ranks=(2, 1),
        start=(None, 0, -2, 1.5),
        step=lambda p: (1,) if p.start is None else (1, 2, -1, 0.5),
    ),
    torch=Call(arange_torch, label="added to the input, whose last size is its length"),
    tf=Call(
        arange_tf, only=arange_tf_can, label="added to the input, whose last size is its length"
    ),
    error="formula",
)
