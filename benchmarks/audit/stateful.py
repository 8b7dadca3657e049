"""Models that remember their earlier calls, so that the audit's inputs are one long sequence."""

from typing import Any

import numpy as np
import torch
from torch import nn


class StreamingNetwork(nn.Module):
    """Two dilated causal convolutions, each of which keeps the samples that it will need."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Conv1d(4, 4, 3, dilation=each) for each in (1, 4))
        self.register_buffer("near", torch.zeros(1, 4, 2))
        self.register_buffer("far", torch.zeros(1, 4, 8))

    def forward(self, x: Any) -> Any:
        for layer, past in zip(self.layers, (self.near, self.far), strict=True):
            x = torch.cat([past, x], 2)
            past.copy_(x[..., -past.shape[2] :])
            x = layer(x).tanh()
        return x


class WindowedAttention(nn.Module):
    """Each call attends to itself and to the five before it."""

    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Linear(8, 24)
        self.register_buffer("cache", torch.zeros(6, 16))

    def forward(self, x: Any) -> Any:
        query, new = self.project(x).tanh().split([8, 16], 1)
        self.cache = torch.cat([self.cache[1:], new])
        keys, values = self.cache.chunk(2, 1)
        return (query @ keys.T).softmax(1) @ values


def streaming_network() -> tuple[Any, Any]:
    return StreamingNetwork().eval(), torch.randn(1, 4, 5)


def windowed_attention() -> tuple[Any, Any]:
    return WindowedAttention().eval(), torch.randn(1, 8)


def stateful_gru() -> tuple[Any, Any]:
    import keras

    layers = [keras.Input((3, 4), batch_size=2, name="x"), keras.layers.GRU(5, stateful=True)]
    return keras.Sequential(layers), np.random.randn(2, 3, 4).astype("float32")
