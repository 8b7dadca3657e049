"""What crosses a worker's pipes. Each message is preceded by its length."""

import functools
import re
import struct
import zlib
from importlib.metadata import version
from typing import Any, Literal

import msgspec
import numpy as np
from msgspec import Struct, field

from oracle.core import wire
from oracle.core.calling import Ports
from oracle.core.case import Carried, Case
from oracle.core.change import Change, Reached, Site
from oracle.core.experiment import Experiment
from oracle.core.generation import Generation
from oracle.core.host import Host
from oracle.core.model import Arrays, Captured, Cut, InputPlan, Interface, Node, Observed, Piece
from oracle.core.placement import Placement
from oracle.core.product import Product
from oracle.core.quantisation import Diagnosis, Evidence, SourceRun
from oracle.core.verdict import Measured, Reference, Verdict
from oracle.discovery.sources import Source
from oracle.graphs.graph import Leaf

LENGTH = struct.Struct("<Q")
# Starts a worker's replies. A login shell may print other things first.
HANDSHAKE = b"\noracle worker "


@functools.cache
def protocol() -> str:
    """The version, and a digest of every message's fields. Both ends must have the same."""
    fields = repr(msgspec.inspect.multi_type_info([WorkerRequest, Request, Reply]))
    # A default that is a function is shown with its address.
    digest = zlib.crc32(re.sub(r"0x\w+", "", fields).encode())
    return f"{version('pytest-op-oracle')}+{digest:08x}"


def frame(message: object) -> bytes:
    body = wire.encode_message(message)
    return LENGTH.pack(len(body)) + body


class Prepare(Struct, tag=True):
    """Import these modules. With a backend, also describe it."""

    modules: list[str]
    backend: str = ""
    # Environment variables to set first. They do not cross ssh by themselves.
    variables: dict[str, str] = {}
    # False to only see that they are there.
    imports: bool = True
    # Whether to find an adapter of WebGPU, for this process and its later forks.
    finds_gpu: bool = False


class Identify(Struct, tag=True):
    """Describe all the code behind these modules and this backend, without importing it."""

    modules: list[str]
    backend: str
    # Whether the machine counts too, as it does for a verdict.
    with_host: bool


class Versions(Struct, tag=True):
    """Name the versions of the distributions that these modules come from, without importing."""

    modules: list[str]
    with_requirements: bool = False


class Identity(Struct, tag=True):
    digest: str
    # A package whose code can change with no change of version, if there is one.
    unversioned: str


class ForkRequest(Struct, tag=True):
    """A `Request` for the fork with this role. Work in one fork cannot damage another."""

    role: str
    body: bytes
    # After this long, the fork is killed.
    seconds: float
    # Whether the fork holds something, and so must stay however much it has grown.
    keep: bool = False
    # False to go on with other work. The reply then comes after a `Collect`.
    waits: bool = True


class Collect(Struct, tag=True):
    """Wait for the reply of the fork with this role."""

    role: str


class EndFork(Struct, tag=True):
    """End the fork with this role, if there is one."""

    role: str


class ForkEnded(Struct, tag=True):
    """A fork has ended."""

    # None if it ran out of time.
    status: int | None
    # Whether it had answered before, which may have damaged its memory.
    used: bool


class Ready(Struct, tag=True):
    versions: dict[str, str]
    label: str
    # Modules that are not installed.
    missing: list[str]
    host: Host = field(default_factory=Host)
    # What a reader must know of the adapter.
    notes: list[str] = []


class ReferenceRequest(Struct, tag=True):
    """Compute the right answers."""

    source: Source
    op: str
    framework: str
    # True for the framework's own eager route.
    eager: bool
    cases: list[Case]


class ReferenceReply(Struct, tag=True):
    references: list[Reference]


class SpecCall(Struct, tag=True):
    """A subject: a spec's call, or one of its rewrites. A piece of a torch model is one too."""

    source: Source
    op: str
    rewrite: str = ""
    # An `.npz` file with the constants of the one case.
    weights: str = ""


class Diagnose(Struct):
    """Ask of some runs of a lossy model whether its error is a bug."""

    # One for each run of the case. None for one that is only there for calibration.
    runs: list[SourceRun | None]
    # An `.npz` file with the source's weights. Empty if there is no source.
    weights: str
    # For measuring what each layer costs, on the first run.
    seconds: float
    # Whether another runtime runs the file. This one then only reads the graph, as it is written.
    stands_in: bool = False


