"""Reductions, running sums and order."""

from typing import Any

from oracle import Call, Params, Spec, Tensor, given

from .fills import MASKED, with_mask
from .strategies import EVERY, FLOATS, NUMBERS, Fields, added, along, distinct, is_number, shape


def reduced(
    dtypes: tuple[str, ...] = FLOATS, several: bool = True, keeps_all: bool = False, **more: Any
) -> Fields:
    """With `keeps_all`, `keepdim` is also given without a `dim`."""
    fields = along(dtypes, several=several, whole=True, **more)
    *params, height, width = fields["params"].items()
    keepdim = ("keepdim", lambda p: (None,) if p.dim is None and not keeps_all else (None, True))
    return fields | {"params": dict([*params, keepdim, height, width])}


def few_factors(draw: Any) -> Any:
    """Beyond the first six, only 1 and -1, so that no order of the factors overflows."""
    values = draw.values.clip(-5, 5).ravel()
    values[6:] = 1 - 2 * (values[6:] < 0)
    return draw.rng.permutation(values)


def ordered(**options: Any) -> Fields:
    """Among equal values, the order of the indices is unspecified unless a sort is stable."""

    def inputs(p: Params) -> dict[str, Tensor]:
        ties = not p.indices or getattr(p, "stable", None)
        return {"x": Tensor(shape(p), p.dtype, fill=None if ties else distinct)}

    return along(NUMBERS, indices=(False, True), **options) | {"inputs": inputs}


def topk_torch(torch: Any, p: Params, x: Any) -> Any:
    found = torch.topk(x, p.k, p.dim, **given(largest=p.largest))
    return (found.values, found.indices) if p.indices else found.values


def topk_tf(tf: Any, p: Params, x: Any) -> Any:
    found = tf.math.top_k(x, p.k)
    return (found.values, found.indices) if p.indices else found.values


def sort_torch(torch: Any, p: Params, x: Any) -> Any:
    found = torch.sort(x, dim=p.dim, **given(descending=p.descending, stable=p.stable))
    return (found.values, found.indices) if p.indices else found.values


def sort_tf(tf: Any, p: Params, x: Any) -> Any:
    if p.indices:
        return tf.argsort(x, p.dim, "DESCENDING" if p.descending else "ASCENDING", bool(p.stable))
    return tf.sort(x, p.dim, "DESCENDING" if p.descending else "ASCENDING")


def accumulators(p: Params) -> tuple[str | None, ...]:
    """For `dtype=`. On a float it would keep the reference from computing in float64."""
    return (None,) if p.dtype == "float" else (None, "int32")


def sum_torch(torch: Any, p: Params, x: Any) -> Any:
    if added(p, "to"):
        return torch.sum(x, p.dim, bool(p.keepdim), dtype=getattr(torch, p.to))
    return torch.sum(x, p.dim, True) if p.keepdim else torch.sum(x, **given(dim=p.dim))


SPREAD = reduced(least=2, correction=(None, 0, 1))


sum_ = Spec(
    "sum",
    **reduced(EVERY, keeps_all=True, to=accumulators),
    torch=sum_torch,
    tf=Call(
        lambda tf, p, x: tf.reduce_sum(x, p.dim, keepdims=bool(p.keepdim)),
        only=lambda p: is_number(p) and not p.to,
    ),
    error="sum_of_products",
)

mean = Spec(
    "mean",
    **reduced(least=1),
    torch=lambda torch, p, x: torch.mean(x, **given(dim=p.dim, keepdim=p.keepdim)),
    tf=lambda tf, p, x: tf.reduce_mean(x, p.dim, keepdims=bool(p.keepdim)),
    error="average",
    int8=True,
)

prod = Spec(
    "prod",
    **reduced(NUMBERS, several=False, fill=few_factors),
    torch=lambda torch, p, x: torch.prod(x, **given(dim=p.dim, keepdim=p.keepdim)),
    tf=lambda tf, p, x: tf.reduce_prod(x, p.dim, keepdims=bool(p.keepdim)),
    error="formula",
)

amax = Spec(
    "amax",
    **reduced(EVERY, least=1),
    torch=lambda torch, p, x: torch.amax(x, **given(dim=p.dim, keepdim=p.keepdim)),
    tf=Call(lambda tf, p, x: tf.reduce_max(x, p.dim, keepdims=bool(p.keepdim)), only=is_number),
    error="exact",
)

