"""A case: one point of a spec's space with its input values, as plain data."""

import hashlib
from functools import cached_property
from typing import Any, Literal

import msgspec
import numpy as np

from oracle.core.precision import DEFAULT
from oracle.spec import Params


def frozen(value: Any) -> Any:
    """Lists as tuples, so that a value is the same before and after it was stored."""
    return tuple(map(frozen, value)) if isinstance(value, (list, tuple)) else value


class Case(msgspec.Struct, dict=True):
    params: dict[str, Any]
    constants: dict[str, np.ndarray]
    # The runtime inputs at each size. The first is the size that is traced.
    runs: list[dict[str, np.ndarray]]
    # input -> [(axis, symbol)]
    symbols: dict[str, list[tuple[int, str]]] = {}

    def __post_init__(self) -> None:
        self.params = {name: frozen(value) for name, value in self.params.items()}

    @cached_property
    def id(self) -> str:
        digest = hashlib.sha256(repr(sorted(self.params.items())).encode())
        for inputs in (self.constants, *self.runs):
            for name, array in inputs.items():
                digest.update(f"{name}{array.shape}{array.dtype}".encode() + array.tobytes())
        return digest.hexdigest()[:16]

    @property
    def p(self) -> Params:
        return Params(**self.params)

    @property
    def shapes(self) -> Literal["static", "dynamic"]:
        return "dynamic" if self.symbols else "static"

    @property
    def precision(self) -> str:
        return self.params.get("precision", DEFAULT)

    @property
    def elements(self) -> int:
        return sum(array.size for array in self.inputs(0).values())

    @property
    def empty(self) -> bool:
        return any(array.size == 0 for array in self.inputs(0).values())

    def inputs(self, run: int) -> dict[str, np.ndarray]:
        return self.runs[run] | self.constants

    def widened(self) -> "Case":
        """The same numbers in float32, for a route whose converter lowers the precision."""

        def widen(inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
            return {
                n: a.astype(DEFAULT) if a.dtype == self.precision else a for n, a in inputs.items()
            }

        return Case(self.params, widen(self.constants), [*map(widen, self.runs)], self.symbols)


def in_float64(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name: a.astype("float64") if a.dtype.kind == "f" else a for name, a in arrays.items()}
