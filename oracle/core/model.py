"""What crosses the pipe about a model."""

from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from oracle.core.case import Case
from oracle.core.finding import Input
from oracle.core.precision import DEFAULT
from oracle.core.verdict import Reference, Verdict

Arrays = dict[str, np.ndarray]


class Dynamic(Struct, frozen=True):
    """An axis whose size varies."""

    # Empty for every input.
    input: str
    axis: int
    # The range of its sizes, if one was given.
    sizes: tuple[int, int] | None = None


class InputPlan(Struct):
    """What a model is to be tried on."""

    # Each is one set of inputs. Without any, the model's own are used, or some are generated.
    inputs: list[Arrays] = []
    dynamic: list[Dynamic] = []
    precision: str = DEFAULT
    # For `oracle fix`: a module keeps its signature, and runs are added for a final check.
    ships: bool = False


class Observed(Struct):
    """What the source model itself gave."""

    case: Case
    # For each run of the case, by their paths in the model's result.
    outputs: list[Arrays] = []
    # Why they cannot serve as a reference.
    missing: str = ""
    notes: list[str] = []
    # How many of the last runs are for a final check.
    held_out: int = 0


class Captured(Struct, tag=True):
    """A live model as files, which is the form in which it reaches a worker."""

    observed: Observed
    # By their suffixes: each file, or how the stage that was to make it failed.
    files: dict[str, str]
    failures: dict[str, Verdict] = {}

    @property
    def graph_file(self) -> str:
        """The file that is best for cutting into pieces."""
        return next(iter(self.files.values()))


class Node(Struct):
    """One op of a model's graph."""

    name: str
    op: str
    # Names of values.
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any] = {}
    module: str = ""
    line: str = ""
    # Arithmetic on sizes. It has no data of its own, so it goes along with the nodes that use it.
    computes_sizes: bool = False
    # The tensors that it read, once it has run.
    tensors: list[Input] = []
    # Equal for nodes that differ only in the values of their inputs.
    key: str = ""
    # Equal for nodes of one op whose inputs have the same dtypes and ranks.
    kind: str = ""
    # Whether a result is beyond the range of the check's precision.
    overflows: bool = False
    # Whether its weights are large.
    has_large_weights: bool = False
    # Whether its outputs share memory with its first input, and whether it writes to that.
    is_view: bool = False
    is_in_place: bool = False
    # For a node in a branch: each predicate, and the value that it must have for the node to run.
    branch: list[tuple[str, bool]] = []


class Piece(Struct, tag=True):
    """A model or a part of one, with its inputs and its right outputs."""

    case: Case
    reference: Reference
    # A model's file; or the text of `op`, a function of torch tensors.
    file: str = ""
    text: str = ""
    # An `.npz` file that holds the case's constants, if they are large.
    weights: str = ""
    # Why a pass would prove nothing, and why a wrong output would not be the backend's fault.
    unprovable: str = ""
    unstable: str = ""
    # Whether an input is already beyond the range of the case's precision.
    input_overflows: bool = False
    # For a quantised file: an `.npz` file for each run, with what its source computed.
    source_values: list[str] = []
    # How many of the last runs are only for a final check, or for the proof of a rewrite.
    held_out: int = 0

    @property
    def searched(self) -> "Piece":
        """Without the runs that are held out."""
        count = len(self.case.runs) - self.held_out
        case = replace(self.case, runs=self.case.runs[:count])
        reference = replace(self.reference, runs=self.reference.runs[:count])
        return replace(self, case=case, reference=reference, held_out=0)


class Layer(Struct):
    """How far one value inside a model is from its reference."""

    node: str
    op: str
    # The largest error of an element, as a share of its bound. Infinite for a wrong shape.
    share: float


def argument(value: str) -> str:
    """A value's name as an input of a torch piece. An exporter may give the plain one to a node."""
    return f"{value}_in"
