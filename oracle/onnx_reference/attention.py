"""The attention ops of the domain `com.microsoft`, by their published definitions."""

from typing import Any

import numpy as np

from oracle.onnx_reference.contrib import Array, MicrosoftOp, padded, plus, refuse


def in_heads(x: Array, heads: int) -> Array:
    """As (batch, head, position, channel)."""
    return x if x.ndim == 4 else x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)


def merged(x: Array) -> Array:
    return x.swapaxes(1, 2).reshape(len(x), x.shape[2], -1)


def scores_of(query: Array, key: Array, scale: float) -> Array:
    """A scale of 0 stands for the usual one."""
    return query @ key.swapaxes(-1, -2) * (float(scale or 0) or query.shape[-1] ** -0.5)


def weighted(scores: Array, value: Array) -> Array:
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return merged((weights / weights.sum(-1, keepdims=True)).astype(value.dtype) @ value)


def rotated(x: Array, cos: Array, sin: Array, is_interleaved: bool) -> Array:
    """`x` is in heads. The tables have a row for each item of the batch and each position."""
    half, y = cos.shape[-1], x.copy()
    first, second = (
        (slice(0, 2 * half, 2), slice(1, 2 * half, 2))
        if is_interleaved
        else (slice(0, half), slice(half, 2 * half))
    )
    y[..., first] = x[..., first] * cos[:, None] - x[..., second] * sin[:, None]
    y[..., second] = x[..., second] * cos[:, None] + x[..., first] * sin[:, None]
    return y


def attended(query: Array, key: Array, value: Array, mask: Any, bias: Any, **given: Any) -> Array:
    """The mask has each sequence's length, or a flag for each key."""
    scores, keys = plus(scores_of(query, key, given.get("scale", 0)), bias), np.arange(key.shape[2])
    if mask is not None:
        refuse(mask_of_ranges=mask.ndim == 1 and len(mask) != len(query), mask_4d=mask.ndim > 3)
        kept = keys < mask[:, None] if mask.ndim == 1 else mask > 0
        kept = kept[:, None, None] if kept.ndim == 2 else kept[:, None]
        scores = np.where(kept, scores, scores + float(given.get("mask_filter_value", -10000)))
    if given.get("unidirectional"):
        scores = np.where(keys <= keys[-query.shape[2] :, None], scores, -np.inf)
    return weighted(scores, value)


class RotaryEmbedding(MicrosoftOp):
    def _run(self, x: Array, at: Array, cos: Array, sin: Array, **given: Any) -> tuple[Array]:
        refuse(is_packed_batching=given.get("is_packed_batching"))
        heads = in_heads(x, given.get("num_heads") or x.shape[-1] // (2 * cos.shape[-1]))
        at = at.reshape(1, 1) + np.arange(heads.shape[2]) if at.size == 1 else at
        y = rotated(heads, cos[at], sin[at], given.get("interleaved", 0))
        return (y if x.ndim == 4 else merged(y),)


class Attention(MicrosoftOp):
    def _run(self, x: Array, weights: Array, *more: Any, num_heads: int, **given: Any) -> Any:
        bias, mask, past, extra = padded(more, 4)
        refuse(do_rotary=given.get("do_rotary"), shared=given.get("past_present_share_buffer"))
        sizes = given.get("qkv_hidden_sizes", [weights.shape[1] // 3] * 3)
        parts = np.split(plus(x @ weights, bias), np.cumsum(sizes)[:2], -1)
        query, key, value = (in_heads(each, num_heads) for each in parts)
        if past is not None:
            key, value = np.concatenate([past, np.stack([key, value])], 3)
        y = attended(query, key, value, mask, extra, **given)
        return (y, np.stack([key, value])) if self.output[1:] else (y,)


class MultiHeadAttention(MicrosoftOp):
    def _run(self, *inputs: Any, num_heads: int, **given: Any) -> Any:
        *parts, bias, mask, extra, past_key, past_value, shared = padded(inputs, 9)
        refuse(packed=parts[2] is None, shared=shared is not None, scores=any(self.output[3:]))
        if bias is not None:
            shifts = np.split(bias, [parts[0].shape[-1], 2 * parts[0].shape[-1]])
            parts = [x + b if x.ndim == 3 else x for x, b in zip(parts, shifts, strict=True)]
        query, key, value = (in_heads(each, num_heads) for each in parts)
        if past_key is not None:
            key, value = np.concatenate([past_key, key], 2), np.concatenate([past_value, value], 2)
        return (attended(query, key, value, mask, extra, **given), key, value)[: len(self.output)]


class GroupQueryAttention(MicrosoftOp):
    """Only for whole sequences: what it gives for a padded one is not defined."""

    def _run(self, *inputs: Any, num_heads: int, kv_num_heads: int, **given: Any) -> Any:
        query, key, value, past_key, past_value, last, total, *more = padded(inputs, 12)
        cos, sin, at, extra, sink = more
        refuse(smooth_softmax=given.get("smooth_softmax", 0) > 0, head_sink=sink is not None)
        if key is None:
            packed = in_heads(query, num_heads + 2 * kv_num_heads)
            query, key, value = np.split(packed, [num_heads, num_heads + kv_num_heads], 1)
        query = in_heads(query, num_heads)
        key, value = in_heads(key, kv_num_heads), in_heads(value, kv_num_heads)
        keys = np.arange(total.item())
        new, past = keys[-query.shape[2] :], 0 if past_key is None else past_key.shape[2]
        if (last.ravel() != keys[-1]).any() or past != new[0]:
            raise IndexError("the lengths of the sequences are not that of the cache")
        if given.get("do_rotary"):
            at, is_interleaved = new[None] if at is None else at, given.get("rotary_interleaved", 0)
            query, key = (rotated(x, cos[at], sin[at], is_interleaved) for x in (query, key))
        if past_key is not None:
            key, value = np.concatenate([past_key, key], 2), np.concatenate([past_value, value], 2)
        wide_key, wide_value = (x.repeat(num_heads // kv_num_heads, 1) for x in (key, value))
        scores = scores_of(query, wide_key, given.get("scale", 0))
        if cap := float(given.get("softcap", 0)):
            scores = cap * np.tanh(scores / cap)
        window, back = given.get("local_window_size", -1), new[:, None] - keys
        is_seen = (back >= 0) & ((back < window) | (window < 0))
        y = weighted(np.where(is_seen, plus(scores, extra), -np.inf), wide_value)
        return (y, key, value)[: len(self.output)]
