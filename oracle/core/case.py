"""A case: one point of a spec's space with its input values, as plain data."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, Literal

import msgspec
import numpy as np
from msgspec.structs import replace

from oracle.core.casting import call_in
from oracle.core.precision import DEFAULT, precision_of
from oracle.spec import Params

# The axes of an image in that layout, from the slowest in memory to the fastest.
CHANNELS_LAST = [0, 2, 3, 1]


def frozen(value: Any) -> Any:
    """Lists as tuples, so that a value is the same before and after it was stored."""
    return tuple(map(frozen, value)) if isinstance(value, (list, tuple)) else value


class Carried(msgspec.Struct, frozen=True):
    """State that goes from an output of one call to an input of the next."""

    input: str
    # The output's place.
    output: int
    # The buffer or the variable in which the model keeps it. Empty if its caller passes it back.
    own: str = ""


class Case(msgspec.Struct, dict=True):
    params: dict[str, Any]
    constants: dict[str, np.ndarray]
    # The runtime inputs at each size. The first is the size that is traced.
    runs: list[dict[str, np.ndarray]]
    # input -> [(axis, symbol)]
    symbols: dict[str, list[tuple[int, str]]] = {}
    # symbol -> the least and the most of its sizes, where the user gave them
    ranges: dict[str, tuple[int, int]] = {}
    # input -> its axes from the slowest in memory to the fastest, where that is not their order
    layouts: dict[str, list[int]] = {}
    # run -> the runs that are called before it, with no reset. Any other run starts from a reset.
    history: dict[int, list[int]] = {}
    # What a converted file is to call the outputs. Empty if the model has no names for them.
    output_names: list[str] = []
    carried: list[Carried] = []
    # An output's path -> its axis that ends where `attention_mask` does, if nothing reads padding.
    padded: dict[str, int] = {}
    # input or output -> its name in an ONNX file, where a convention has one that is no identifier
    onnx_names: dict[str, str] = {}
    # How many of the first runs a quantiser is calibrated on.
    given: int = 1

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

    def call(self, function: Callable[..., Any], framework: Any, inputs: dict[str, Any]) -> Any:
        """The result of a spec's call on a framework's tensors, in the case's precision."""
        op = partial(function, framework, self.p)
        is_cast = precision_of(self.precision).cast
        return call_in(self.precision, framework, op, inputs) if is_cast else op(**inputs)

    def inputs(self, run: int) -> dict[str, np.ndarray]:
        return self.runs[run] | self.constants

    def sequence(self, run: int) -> list[int]:
        """The calls that are made from a reset to judge a run. It is the last of them."""
        return [*self.history.get(run, ()), run]

    @property
    def is_of_a_model(self) -> bool:
        """Whether it is a user's model or a piece of one, and not a spec's case."""
        return "values" not in self.params

    def hidden_calls(self, run: int) -> list[int]:
        """The earlier calls whose effect is not among the run's own inputs."""
        return [] if self.carried else self.history.get(run, [])

    def for_onnx(self) -> "Case":
        def renamed(by_input: dict[str, Any]) -> dict[str, Any]:
            return {self.onnx_names.get(name, name): each for name, each in by_input.items()}

        return replace(
            self,
            runs=[*map(renamed, self.runs)],
            symbols=renamed(self.symbols),
            layouts=renamed(self.layouts),
            output_names=[self.onnx_names.get(name, name) for name in self.output_names],
        )

    def laid_out(self, run: int) -> dict[str, np.ndarray]:
        """Copies of a run's inputs, each in its own layout."""
        return {n: laid_out(x, self.layouts.get(n, ())) for n, x in self.runs[run].items()}

    def widened(self) -> "Case":
        """The same numbers in float32, for a route whose converter lowers the precision."""

        def widen(inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
            return {
                n: a.astype(DEFAULT) if a.dtype == self.precision else a for n, a in inputs.items()
            }

        return replace(self, constants=widen(self.constants), runs=[*map(widen, self.runs)])


def name_in_pack(name: str, place: int) -> str:
    """That of an input or a symbol of one case, in a graph of several."""
    return f"{name}_{place}"


def layout_of(array: np.ndarray) -> list[int]:
    """Its axes from the slowest in memory to the fastest. Empty if that is their usual order."""
    if 0 in array.strides:
        return []
    if array.flags.c_contiguous:
        return CHANNELS_LAST.copy() if _is_also_channels_last(array) else []
    # An axis of size 1 has the stride of the axis before it in memory.
    order = sorted(range(array.ndim), key=lambda i: (-abs(array.strides[i]), array.shape[i] == 1))
    return [] if order == sorted(order) else order


def _is_also_channels_last(array: np.ndarray) -> bool:
    """With one channel only its strides say so, and an exporter goes by those."""
    if array.ndim != 4 or array.shape[1] != 1 or 1 in array.shape[2:]:
        return False
    return array.strides[1] == array.itemsize


def laid_out(array: np.ndarray, layout: Sequence[int]) -> np.ndarray:
    """A copy, with its axes in that order in memory."""
    if not layout:
        return array.copy()
    return array.transpose(layout).copy().transpose(np.argsort(layout))


def in_float64(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name: a.astype("float64") if a.dtype.kind == "f" else a for name, a in arrays.items()}
