"""A cache of `transformers` as plain tensors, and back."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from transformers import cache_utils

# For each layer, its tensors by name. A layer that shares another's has none.
Layers = Sequence[Mapping[str, Any]]
ATTENTION = (cache_utils.DynamicLayer, cache_utils.DynamicSlidingWindowLayer)
# The kinds of state that a layer has in place of keys and values.
RECURRENT = ("conv", "recurrent")


class ExportedWindow(cache_utils.DynamicLayer):
    """A sliding window with no branch on how full it is, which an export would freeze."""

    is_sliding = True

    def __init__(self, window: int, seen: Any) -> None:
        super().__init__()
        self.sliding_window, self.seen = window, seen

    def get_seq_length(self) -> Any:
        return self.seen

    def get_mask_sizes(self, query_length: Any) -> tuple[Any, Any]:
        held = self.keys.shape[-2]
        return held + query_length, self.seen - held

    def update(self, keys: Any, values: Any, *args: Any, **keywords: Any) -> tuple[Any, Any]:
        self.seen = self.seen + keys.shape[-2]
        keys, values = super().update(keys, values)
        length = keys.shape[-2]
        # A slice would make the export ask which of the two is smaller.
        kept = torch.arange(torch.sym_max(length - self.sliding_window + 1, 0), length)
        self.keys, self.values = keys.index_select(2, kept), values.index_select(2, kept)
        return keys, values


def tensors_of(cache: Any) -> list[dict[str, Any]]:
    """Raises on a cache that holds anything else."""
    if type(cache) is not cache_utils.DynamicCache:
        raise ValueError("it returns none" if cache is None else f"it is a {type(cache).__name__}")
    layers = []
    for layer in cache.layers:
        is_recurrent = isinstance(layer, cache_utils.LinearAttentionLayer)
        if not (is_recurrent or type(layer) in (*ATTENTION, ExportedWindow)):
            raise ValueError(f"it has a {type(layer).__name__}")
        found = {"key": getattr(layer, "keys", None), "value": getattr(layer, "values", None)}
        for kind in RECURRENT if is_recurrent else ():
            found |= {f"{kind}_{i}": each for i, each in getattr(layer, f"{kind}_states").items()}
        layers.append({name: each for name, each in found.items() if each is not None})
    return layers


def windows_of(config: Any) -> list[int]:
    """For each layer: how many positions it attends to, or 0 if it attends to all."""
    return [getattr(x, "sliding_window", 0) for x in cache_utils.DynamicCache(config=config).layers]


def cache_of(layers: Layers, config: Any, seen: Any) -> Any:
    """After `seen` tokens. Outside an export it is the library's own, and so the reference."""
    cache, is_exported = cache_utils.DynamicCache(config=config), torch.compiler.is_exporting()
    # Some configurations give the number of an encoder's layers.
    cache.layers += [cache_utils.DynamicLayer() for _ in layers[len(cache.layers) :]]
    del cache.layers[len(layers) :]
    for place, given in enumerate(layers):
        layer, window = cache.layers[place], getattr(cache.layers[place], "sliding_window", 0)
        if "key" in given and not is_exported:
            held = min(seen, window - 1) if window else seen
            if given["key"].shape[-2] != held:
                raise ValueError(f"after {seen} tokens, layer {place} holds {held}")
        if not (is_exported or seen):
            continue
        if is_exported and type(layer) is cache_utils.DynamicSlidingWindowLayer:
            layer = cache.layers[place] = ExportedWindow(window, seen)
        _fill(layer, given, seen)
    return cache


def _fill(layer: Any, given: Mapping[str, Any], seen: Any) -> None:
    if "key" in given:
        layer.keys, layer.values = given["key"], given["value"]
        layer.device, layer.is_initialized = given["key"].device, True
        layer.cumulative_length = seen
    for name, tensor in given.items():
        kind, _, index = name.partition("_")
        if kind in RECURRENT:
            # The layer writes to it.
            getattr(layer, f"{kind}_states")[int(index)] = tensor.clone()
            getattr(layer, f"is_{kind}_states_initialized")[int(index)] = True
            layer.has_previous_state[int(index)] = True
            layer.cumulative_length_linear = torch.scalar_tensor(seen, dtype=torch.int64)
            layer.dtype, layer.device = tensor.dtype, tensor.device
        if kind == "conv":
            layer.conv_kernel_size[int(index)] = tensor.shape[-1]


def with_encoder(decoder: Any, layers: Layers) -> Any:
    """A decoder's cache, beside the keys and values that it has made of the encoder's output."""
    encoder = cache_utils.DynamicCache()
    for given in layers:
        encoder.layers.append(cache_utils.DynamicLayer())
        _fill(encoder.layers[-1], given, given["key"].shape[-2])
    return cache_utils.EncoderDecoderCache(decoder, encoder)