class ModelFile(Struct, tag=True):
    """A subject: a file that enters a route after the stage whose product it holds."""

    path: str
    # Whether it is in float32, and the route is to take it to the precision of its case.
    is_to_be_lowered: bool = False
    diagnose: Diagnose | None = None


class Converted(Struct, tag=True):
    """In place of a subject: what some of the route's stages once made of the same cases."""

    product: Product


Subject = SpecCall | ModelFile


class Run(Struct, tag=True):
    """Convert the subject as one graph for all the cases, and run it at each of their sizes."""

    subject: Subject | Converted
    route: str
    cases: list[Case]
    fast: bool = False
    settings: dict[str, Any] = {}
    # Stop after this stage.
    until: str = ""
    experiment: Experiment | None = None
    # The folder in which to save the converted model, if it is wanted.
    output: str = ""
    # A name under which the loaded model is held, and one whose model serves if it is still there.
    hold: str = ""
    resume: str = ""
    # The stages whose products are wanted, by their places counted from 1.
    keeps: list[int] = []


class Step(Struct, tag=True):
    """Sent before each stage, so that a crash or a hang can be placed."""

    stage: str
    run: int = 0
    total: int | None = None
    # That of the stage before. It comes at once, since a later stage may crash.
    product: Product | None = None


class Output(Struct):
    array: np.ndarray
    failure: Verdict | None = None
    # If it is lossy: for an output of a case, or else for a model, whose verdict is `failure`.
    evidence: Evidence | None = None
    diagnosis: Diagnosis | None = None


class RunResult(Struct, tag=True):
    # The flat outputs of each run that finished.
    runs: list[list[Output]] = []
    failure: Verdict | None = None
    output_names: list[str] = []
    placements: list[Placement] = []
    limits: list[str] = []
    ports: Ports | None = None
    has_state: bool = False
    emitted: str = ""
    # For each run, why the exported program does not claim to handle its sizes, if so.
    rejected: list[str] = []
    # How many of the route's stages it has been through.
    passed: int = 0
    # By stage.
    seconds: dict[str, float] = {}


class OracleFault(Struct, tag=True):
    """An exception in a spec or in the oracle."""

    message: str
    # The case's place in the request, if it is known.
    case: int | None = None


class Capture(Struct, tag=True):
    """Call a function that returns a model and its inputs, and write that model to files."""

    # "module:function" or a model of `transformers`, and the folder where it is looked up.
    function: str
    project: str
    input_plan: InputPlan
    # Those of the files that are wanted besides the usual one.
    suffixes: list[str]
    folder: str
    # Functions to call first, since an exporter runs here. Each is "file.py:function".
    setups: list[str] = []
    trust: bool = False


class ReadInterface(Struct, tag=True):
    """Read the inputs and outputs of a converted file."""

    file: str
    # If one is named, the file is first written to `folder` with only that signature.
    signature: str = ""
    folder: str = ""


class InterfaceRead(Struct, tag=True):
    file: str
    interface: Interface


# Only the user's inputs; those with their right outputs; or the probes too.
Extent = Literal["inputs", "given", "all"]


class Open(Struct, tag=True):
    """Load a model, and find its inputs and its right outputs."""

    file: str
    # For files that are made on the way.
    folder: str
    input_plan: InputPlan
    # What the model gave, if it lives in the caller's process.
    observed: Observed | None = None
    # A converted file that is to be held to the model.
    converted: str = ""
    extent: Extent = "all"
    # Whether every route can diagnose a quantised file.
    diagnoses: bool = False


class Opened(Struct, tag=True):
    source: Piece
    converted: Piece | None = None


class Measure(Struct, tag=True):
    """Find the bound of one run of a model, from these patterns of rounding errors."""

    file: str
    folder: str
    # From a reset. The last is judged.
    calls: list[Arrays]
    paths: list[str]
    patterns: list[tuple[int, int]]
    carried: list[Carried] = []


class SaveValues(Struct, tag=True):
    """Write a model's weights, and all that it computes on each of these inputs, to files."""

    file: str
    folder: str
    runs: list[Arrays]


class SavedValues(Struct, tag=True):
    weights: str
    # For each run: its file, and a note on where it overflows float16, if it does.
    runs: list[tuple[str, str]]


class RecordValues(Struct, tag=True):
    """Record what every node of a model sees on this case."""

    file: str
    folder: str
    case: Case
    # The names of loops and branches, from the outermost, for the body of the last.
    inside: tuple[str, ...] = ()


