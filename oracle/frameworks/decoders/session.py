"""The calls that a server makes while it generates, with each cache from the call before."""

import copy
from typing import Any

import numpy as np
import torch

from oracle.frameworks.decoders.modules import AttendingDecoder, Decoder
from oracle.generate.model_inputs import resized


class Session:
    """One batch of sequences. `arguments` are those of its last call."""

    def __init__(self, module: Decoder | AttendingDecoder, fixed: dict[str, Any]) -> None:
        """`fixed` has what an encoder gave, and for a decoder alone, whether it takes positions."""
        self.module, self._fixed = module, fixed
        self.arguments: dict[str, Any] = {}
        self.logits: Any = None
        self._mask: Any = None
        self._past: list[dict[str, Any]] = []

    @property
    def length(self) -> int:
        return 0 if self._mask is None else self._mask.shape[1]

    @property
    def elements_per_token(self) -> int:
        return sum(x[:, :, :1].numel() for x in self._attention_tensors())

    def feed(self, tokens: Any, mask: Any = None) -> "Session":
        """The session after these tokens. This one stays as it is."""
        after, mask = copy.copy(self), torch.ones_like(tokens) if mask is None else mask
        after._mask = mask if self._mask is None else torch.cat([self._mask, mask], 1)
        past = self._past or _emptied(after._call(tokens, [])["present"])
        result = after._call(tokens, past)
        after.logits, after._past = result["logits"], result["present"]
        return after

    def decode(self) -> "Session":
        """After the likeliest next token."""
        return self.feed(self.logits[:, -1:].argmax(-1))

    def grown(self, length: int) -> "Session":
        """As if after so many tokens, with its own keys and values repeated."""
        after, windows = copy.copy(self), getattr(self.module, "windows", ())
        after._mask = torch.ones(len(self._mask), length, dtype=self._mask.dtype)
        after._past = copy.deepcopy(self._past)
        for place, layer in enumerate(after._past):
            own, window = layer.get("decoder", layer), windows[place] if windows else 0
            for name in own.keys() & {"key", "value"}:
                shape = [*own[name].shape]
                shape[2] = min(length, window - 1) if window else length
                own[name] = torch.tensor(np.ascontiguousarray(resized(own[name].numpy(), shape)))
        return after

    def _attention_tensors(self) -> list[Any]:
        layers = [each.get("decoder", each) for each in self._past]
        return [each[name] for each in layers for name in ("key", "value") if name in each]

    def _call(self, tokens: Any, past: list[dict[str, Any]]) -> dict[str, Any]:
        arguments = {"input_ids": tokens}
        if isinstance(self.module, Decoder):
            arguments["attention_mask"] = self._mask
            if self._fixed["takes_positions"]:
                positions = (self._mask.cumsum(1) - 1).clamp(min=0)
                arguments["position_ids"] = positions[:, -tokens.shape[1] :].contiguous()
        else:
            crossed = self._fixed["present"]
            past = [
                own | each for own, each in zip(past or [{}] * len(crossed), crossed, strict=True)
            ]
            arguments |= {name: x for name, x in self._fixed.items() if name != "present"}
        self.arguments = arguments | {"past_key_values": past}
        with torch.no_grad():
            return _contiguous(self.module(**self.arguments))


def _contiguous(tree: Any) -> Any:
    """As a runtime gives them."""
    if isinstance(tree, dict):
        return {name: _contiguous(each) for name, each in tree.items()}
    return [*map(_contiguous, tree)] if isinstance(tree, list) else tree.contiguous()


def _emptied(tree: Any, name: str = "") -> Any:
    """The cache before the first token: with no keys and values, and any other state at zero."""
    if isinstance(tree, dict):
        return {key: _emptied(each, key) for key, each in tree.items()}
    if isinstance(tree, list):
        return [*map(_emptied, tree)]
    return tree[:, :, :0].contiguous() if name in ("key", "value") else torch.zeros_like(tree)
