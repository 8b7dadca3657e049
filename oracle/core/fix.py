"""What `oracle fix` did on one route. It is stored as `report.json`."""

from msgspec import Struct

from oracle.core.change import Change, Site
from oracle.core.quantisation import Diagnosis
from oracle.core.refusal import Refusal

FORMAT = 1


class BlockerFix(Struct, kw_only=True):
    """A blocker, and what was done about it."""

    ops: list[str]
    # How it fails alone.
    problem: str
    # The id and the title of its known cause, if it has one.
    cause: str = ""
    title: str = ""
    # What that cause's entry advises.
    advice: str = ""
    sites: list[Site]
    # What mends it, in order. Empty if nothing does.
    changes: list[Change] = []
    # What the changes add to the whole model: nodes, and seconds in the source framework.
    nodes: int = 0
    seconds: float = 0.0
    # Each remedy that was tried in vain, and each that differs from the op, with the reasons.
    tried: list[str] = []
    rejected: list[str] = []
    # If nothing mends it: each rewrite of its ops that does not apply, with the reason.
    declined: list[str] = []


class Place(Struct, omit_defaults=True):
    """Where the converted file has one of the model's values."""

    # Such as "state[0]" or "output['logits']".
    model: str
    # A name or a place. None for an input that the file does not take.
    file: str | int | None
    # For state: the input to pass that output back to. Both are None if the runtime keeps it.
    input: str | int | None = None


class RouteFix(Struct, kw_only=True):
    format: int = FORMAT
    route: str
    backend: str
    label: str
    precision: str
    # Whether the converted file passed the final check.
    verified: bool = False
    # How the original failed, and how the result does. Each is empty if it does not.
    before: str = ""
    problem: str = ""
    # Whether the graph was put in torch's functional form, without its assertions.
    functional: bool = False
    # Whether a route that traces got the module's exported program, in place of the module.
    traces_export: bool = False
    # The lines that torch.export refused. The edits that mend them are in `source.diff`.
    refusals: list[Refusal] = []
    mended: list[BlockerFix] = []
    unmended: list[BlockerFix] = []
    # Converter settings that the result needs, in words.
    settings: list[str] = []
    # The route that was asked for, if this one stands in for it.
    instead_of: str = ""
    # The shapes of the inputs that only the final check used, and its largest error over its bound.
    checked_on: list[str] = []
    # What all the runs covered, in one line.
    tried: str = ""
    worst: float = 0.0
    reference: str = ""
    # Before and after: the nodes of the graph, and the seconds of one run in the source framework.
    nodes: tuple[int, int] = (0, 0)
    seconds: tuple[float, float] = (0.0, 0.0)
    notes: list[str] = []
    # Of a verified file. `state` has the output that holds each state's next value.
    inputs: list[Place] = []
    outputs: list[Place] = []
    state: list[Place] = []
    # In a lossy precision: what the file has lost, and why.
    diagnosis: Diagnosis | None = None
    # For a generative model: the lines that show its greedy text beside the source's.
    generated: list[str] = []
    # For a model that ships in several parts: the record of each, whose folder has its name.
    parts: list["RouteFix"] = []
    part: str = ""
    # Each file that was written beside this one -> its SHA-256.
    files: dict[str, str] = {}
