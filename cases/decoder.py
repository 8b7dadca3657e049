"""Parts of a decoder, written out of plain ops as model libraries do."""

from typing import Any

from oracle import Call, Params, Spec, Tensor

from .strategies import indices

# The positions that a cache has room for.
CAPACITY = 8


def rotary_torch(torch: Any, p: Params, x: Any, cos: Any, sin: Any) -> Any:
    half = p.rotated // 2
    if p.pairs == "halves":
        a, b = x[..., :half], x[..., half : p.rotated]
        y = x[..., : p.rotated] * torch.cat([cos, cos], -1)
        y = y + torch.cat([-b, a], -1) * torch.cat([sin, sin], -1)
    else:
        a, b = x[..., 0 : p.rotated : 2], x[..., 1 : p.rotated : 2]
        y = torch.stack([a * cos - b * sin, a * sin + b * cos], -1).flatten(-2)
    return torch.cat([y, x[..., p.rotated :]], -1) if p.kept else y


def rotary_tf(tf: Any, p: Params, x: Any, cos: Any, sin: Any) -> Any:
    a, b = tf.split(x[..., : p.rotated], 2, -1)
    y = tf.concat([a * cos - b * sin, a * sin + b * cos], -1)
    return tf.concat([y, x[..., p.rotated :]], -1) if p.kept else y


def grouped_torch(torch: Any, p: Params, query: Any, key: Any, value: Any) -> Any:
    def repeated(x: Any) -> Any:
        if p.repeat == "repeat_interleave":
            return x.repeat_interleave(p.group, 1)
        return x[:, :, None].expand(-1, -1, p.group, -1, -1).flatten(1, 2)

    return torch.nn.functional.scaled_dot_product_attention(
        query, repeated(key), repeated(value), is_causal=p.is_causal
    )


def grouped_tf(tf: Any, p: Params, query: Any, key: Any, value: Any) -> Any:
    key, value = tf.repeat(key, p.group, 1), tf.repeat(value, p.group, 1)
    return tf.nn.softmax(tf.matmul(query, key, transpose_b=True) / 2) @ value


def cached(p: Params) -> dict[str, Tensor | None]:
    def positions(draw: Any) -> Any:
        start = indices(0, CAPACITY - p.tokens + 1)(draw)[0]
        return range(start, start + p.tokens)

    by_index = p.update in ("index_copy", "index")
    return {
        "cache": Tensor((p.batch, p.heads, CAPACITY, p.features)),
        "new": Tensor((p.batch, p.heads, p.tokens, p.features)),
        "position": Tensor((p.tokens,), "int64", fill=positions) if by_index else None,
    }


def update_torch(torch: Any, p: Params, cache: Any, new: Any, position: Any = None) -> Any:
    if p.update == "append":
        return torch.cat([cache, new], -2)
    if p.update == "slide":
        return torch.cat([cache[:, :, p.tokens :], new], -2)
    cache = cache.clone()
    if p.update == "index_copy":
        cache.index_copy_(2, position, new)
    elif p.update == "index":
        cache[:, :, position] = new
    else:
        cache[:, :, 2 : 2 + p.tokens] = new
    return cache


rotary_embedding = Spec(
    "rotary_embedding",
    params={
        "batch": (1, 2, 3),
        "pairs": ("halves", "interleaved"),
        "rotated": (4, 2, 8),
        "kept": (0, 2),
        "heads": (1, 2),
        "length": range(1, 5),
    },
    inputs=lambda p: {
        "x": Tensor((p.batch, p.heads, p.length, p.rotated + p.kept)),
        **dict.fromkeys(("cos", "sin"), Tensor((p.length, p.rotated // 2), weight=True)),
    },
    dynamic=("length",),
    torch=rotary_torch,
    tf=Call(rotary_tf, only=lambda p: p.pairs == "halves"),
    error="formula",
)

grouped_query_attention = Spec(
    "grouped_query_attention",
    params={
        "batch": (1, 2, 3),
        "repeat": ("expand", "repeat_interleave"),
        "is_causal": (False, True),
        "group": (2, 1, 3),
        "heads": (2, 1),
        "queries": range(1, 4),
        "keys": range(2, 5),
    },
    inputs=lambda p: {
        "query": Tensor((p.batch, p.heads * p.group, p.queries, 4)),
        **dict.fromkeys(("key", "value"), Tensor((p.batch, p.heads, p.keys, 4))),
    },
    dynamic=("keys",),
    torch=grouped_torch,
    tf=Call(grouped_tf, only=lambda p: p.repeat == "repeat_interleave" and not p.is_causal),
    error="stable",
)

kv_cache_update = Spec(
    "kv_cache_update",
    params={
        "batch": (1, 2, 3),
        "update": ("append", "slide", "slice", "index", "index_copy"),
        "tokens": (1, 3),
        "heads": (1, 2),
        "features": range(1, 5),
    },
    inputs=cached,
    torch=update_torch,
    error="exact",
)