amin = Spec(
    "amin",
    **reduced(EVERY, least=1),
    torch=lambda torch, p, x: torch.amin(x, **given(dim=p.dim, keepdim=p.keepdim)),
    tf=Call(lambda tf, p, x: tf.reduce_min(x, p.dim, keepdims=bool(p.keepdim)), only=is_number),
    error="exact",
)

argmax = Spec(
    "argmax",
    **reduced(NUMBERS, several=False, keeps_all=True, least=1),
    torch=lambda torch, p, x: torch.argmax(x, **given(dim=p.dim, keepdim=p.keepdim)),
    tf=Call(
        lambda tf, p, x: tf.argmax(x, p.dim), only=lambda p: p.dim is not None and not p.keepdim
    ),
    error="exact",
)

argmin = Spec(
    "argmin",
    **reduced(NUMBERS, several=False, least=1),
    torch=lambda torch, p, x: torch.argmin(x, **given(dim=p.dim, keepdim=p.keepdim)),
    tf=Call(
        lambda tf, p, x: tf.argmin(x, p.dim), only=lambda p: p.dim is not None and not p.keepdim
    ),
    error="exact",
)

any_ = Spec(
    "any",
    **reduced(("bool", "float", "int64")),
    torch=lambda torch, p, x: torch.any(x, **given(dim=p.dim, keepdim=p.keepdim)),
    tf=Call(
        lambda tf, p, x: tf.reduce_any(x, p.dim, keepdims=bool(p.keepdim)),
        only=lambda p: p.dtype == "bool",
    ),
    error="exact",
)

all_ = Spec(
    "all",
    **reduced(("bool", "float", "int64")),
    torch=lambda torch, p, x: torch.all(x, **given(dim=p.dim, keepdim=p.keepdim)),
    tf=Call(
        lambda tf, p, x: tf.reduce_all(x, p.dim, keepdims=bool(p.keepdim)),
        only=lambda p: p.dtype == "bool",
    ),
    error="exact",
)

var = Spec(
    "var",
    **SPREAD,
    torch=lambda torch, p, x: torch.var(
        x, **given(dim=p.dim, correction=p.correction, keepdim=p.keepdim)
    ),
    tf=Call(
        lambda tf, p, x: tf.math.reduce_variance(x, p.dim, keepdims=bool(p.keepdim)),
        only=lambda p: p.correction == 0,
    ),
    error="norm",
)

std = Spec(
    "std",
    **SPREAD,
    torch=lambda torch, p, x: torch.std(
        x, **given(dim=p.dim, correction=p.correction, keepdim=p.keepdim)
    ),
    tf=Call(
        lambda tf, p, x: tf.math.reduce_std(x, p.dim, keepdims=bool(p.keepdim)),
        only=lambda p: p.correction == 0,
    ),
    error="norm",
)

logsumexp = Spec(
    "logsumexp",
    **with_mask(reduced(least=1, masked=MASKED)),
    torch=lambda torch, p, x: torch.logsumexp(
        x, tuple(range(p.rank)) if p.dim is None else p.dim, **given(keepdim=p.keepdim)
    ),
    tf=lambda tf, p, x: tf.reduce_logsumexp(x, p.dim, keepdims=bool(p.keepdim)),
    error="saturating",
)

cumsum = Spec(
    "cumsum",
    **along(EVERY, exclusive=(None, True), reverse=(None, True)),
    torch=Call(
        lambda torch, p, x: torch.cumsum(x, p.dim), only=lambda p: not (p.exclusive or p.reverse)
    ),
    tf=Call(
        lambda tf, p, x: tf.cumsum(x, p.dim, **added(p, "exclusive", "reverse")),
        only=is_number,
    ),
    error="sum_of_products",
)

topk = Spec(
    "topk",
    **ordered(k=(1, 2, 3, 0), largest=(None, False), least=lambda p: max(p.k, 1)),
    torch=topk_torch,
    tf=Call(topk_tf, only=lambda p: p.largest is None and p.dim % p.rank == p.rank - 1),
    error="exact",
)

sort = Spec(
    "sort",
    **ordered(descending=(None, True), stable=(None, True)),
    torch=sort_torch,
    tf=sort_tf,
    error="exact",
)

max_ = Spec(
    "max",
    **reduced(EVERY, several=False, least=1),
    torch=lambda torch, p, x: x.max() if p.dim is None else tuple(x.max(p.dim, bool(p.keepdim))),
    error="exact",
)

min_ = Spec(
    "min",
    **reduced(EVERY, several=False, least=1),
    torch=lambda torch, p, x: x.min() if p.dim is None else tuple(x.min(p.dim, bool(p.keepdim))),
    error="exact",
)
