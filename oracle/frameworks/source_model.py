"""The model that a route is held to."""

import abc
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from oracle.core.case import Case
from oracle.core.model import Arrays, Declared, InputPlan
from oracle.core.precision import DEFAULT
from oracle.frameworks.graph import Graph
from oracle.generate.size_space import Guard

RANDOM = "the model is random, so no output is the right one: pass its noise in as an input"
TRAINING = "the model is in training mode, so its runs differ: call .eval() on it"
UNSTABLE = "on these inputs, a rounding error can change a shape or an index: pass others"
BFLOAT16 = "a graph that computes in bfloat16 cannot be checked yet: have it use float32"


class NoReference(Exception):
    """The model may be valid, but what should compute its right outputs cannot."""


class Writes(NamedTuple):
    """The names of what a model changes when it is called."""

    buffers: Sequence[str] = ()
    attributes: Sequence[str] = ()
    inputs: Sequence[str] = ()


class Step(NamedTuple):
    """One call of a sequence."""

    inputs: Arrays
    outputs: Arrays
    number: int
    # The calls that a runtime must have had since its reset. None if the caller holds all state.
    earlier: Sequence[Arrays] | None = None
    sequence: str = "a sequence"


class SourceModel(abc.ABC):
    # The lowest that its file has.
    precision = DEFAULT
    # What its graph assumes of the inputs' sizes, and other numbers that it compares them with.
    guards: Sequence[Guard] = ()
    landmarks: Collection[int] = ()
    # Whether it refuses the other side of its own guards, so that nothing says what is right there.
    is_an_export = False
    # State of its own that has become further inputs, which `declared` leaves out. By their names:
    # the buffer or the variable that keeps each, and its value at the first call.
    kept: Mapping[str, str] = {}
    first_state: Mapping[str, np.ndarray] = {}
    # What its file calls the outputs, if that has names of its own.
    output_names: Sequence[str] = ()
    # False where its floats are a cache, which holds only what the model has put there.
    takes_any_values = True
    # What its example is, if that is not simply a first call.
    example_label = ""

    @abc.abstractmethod
    def declared(self, input_plan: InputPlan) -> dict[str, Declared]:
        """The inputs, in the model's order."""

    @abc.abstractmethod
    def run(self, inputs: Arrays, earlier: Sequence[Arrays] = ()) -> Arrays:
        """The outputs by their paths, from a reset and after the `earlier` calls.

        Raises on inputs that the model does not claim to handle.
        """

    @abc.abstractmethod
    def graph(self, inputs: Arrays) -> Graph:
        """A graph that holds at least for these inputs."""

    def writes(self, calls: Sequence[Arrays]) -> Writes:
        return Writes()

    def carries(self) -> dict[str, str]:
        """Each input that holds state -> the path of the output with its next value."""
        return {}

    def steps(self, count: int) -> Iterator[Step] | None:
        """Its sequences, if it knows how it is served. A `count` of 0 asks for the usual one."""
        return None

    def annotate(self, case: Case, paths: Sequence[str]) -> None:  # noqa: B027
        """Add to its case what only the model knows, such as the usual names in a file."""

    def guards_at(self, inputs: Arrays) -> Sequence[Guard]:
        """Those of a graph that is made for these inputs, if another can be made."""
        return ()

    def ranges(self) -> dict[str, tuple[int, int]]:
        """By symbol, the sizes that the file's author has said it is for."""
        return {}

    def example(self) -> Arrays | None:
        """Inputs that the file itself holds."""
        return None

    def for_routes(self, case: Case, folder: str) -> str:
        """A new file for the routes to convert. Empty if its own will do."""
        return ""


def flat_paths(count: int) -> list[str]:
    """The paths of so many outputs, where they have no names."""
    return [f"[{index}]" for index in range(count)] if count > 1 else [""]


def identifier(symbol: str) -> str:
    """Symbols become names in scripts."""
    return "size_" + "".join(each if each.isalnum() else "_" for each in symbol)


def has_size_one(run: Arrays, case: Case) -> bool:
    return any(
        run[name].shape[axis] <= 1 for name, axes in case.symbols.items() for axis, _ in axes
    )
