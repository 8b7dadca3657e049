"""A finding: one distinct way in which a route fails on an op or a model."""

from typing import Any, Literal

from msgspec import Struct

from oracle.core.verdict import SILENT, Difference, Kind

# Where a case came from. A finding has the first of these that one of its cases has.
Origin = Literal["generated", "example", "replayed"]
UNDECIDED = "undecided"
# What kind of code in a component is at fault. Empty if that is not known.
Part = Literal["", "exporter", "converter", "optimiser", "kernel", "binding"]


class Input(Struct, omit_defaults=True):
    name: str
    shape: list[int]
    dtype: str
    constant: bool = False
    dynamic: list[int] = []
    # Its axes from the slowest in memory to the fastest, where that is not their order.
    layout: list[int] = []


class CaseInfo(Struct):
    id: str
    params: dict[str, Any]
    inputs: list[Input]
    # The spec's derived facts, which a condition may name.
    traits: dict[str, Any] = {}


class Workaround(Struct):
    """How a rewrite, or another route, did on the cases of a finding."""

    # Empty where the other route passes as it is.
    rewrite: str
    tried: int
    passed: int
    # The source of a spec's own rewrite for the finding's case, and where a rewrite applies.
    code: str = ""
    limits: str = ""
    # The route that it was run on, if that is not the finding's own.
    route: str = ""
    # A setting of the backend, such as "coreml.scalars=vectors", if that is the workaround.
    setting: str = ""
    # Whether it is a rewrite of the library, which `oracle fix` applies. That has no `code` here.
    by_fix: bool = False
    # What `oracle fix` needs besides the route, to run as this was run: settings and own rewrites.
    fix_options: list[str] = []

    @property
    def name(self) -> str:
        parts = {"route": self.route, "rewrite": self.rewrite, "setting": self.setting}
        return " with ".join(f"the {kind} {name}" for kind, name in parts.items() if name)

    @property
    def short_name(self) -> str:
        return " with ".join(filter(None, [self.route, self.rewrite, self.setting]))


class Blocker(Struct, kw_only=True):
    """Where in a model a finding of `oracle check` is: one node, or a small group."""

    nodes: list[str]
    ops: list[str]
    attributes: list[dict[str, Any]]
    # The path of the torch module, and the line of source, where the model records them.
    module: str
    line: str
    # Whether the model fails with it and not without it. If not, it has only failed alone.
    confirmed: bool
    # None where the shapes are static already.
    static_helps: bool | None
    # The catalogue's name for the op.
    spec: str = ""
    # For a line that torch.export refuses: what `oracle fix` does about it, if anything.
    remedy: str = ""


class Finding(Struct, kw_only=True):
    kind: Kind
    stage: str
    known: bool
    origin: Origin
    condition: str
    case: CaseInfo
    # The path of the script within the report.
    repro: str = ""
    # The ending of the converted file that the script starts from, and that is beside it.
    model: str = ""
    # `condition` as data: alternatives, each of which maps parameters to tests.
    clauses: list[dict[str, Any]] = []
    call: str = ""
    message: str = ""
    # What tells this error from others: its message without names and numbers.
    signature: str = ""
    # The file and function that raised the error.
    raised_in: str = ""
    # Cases of the cell that this finding accounts for.
    count: int = 0
    # Fresh cases inside the condition: [failed, tried].
    checked: tuple[int, int] = (0, 0)
    difference: Difference | None = None
    # What the converter emitted: the MIL, for Core ML.
    emitted: str = ""
    workarounds: list[Workaround] = []
    # Whether an ordinary case shows it. None in a report that predates that distinction.
    ordinary: bool | None = None
    # If none does, what makes its case an edge case.
    edge: str = ""
    # The data dtypes of the cases that show it, and of the ordinary ones among them.
    dtypes: list[str] = []
    ordinary_dtypes: list[str] = []
    # For wrong values: the largest finite error, over the largest right magnitude.
    error_size: float | None = None
    # The id of its cause, and that cause's component and part.
    cause: str = ""
    component: str = UNDECIDED
    part: Part = ""
    # What each experiment showed, where they were run to find the component.
    experiments: list[str] = []
    # Whether its case fails only in some runs.
    intermittent: bool = False
    # From the known-findings file.
    reason: str = ""
    link: str = ""
    # Whether the backend's own documentation, at `link`, states this behaviour.
    documented: bool = False
    workaround: str = ""
    # Under the gate: "regression", or "unchanged" if the baseline had this failure too.
    gate: str = ""
    blocker: Blocker | None = None

    @property
    def silent(self) -> bool:
        return self.kind in SILENT

    @property
    def fails_run(self) -> bool:
        if self.gate:
            return self.gate == "regression"
        return not self.known and self.kind != "unsupported"


class PassingKnown(Struct):
    """A known finding whose minimal case no longer fails."""

    kind: Kind
    condition: str
    reason: str
