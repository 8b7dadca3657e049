"""A generative model's own call, made of its files. `run.py` holds this."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

Model = Callable[..., dict[str, Any]]
# For each layer, the shape of each of its tensors at the first call, without the batch.
Shapes = Sequence[Mapping[str, Sequence[int]]]


class Cache(list):  # type: ignore[type-arg]
    """For each layer, a dict of arrays. A window holds fewer tokens than the cache has `seen`."""

    seen = 0


def empty_cache(shapes: Shapes, batch: int) -> list[dict[str, np.ndarray]]:
    return [{name: np.zeros((batch, *x), "float32") for name, x in each.items()} for each in shapes]


def as_layers(past: Any) -> list[Any]:
    """A layer may also be a pair of keys and values, as one of the library's own cache is."""
    return [
        each if isinstance(each, Mapping) else {"key": each[0], "value": each[1]} for each in past
    ]


def usual_positions(mask: np.ndarray, counts: str) -> np.ndarray:
    """Those that the source takes where it is given none."""
    if counts == "all" or mask.all():
        return np.arange(mask.shape[1])
    if not counts:
        raise ValueError("pass position_ids, since the mask has padding")
    return np.maximum(mask.cumsum(1) - 1, 0)


def decoder_of(step: Model, shapes: Shapes, counts: str, most_held: int | None) -> Model:
    def model(
        input_ids: Any,
        attention_mask: Any = None,
        position_ids: Any = None,
        past_key_values: Any = None,
    ) -> dict[str, Any]:
        batch, count = np.shape(input_ids)
        past = as_layers(past_key_values) if past_key_values else empty_cache(shapes, batch)
        if attention_mask is None:
            held = max((np.shape(each["key"])[2] for each in past if "key" in each), default=0)
            if held == most_held and not hasattr(past_key_values, "seen"):
                raise ValueError("pass attention_mask, since a full window hides the length")
            attention_mask = np.ones((batch, getattr(past_key_values, "seen", held) + count), int)
        seen = np.shape(attention_mask)[1]
        if position_ids is None:
            position_ids = usual_positions(np.asarray(attention_mask), counts)[..., -count:]
        result = step(
            input_ids=input_ids,
            attention_mask=attention_mask,
            position_ids=np.broadcast_to(position_ids, (batch, count)),
            past_key_values=past,
        )
        present = [*result["present"], *[None] * len(shapes)][: len(shapes)]
        cache = Cache(each or {} for each in present)
        cache.seen = seen
        return {"logits": result["logits"], "past_key_values": cache}

    return model


def encoder_decoder_of(encode: Model, step: Model, shapes: Shapes, names: Sequence[str]) -> Model:
    """`names` are those of the encoder's inputs."""

    def model(
        *args: Any, decoder_input_ids: Any, past_key_values: Any = None, **inputs: Any
    ) -> dict[str, Any]:
        """The encoder runs only on a call that has no cache."""
        masks = {}
        if any(name not in names and each is not None for name, each in inputs.items()):
            raise TypeError(f"the files take only {', '.join(names)} and decoder_input_ids")
        if "input_ids" in names and "attention_mask" in names:
            inputs |= dict(zip(("input_ids", "attention_mask"), args, strict=False))
            if inputs.get("attention_mask") is None:
                inputs["attention_mask"] = np.ones(np.shape(inputs["input_ids"]), int)
            args, masks = (), {"encoder_attention_mask": inputs["attention_mask"]}
        if not past_key_values:
            empty = empty_cache(shapes, len(decoder_input_ids))
            crossed = encode(*args, **inputs)["present"]
            past_key_values = [{"decoder": x, **y} for x, y in zip(empty, crossed, strict=True)]
        result = step(input_ids=decoder_input_ids, past_key_values=past_key_values, **masks)
        pairs = zip(past_key_values, result["present"], strict=True)
        return {"logits": result["logits"], "past_key_values": [old | new for old, new in pairs]}

    return model


def greedy(
    model: Model, inputs: dict[str, Any], fed: str, count: int, ends: Sequence[int]
) -> np.ndarray:
    """The likeliest next tokens of each row, until all have ended. They go to the input `fed`."""
    inputs, tokens = dict(inputs), np.zeros((len(inputs[fed]), 0), int)
    is_alone = fed == "input_ids"
    if is_alone and inputs.get("attention_mask") is None:
        inputs["attention_mask"] = np.ones(np.shape(inputs[fed]), int)
    while tokens.shape[1] < count and not np.isin(tokens, ends).any(1).all():
        if is_alone:
            positions = np.maximum(np.cumsum(inputs["attention_mask"], 1) - 1, 0)
            inputs["position_ids"] = positions[:, -np.shape(inputs[fed])[1] :]
        result = model(**inputs)
        following = result["logits"][:, -1:].argmax(-1)
        # A row that has ended repeats its last token.
        has_ended = np.isin(tokens, ends).any(1)
        following[has_ended] = tokens[has_ended, -1:] if tokens.size else 0
        tokens = np.concatenate([tokens, following], 1)
        inputs |= {fed: following, "past_key_values": result["past_key_values"]}
        if is_alone:
            inputs["attention_mask"] = np.pad(
                inputs["attention_mask"], [(0, 0), (0, 1)], constant_values=1
            )
    return tokens
