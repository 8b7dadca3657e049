"""Ops that replace a part of a tensor, and those whose size depends on the data."""

from typing import Any

from oracle import Call, Params, Spec, Tensor, given

from .fills import unique_indices
from .strategies import (
    EVERY,
    NUMBERS,
    along,
    broadcast,
    changed,
    indices,
    resized,
    shape,
    small_integers,
    tensor,
    with_a_whole_axis,
    with_inputs,
)

# The size of an axis that is written to.
LENGTH = 5


def put(p: Params) -> dict[str, Tensor | None]:
    repeating = indices(-2 * p.negative, 2)
    first = repeating if p.accumulate else unique_indices(LENGTH, p.negative)
    rest = (p.batch,) if p.indices == 2 else (3, p.batch)
    return {
        "x": Tensor((LENGTH, 3, p.batch), p.dtype),
        "first": Tensor((p.count,), "int64", weight=True, fill=first),
        "second": Tensor((p.count,), "int64", weight=True, fill=repeating)
        if p.indices == 2
        else None,
        "update": Tensor((1,) if p.broadcast else (p.count, *rest), p.dtype, weight=True),
    }


def put_tf(tf: Any, p: Params, x: Any, first: Any, update: Any, second: Any = None) -> Any:
    places = tf.stack([first, second][: p.indices], 1)
    if p.accumulate:
        return tf.tensor_scatter_nd_add(x, places, update)
    return tf.tensor_scatter_nd_update(x, places, update)


def sliced(p: Params) -> dict[str, Tensor]:
    count = len(range(LENGTH)[p.start : p.end : p.step])
    source = Tensor(resized(p, count), p.dtype, weight=True)
    return {"x": Tensor(resized(p, LENGTH), p.dtype), "source": source}


def selected(p: Params) -> dict[str, Tensor | None]:
    sizes = [size for axis, size in enumerate(shape(p)) if axis != p.dim % p.rank]
    return {"source": Tensor(sizes, p.dtype, weight=True)}


def mask_and_source(p: Params) -> dict[str, Tensor | None]:
    return {
        "mask": Tensor(broadcast(p, p.mask_shape), "bool", weight=True),
        "source": Tensor((p.batch, p.width + p.spare), p.dtype, weight=True),
    }


PUT = {
    "params": {
        "dtype": NUMBERS,
        "accumulate": (None, True),
        "indices": (1, 2),
        "negative": (False, True),
        "broadcast": (False, True),
        "count": (3, 1, 4, 0),
    },
    "inputs": put,
    "rare": small_integers(NUMBERS),
}

index_put = Spec(
    "index_put",
    **with_a_whole_axis(PUT, "first", lambda p: LENGTH, lambda p: 0),
    torch=lambda torch, p, x, first, update, second=None: x.index_put(
        (first, second)[: p.indices], update, **given(accumulate=p.accumulate)
    ),
    tf=Call(put_tf, only=lambda p: p.batch and not (p.negative or p.broadcast)),
    error=lambda p: "sum_of_products" if p.accumulate else "exact",
)

slice_scatter = Spec(
    "slice_scatter",
    **changed(
        along(EVERY, least=1, start=(None, 1, -2), end=(None, -1, 4, 99), step=(None, 2)),
        inputs=sliced,
    ),
    torch=lambda torch, p, x, source: torch.slice_scatter(
        x, source, p.dim, **given(start=p.start, end=p.end, step=p.step)
    ),
    error="exact",
)

select_scatter = Spec(
    "select_scatter",
    **with_inputs(
        along(EVERY, index=(0, -1, 1), least=lambda p: max(p.index + 1, -p.index)), selected
    ),
    torch=lambda torch, p, x, source: torch.select_scatter(x, source, p.dim, p.index),
    error="exact",
)

masked_scatter = Spec(
    "masked_scatter",
    **with_inputs(
        tensor(EVERY, ranks=(2,), mask_shape=("same", "row", "column"), spare=(0, 2)),
        mask_and_source,
    ),
    torch=lambda torch, p, x, mask, source: x.masked_scatter(mask, source),
    error="exact",
)

nonzero = Spec(
    "nonzero",
    **tensor(EVERY, as_tuple=(None, True)),
    torch=lambda torch, p, x: torch.nonzero(x, **given(as_tuple=p.as_tuple)),
    tf=Call(lambda tf, p, x: tf.where(x), only=lambda p: not p.as_tuple),
    error="exact",
)
