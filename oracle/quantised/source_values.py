"""What a lossy model is held to: the values that its source computed on the same inputs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from oracle.quantised.graph import Array


@dataclass
class SourceValues:
    activations: list[Array] = field(default_factory=list)
    # (elements, low, high) for each op that only clamps, such as a relu. A quantiser may replace
    # such an op by the range of a tensor.
    clamps: list[Sequence[float]] = field(default_factory=list)

    def add(self, result: Array, inputs: Iterable[Array]) -> None:
        self.activations.append(result)
        low, high = float(result.min()), float(result.max())
        for x in (each for each in inputs if each.shape == result.shape):
            ends = low if x.min() < low else -np.inf, high if x.max() > high else np.inf
            if np.isfinite(ends).any() and np.array_equal(x.clip(low, high), result):
                self.clamps.append((result.size, *ends))

    def save(self, file: str) -> None:
        np.savez(file, np.array(self.clamps), *self.activations)

    @classmethod
    def load(cls, file: str) -> "SourceValues":
        clamps, *arrays = np.load(file).values()
        return cls(arrays, clamps.tolist())
