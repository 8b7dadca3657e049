"""What crosses the pipe about a model."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from oracle.core.calling import Calling
from oracle.core.case import Case
from oracle.core.finding import Input
from oracle.core.generation import Generation
from oracle.core.precision import DEFAULT, precision_of
from oracle.core.refusal import Refusal
from oracle.core.verdict import Reference, Verdict

Arrays = dict[str, np.ndarray]


class Dynamic(Struct, frozen=True):
    """An axis whose size varies."""

    # Empty for every input.
    input: str
    axis: int
    # The range of its sizes, if one was given.
    sizes: tuple[int, int] | None = None
    # False for an axis that only a converted file says is dynamic, so an export may fix it.
    is_required: bool = True


class Declared(NamedTuple):
    """The dtype and the shape that a model states for an input or an output."""

    dtype: str
    # A dynamic size is its symbol.
    shape: Sequence[int | str]

    def __str__(self) -> str:
        return f"{self.dtype}[{', '.join(map(str, self.shape))}]"


class Constants(Struct):
    """Those of a converted file that say where to look for a difference from its source."""

    # What it compares values or sizes with.
    numbers: list[float] = []
    # Where its slices start and end.
    bounds: list[int] = []
    # For each table that it looks rows up in, a digest of each row.
    tables: list[np.ndarray] = []


class Interface(NamedTuple):
    """A converted file's, in the order in which the backend's last stage takes or gives them."""

    inputs: dict[str, Declared]
    # None where the file does not state the shape.
    outputs: Mapping[str, Declared | None]
    # The lowest that it has.
    precision: str = DEFAULT
    # Each input that takes pixels -> the scale and the bias that the file applies to each channel.
    images: Mapping[str, tuple[list[float], list[float]]] = {}
    constants: Constants = Constants()
    # The one that was chosen, if the file has several.
    signature: str = ""

    @property
    def is_quantised(self) -> bool:
        return precision_of(self.precision).quantised


class InputPlan(Struct):
    """What a model is to be tried on."""

    # Each is one set of inputs. Without any, the model's own are used, or some are generated.
    inputs: list[Arrays] = []
    dynamic: list[Dynamic] = []
    # What it is to ship in. The model is first checked in float32 all the same.
    precision: str = DEFAULT
    # For `oracle fix`: a module keeps its signature.
    ships: bool = False
    # A quantised file with no source gets only other sizes.
    probes: Literal["all", "sizes"] = "all"
    # That of the file that is held to the model, if there is one.
    converted: Interface | None = None
    # Seconds for mending what the export of a module refuses.
    budget: float = 0
    # For a model with state: the calls in a sequence, or 0 for the usual number.
    steps: int = 0
    # The names of each output and the input that the caller passes it back to.
    carry: list[tuple[str, str]] = []
    # Whether the buffers that a module writes to become further inputs and outputs.
    lifts_state: bool = False
    # Which of a model's parts is meant, if it ships as several. Empty for the first.
    part: str = ""


class Observed(Struct):
    """What the source model itself gave."""

    case: Case
    # For each run of the case, by their paths in the model's result.
    outputs: list[Arrays] = []
    # Why they cannot serve as a reference.
    missing: str = ""
    # For each run, the kinds of values that it has. Empty for the user's own.
    labels: list[str] = []
    # The runs that the oracle made up, and those of them that only a final check may see.
    probes: list[int] = []
    held_out: list[int] = []
    # The runs that are steps of a sequence.
    steps: list[int] = []
    # What the runs cover, in one line.
    tried: str = ""
    # Why a pass would prove nothing.
    unprovable: str = ""
    # Each of the model's lines that branches on a size -> the runs that took its other side.
    branches: dict[str, list[int]] = {}
    # The buffers whose values pass from one call to the next.
    state: str = ""


class Captured(Struct, tag=True):
    """A live model as files, which is the form in which it reaches a worker."""

    # By their suffixes: each file, or how the stage that was to make it failed.
    files: dict[str, str]
    # The first of them, which is best for cutting into pieces. It need not exist if there is none.
    graph_file: str
    # The model's first inputs.
    example: Case
    failures: dict[str, Verdict] = {}
    # The line at which a trace has frozen what the inputs' values decide, if there is one.
    frozen: str = ""
    # If the trace computes on sizes: an export with every size dynamic, which does so too.
    sized: str = ""
    # What torch.export refused, and the edits of the source with which the `.pt2` was made.
    refusals: list[Refusal] = []
    diff: str = ""
    # The same for the trace.
    trace_refusals: list[Refusal] = []
    trace_diff: str = ""
    calling: Calling | None = None
    # Its name if the model ships in several parts, and those that follow it.
    part: str = ""
    later_parts: list[str] = []
    generation: Generation | None = None
    # What the verdict must say about the model that was checked.
    notes: list[str] = []

    def graph_files(self, suffix: str) -> list[str]:
        """Those to cut pieces from in turn, for a route that starts from a file of this kind."""
        if not self.files or (suffix == ".pt2" and suffix in self.failures):
            # Its refusals are its blockers.
            return []
        # A trace has views and arithmetic that an export leaves out, and converters fail on them.
        more = [self.files.get(".pt", ""), self.sized] if suffix != ".pt2" else []
        return [*filter(None, dict.fromkeys([self.graph_file, *more]))]

    def as_file(self, whole: "Piece", suffix: str) -> "Piece":
        """The model as that file. It has none if that failed, and its own if none was asked for."""
        has_none = suffix in self.failures or not self.files
        file = "" if has_none else self.files.get(suffix, whole.file)
        return replace(whole, file=file, frozen="" if suffix == ".pt2" else self.frozen)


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
    # Whether it is a loop or a branch whose body is a graph of its own.
    has_body: bool = False
    # Whether its weights are large.
    has_large_weights: bool = False
    # Whether its outputs share memory with its first input, and whether it writes to that.
    is_view: bool = False
    is_in_place: bool = False
    # For a node in a branch: each predicate, and the value that it must have for the node to run.
    branch: list[tuple[str, bool]] = []

    @property
    def at_line(self) -> str:
        """For the end of a sentence about the node."""
        return f", at {self.line}" if self.line else ""


class Cut(Struct):
    """Which piece of a model is wanted."""

    # Those of its nodes.
    places: list[int]
    static: bool = False
    # False where only a conversion is tried, so that no output is compared.
    judged: bool = True
    # The values to return, if not those that the rest of the model reads.
    outputs: list[str] = []
    # Whether to return what every node gives, so that no later node can hide an error.
    exposed: bool = False
    # Whether to add runs on generated values, to prove a rewrite on.
    varied: bool = False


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
    # The runs that are only for a final check, or for the proof of a rewrite.
    held_out: list[int] = []
    # For a whole model, as in `Observed` and `Captured`.
    labels: list[str] = []
    tried: str = ""
    state: str = ""
    frozen: str = ""
    # Where its export differs from the model itself, in words.
    mismatch: str = ""

    def focused(self, failing: Collection[int]) -> Case:
        """The few runs that a search needs: the example, the first probe, and those that fail."""
        runs, first_probe = self.case.runs, self.reference.probes[:1]

        def is_example_sized(run: int) -> bool:
            return all(array.shape == runs[0][name].shape for name, array in runs[run].items())

        # A piece follows the branches of its first run, and is traced at that run's sizes.
        first = [*filter(is_example_sized, failing)][-1:]
        chosen = dict.fromkeys([*first, 0, *first_probe, *failing])
        runs = [runs[each] for each in chosen]
        return replace(self.case, runs=runs, history={}, carried=[], output_names=[])

    @property
    def searched(self) -> "Piece":
        """Without the runs that are held out, which come last."""
        count = min(self.held_out, default=len(self.case.runs))
        case = replace(self.case, runs=self.case.runs[:count])
        reference = replace(self.reference, runs=self.reference.runs[:count])
        return replace(self, case=case, reference=reference, held_out=[])


class Layer(Struct):
    """How far one value inside a model is from its reference."""

    node: str
    op: str
    # The largest error of an element, as a share of its bound. Infinite for a wrong shape.
    share: float


def argument(value: str) -> str:
    """A value's name as an input of a torch piece. An exporter may give the plain one to a node."""
    return f"{value}_in"


def tf_module_of(name: str) -> str:
    """The scope of a TensorFlow node, without the calls that freezing has inlined."""
    return "/".join(part for part in name.split("/")[:-1] if "PartitionedCall" not in part)
