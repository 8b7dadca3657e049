"""The calls that a server makes of a generative model, each as a module of tensors."""

import inspect
from collections.abc import Iterable
from typing import Any

import torch
from transformers.modeling_outputs import BaseModelOutput

from oracle.frameworks.decoders.cache import Layers, cache_of, tensors_of, windows_of, with_encoder


class Served(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model, self.training = model, False


class Decoder(Served):
    """New tokens and the cache give logits and the next cache. The mask covers all tokens."""

    def __init__(self, model: Any, takes_positions: bool = True) -> None:
        super().__init__(model)
        self.windows = windows_of(model.config)
        parameters = inspect.signature(model.forward).parameters
        self._passes_positions = takes_positions and "position_ids" in parameters

    def forward(
        self,
        input_ids: Any,
        attention_mask: Any,
        position_ids: Any = None,
        past_key_values: Any = (),
    ) -> dict[str, Any]:
        seen = attention_mask.shape[1] - input_ids.shape[1]
        own = [input_ids] if position_ids is None else [input_ids, position_ids]
        _are_equal([*own, attention_mask, *_tensors(past_key_values)], 0)
        _are_equal(own, 1)
        for window in {*self.windows}:
            pairs = zip(past_key_values, self.windows, strict=False)
            keys = _keys_and_values([layer for layer, own_window in pairs if own_window == window])
            _are_equal(keys, 2)
            if keys and not window:
                torch._check(attention_mask.shape[1] == keys[0].shape[2] + input_ids.shape[1])
        cache = cache_of(past_key_values, self.model.config, seen) if past_key_values else None
        result = self.model(
            input_ids=input_ids,
            attention_mask=attention_mask,
            past_key_values=cache,
            use_cache=True,
            return_dict=True,
            **({"position_ids": position_ids} if self._passes_positions else {}),
        )
        return {"logits": result.logits, "present": tensors_of(result.get("past_key_values"))}


class Encoder(Served):
    """It also gives the keys and values that each layer of the decoder makes of its output."""

    def forward(self, **inputs: Any) -> dict[str, Any]:
        hidden = self.model.get_encoder()(**inputs, return_dict=True).last_hidden_state
        # They do not depend on the decoder's tokens, so the rest of this call is dropped.
        result = self.model(
            encoder_outputs=BaseModelOutput(hidden),
            decoder_input_ids=torch.zeros(hidden.shape[0], 1, dtype=torch.int64),
            use_cache=True,
            return_dict=True,
        )
        layers = tensors_of(result.past_key_values.cross_attention_cache)
        return {"last_hidden_state": hidden, "present": [{"encoder": each} for each in layers]}


class AttendingDecoder(Served):
    """The decoder of an `Encoder`. Each layer's past has an "encoder" and a "decoder" part."""

    def __init__(self, model: Any, width: int) -> None:
        """`width` is that of the encoder's output."""
        super().__init__(model)
        self._width = width

    def forward(
        self, input_ids: Any, past_key_values: Any, encoder_attention_mask: Any = None
    ) -> dict[str, Any]:
        crossed = [each["encoder"] for each in past_key_values]
        own = [each["decoder"] for each in past_key_values if "decoder" in each]
        masks = {} if encoder_attention_mask is None else {"attention_mask": encoder_attention_mask}
        _are_equal([input_ids, *masks.values(), *_tensors([*crossed, *own])], 0)
        _are_equal(_tensors(own), 2)
        _are_equal(_tensors(crossed), 2)
        batch, _, length, _ = crossed[0]["key"].shape
        for mask in masks.values():
            torch._check(mask.shape[1] == length)
        seen, config = own[0]["key"].shape[2] if own else 0, self.model.config
        result = self.model(
            # With its keys and values in the cache, only the shape of this is read.
            encoder_outputs=BaseModelOutput(torch.zeros(batch, length, self._width)),
            decoder_input_ids=input_ids,
            past_key_values=with_encoder(
                cache_of(own or [{}] * len(crossed), config, seen), crossed
            ),
            use_cache=True,
            return_dict=True,
            **masks,
        )
        layers = tensors_of(result.past_key_values.self_attention_cache)
        return {"logits": result.logits, "present": [{"decoder": each} for each in layers]}


class ZerosWhereNoKeyIsSeen(torch.overrides.TorchFunctionMode):
    """Writes out that torch's attention gives zeros for such a query, which converters lose."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), keywords: Any = None
    ) -> Any:
        result, mask = function(*args, **(keywords or {})), (keywords or {}).get("attn_mask")
        is_attention = function is torch.nn.functional.scaled_dot_product_attention
        if is_attention and mask is not None and mask.dtype is torch.bool:
            return torch.where(mask.to(result.dtype).sum(-1, True) > 0, result, 0.0)
        return result


def _tensors(layers: Layers) -> list[Any]:
    return [tensor for layer in layers for tensor in layer.values()]


def _keys_and_values(layers: Layers) -> list[Any]:
    return [layer[name] for layer in layers for name in ("key", "value") if name in layer]


def _are_equal(tensors: Iterable[Any], axis: int) -> None:
    """So that an export has one symbol for all these sizes."""
    sizes = [each.shape[axis] for each in tensors]
    for size in sizes[1:]:
        torch._check(size == sizes[0])
