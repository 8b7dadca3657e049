"""Matrix products, attention and embeddings."""

from typing import Any

from oracle import Call, Params, Spec, Tensor, given

from .fills import MASKED, masked
from .strategies import (
    FLOATS,
    NUMBERS,
    PROMOTED,
    Fields,
    changed,
    indices,
    is_float,
    shape,
    small_integers,
    tensor,
)

# Batch, rows, inner and columns, as an einsum would name them.
SIZES = {"rows": range(1, 5), "inner": (1, 2, 5, 64), "columns": range(1, 5)}


# Two blocks of 32 terms, or one and a padded one.
IN_BLOCKS = {"weights": ("constant",), "inner": (64, 40), "columns": (32, 3)}


def lettered(p: Params, letters: str, weight: bool = False) -> Tensor:
    sizes = {"b": p.batch, "i": p.rows, "j": p.inner, "k": p.columns, "h": 2, "1": 1}
    return Tensor([sizes[letter] for letter in letters], p.dtype, weight=weight)


def factors(p: Params, written: str) -> dict[str, Tensor]:
    terms = written.partition("->")[0].replace("...", "bh").split(",")
    return {name: lettered(p, term, name != "x") for name, term in zip(NAMES, terms, strict=False)}


def product(inputs: Any, dtypes: tuple[str, ...] = NUMBERS, **options: Any) -> Fields:
    params, rare = {"dtype": dtypes, **options, **SIZES}, small_integers(dtypes)
    return {"params": params, "inputs": inputs, "dynamic": ("rows",), "rare": rare}


def attended(p: Params) -> dict[str, Tensor | None]:
    def keeps_first(draw: Any) -> Any:
        draw.values[..., 0] = True
        # torch gives zeros for a query that may see no key.
        draw.values[0] &= p.masked != "rows"
        return draw.values

    shared = 1 if p.enable_gqa else p.heads
    masks = {
        "bool": Tensor((p.queries, p.keys), "bool", weight=True, fill=keeps_first),
        "float": Tensor((p.batch, 1, p.queries, p.keys), weight=True, fill=masked(p)),
    }
    return {
        "query": Tensor((p.batch, p.heads, p.queries, p.features)),
        "key": Tensor((p.batch, shared, p.keys, p.features)),
        "value": Tensor((p.batch, shared, p.keys, p.value_features or p.features)),
        "mask": masks.get(p.attn_mask),
    }


NAMES = ("x", "other", "third")
PAIRS = ("bj,jk", "bij,jk", "bij,bjk", "bij,j", "b,b", "bhij,1jk", "ij,bjk", "j,bjk")
EQUATIONS = (
    *("bij,bjk->bik", "bij,bkj->bik", "bj,jk", "...ij,...jk->...ik", "bi,bk->bik", "bij,bij->b"),
    *("bij->jb", "bjj->bj", "bi,ij,jk->bk"),
)

linear = Spec(
    "linear",
    **product(
        lambda p: (
            factors(p, f"{p.input},kj") | {"bias": lettered(p, "k", True) if p.bias else None}
        ),
        FLOATS,
        input=("bj", "bij", "bhij"),
        bias=(False, True),
    ),
    torch=lambda torch, p, x, other, bias=None: torch.nn.functional.linear(x, other, bias),
    tf=lambda tf, p, x, other, bias=None: (
        tf.nn.bias_add(tf.matmul(x, other, transpose_b=True), bias)
        if p.bias
        else tf.matmul(x, other, transpose_b=True)
    ),
    error="sum_of_products",
    int8={"weights": ("constant",), "columns": (1, 2, 3, 4, 32)},
    int4=IN_BLOCKS,
)

matmul = Spec(
    "matmul",
    **product(lambda p: factors(p, p.shapes), shapes=PAIRS),
    torch=lambda torch, p, x, other: torch.matmul(x, other),
    tf=Call(
        lambda tf, p, x, other: tf.matmul(x, other),
        only=lambda p: min(map(len, p.shapes.split(","))) > 1,
    ),
    error="sum_of_products",
    int8={"columns": (1, 2, 3, 4, 32)},
    int4=IN_BLOCKS,
)

bmm = Spec(
    "bmm",
    **product(lambda p: factors(p, "bij,bjk")),
    torch=lambda torch, p, x, other: torch.bmm(x, other),
    tf=lambda tf, p, x, other: tf.matmul(x, other),
    error="sum_of_products",
    int8=True,
)

addmm = Spec(
    "addmm",
    **changed(
        product(
            lambda p: factors(p, f"bj,jk,{p.added}"),
            added=("k", "bk", "b1"),
            beta=lambda p: (None, 0, 2, *((0.5,) if is_float(p) else ())),
            alpha=(None, 3),
        ),
        dynamic=(),
    ),
    torch=lambda torch, p, x, other, third: torch.addmm(
        third, x, other, **given(beta=p.beta, alpha=p.alpha)
    ),
    error="sum_of_products",
)

einsum = Spec(
    "einsum",
    **product(lambda p: factors(p, p.equation), PROMOTED, equation=EQUATIONS),
    torch=lambda torch, p, x, other=None, third=None: torch.einsum(
        p.equation, *[x, other, third][: p.equation.count(",") + 1]
    ),
    tf=lambda tf, p, x, other=None, third=None: tf.einsum(
        p.equation, *[x, other, third][: p.equation.count(",") + 1]
    ),
    error="sum_of_products",
)

attention = Spec(
    "scaled_dot_product_attention",
    aliases=("sdpa",),
    params={
        "attn_mask": (None, "bool", "float"),
        "masked": lambda p: MASKED if p.attn_mask else (None,),
        "is_causal": lambda p: (None,) if p.attn_mask else (None, True),
        "scale": (None, 0.25),
        "enable_gqa": (None, True),
        "value_features": (None, 3),
        "heads": (1, 2),
        "features": (1, 4),
        "queries": range(1, 5),
        "keys": range(1, 5),
    },
    inputs=attended,
    dynamic=("queries", "keys"),
    torch=lambda torch, p, query, key, value, mask=None: (
        torch.nn.functional.scaled_dot_product_attention(
            query,
            key,
            value,
            mask,
            **given(is_causal=p.is_causal, scale=p.scale, enable_gqa=p.enable_gqa),
        )
    ),
    error="stable",
)

embedding = Spec(
    "embedding",
    **changed(
        tensor(("int64", "int32"), ranks=(2, 1, 3), rows=(5, 1), padding_idx=(None, 0, -1)),
        inputs=lambda p: {
            "x": Tensor(shape(p), p.dtype, fill=indices(0, p.rows)),
            "weight": Tensor((p.rows, 3), weight=True),
        },
    ),
    torch=lambda torch, p, x, weight: torch.nn.functional.embedding(
        x, weight, **given(padding_idx=p.padding_idx)
    ),
    tf=lambda tf, p, x, weight: tf.nn.embedding_lookup(weight, x),
    error="exact",
)