class Nodes(Struct, tag=True):
    nodes: list[Node]
    # The places of those that compute floats from the inputs.
    layers: list[int]
    # What any piece shares with the model, such as its opset.
    header: str = ""


class CutPiece(Struct, tag=True):
    model: RecordValues
    cut: Cut


class Edit(Struct, tag=True):
    """Apply changes to a model, all at once, and write the result to a new file."""

    subject: Subject
    # "torch", "tf" or "onnx".
    source: str
    case: Case
    changes: list[Change]
    folder: str
    user_rewrites: list[Source] = []
    # Whether to list all the changes that could come next, or only those for a known error.
    all_options: bool = True
    # Whether to run the result on the case.
    with_outputs: bool = True
    # Whether to also measure how long that takes.
    timed: bool = True
    # For a spec's call: the cases that `case` is joined from.
    packed: list[Case] = []


class Edited(Struct, tag=True):
    file: str = ""
    # Why there is no file: the subject could not be exported, or a rewrite raised.
    problem: str = ""
    # For each change, the nodes that it replaced.
    sites: list[list[Site]] = []
    nodes: int = 0
    reached: Reached = {}
    options: list[Change] = []
    # An op -> a rewrite of it -> why that does not apply to one of its nodes.
    declined: dict[str, dict[str, str]] = {}
    # In the source framework: the outputs of each run, and the seconds that the first one takes.
    outputs: list[list[np.ndarray]] = []
    seconds: float = 0.0


class WriteScript(Struct, tag=True):
    """Write `fix.py`. The changes of each round are applied at once."""

    source: str
    rounds: list[list[Change]]
    # Whether a torch program is made functional, even with no change.
    functional: bool
    user_rewrites: list[Source]
    reached: list[Reached] = []


class Generate(Struct, tag=True):
    """Generate with a `run.py`, from the source's prompt."""

    script: str
    # The model of `transformers` whose tokenizer makes text of tokens.
    model: str
    generation: Generation
    trust: bool = False


class Generated(Struct, tag=True):
    tokens: list[int]
    # The source's, and the script's.
    texts: list[str]


class SplitOnnx(Struct, tag=True):
    """Make a test in ONNX's own layout of each case of a serialised model."""

    model: bytes
    cases: list[Case]
    references: list[Reference]


class Folders(Struct, tag=True):
    # For each, its files by their paths.
    folders: list[dict[str, bytes]]


class OnnxText(Struct, tag=True):
    """Write a serialised model in ONNX's textual syntax."""

    model: bytes


class Text(Struct, tag=True):
    text: str


class DrawGraphs(Struct, tag=True):
    # That of the spec of graphs.
    source: Source
    # The specs whose calls a graph may start from, each with its name.
    specs: list[tuple[Source, str]]
    seed: str
    count: int
    # The patterns that the first graphs start from.
    first: list[str]


class DrawnGraphs(Struct, tag=True):
    cases: list[Case]


class ExamineGraphs(Struct, tag=True):
    source: Source
    cases: list[Case]
    with_nodes: bool


class ExaminedGraph(Struct):
    # A leaf that could stand in for each of its tensors. Empty if the graph is not valid.
    tensors: dict[str, Leaf]
    nodes: list[Node]


class ExaminedGraphs(Struct, tag=True):
    graphs: list[ExaminedGraph]


class BadModel(Struct, tag=True):
    """The model, its inputs or the machine cannot be used."""

    message: str


WorkerRequest = Prepare | Identify | Versions | ForkRequest | Collect | EndFork
ModelRequest = Capture | ReadInterface | Open | Measure | SaveValues | RecordValues | CutPiece
GraphRequest = DrawGraphs | ExamineGraphs
OnnxRequest = SplitOnnx | OnnxText
Request = (
    ReferenceRequest
    | Run
    | ModelRequest
    | GraphRequest
    | OnnxRequest
    | Edit
    | WriteScript
    | Generate
)
Reply = (
    Ready
    | Identity
    | Generated
    | ReferenceReply
    | RunResult
    | Step
    | OracleFault
    | ForkEnded
    | Captured
    | InterfaceRead
    | Opened
    | Measured
    | SavedValues
    | Piece
    | Nodes
    | Edited
    | DrawnGraphs
    | ExaminedGraphs
    | Folders
    | Text
    | BadModel
)
