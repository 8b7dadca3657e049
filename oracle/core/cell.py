"""A cell: one op on one route, with static or dynamic shapes, in one precision."""

from typing import Literal

from msgspec import Struct, field

from oracle.core.cause import Cause
from oracle.core.finding import Finding, PassingKnown
from oracle.core.host import Host
from oracle.core.precision import DEFAULT
from oracle.core.quantisation import Diagnosis

Status = Literal["pass", "partial", "fail", "unsupported", "unverified", "not-applicable", "broken"]


class ReportChange(Struct):
    """A difference from an earlier report."""

    what: Literal["regression", "fix", "new", "version", "host"]
    # The name of a cell, a package or a CPU.
    where: str
    detail: str


class Tally(Struct):
    """The status of some of a cell's cases."""

    status: Status
    cases: int
    passed: int
    unverified: int = 0


class DtypeTally(Struct):
    every: Tally
    ordinary: Tally


class Cell(Struct):
    op: str
    backend: str
    route: str
    shapes: Literal["static", "dynamic"]
    dtype: str = "float32"
    # A cell is broken until it has run.
    status: Status = "broken"
    cases: int = 0
    passed: int = 0
    unverified: int = 0
    # On ordinary cases only. None in a report that predates that distinction.
    ordinary: Tally | None = None
    # By the dtype of the cases' data: the cell's own, "int64", "bool" and so on, or "mixed".
    by_dtype: dict[str, DtypeTally] = {}
    # The route's source framework: "torch" or "tf".
    source: str = ""
    # The spec's other names.
    aliases: list[str] = []
    # Cases whose verdict came from the result cache.
    cached: int = 0
    # Further runs made to shrink, explain and search outside conditions.
    probes: int = 0
    findings: list[Finding] = []
    fixed: list[PassingKnown] = []
    # Known findings whose case passes here, with no sign of a fix: they depend on the CPU.
    not_seen: list[PassingKnown] = []
    # The largest error among passing cases, as a share of its bound.
    worst: float = 0.0
    # Pairs of parameter values: [covered, reachable].
    coverage: tuple[int, int] = (0, 0)
    # What the outputs were judged against, such as "torch in float64".
    reference: str = ""
    # For a model: the inputs and sizes that it was run on, in one line.
    tried: str = ""
    notes: list[str] = []
    # Why the cell is `broken`.
    error: str = ""
    # Against the baseline, under the gate.
    changes: list[ReportChange] = []
    seconds: float = 0.0
    # In int8: the median relative error of the cases that pass; and what a check made of a model.
    loss: float | None = None
    diagnosis: Diagnosis | None = None
    # For a result that is carried over from an earlier run: the date of that run.
    last_run: str = ""

    @property
    def name(self) -> str:
        dtype = "" if self.dtype == DEFAULT else f"-{self.dtype}"
        return f"{self.op}[{self.route}-{self.shapes}{dtype}]"

    @property
    def silent(self) -> bool:
        return any(finding.silent for finding in self.findings)

    @property
    def compared_values(self) -> bool:
        return self.passed > 0 or any(finding.kind == "value" for finding in self.findings)


class Record(Struct, array_like=True):
    """The verdict on one case of a cell."""

    case: str
    outcome: str


class CellHistory(Struct):
    """What later nights need to know of a cell."""

    # The start of the last run that it was in. UTC, ISO 8601.
    started: str
    # Distribution -> version, for the packages of its route. Empty if they were not recorded.
    versions: dict[str, str]
    # The ids of the cases that passed when they were last run, newest first.
    passed: list[str]
    # The ids of the cases in each graph that held several of those.
    packs: list[list[str]] = []


class CellResult(Struct):
    """All that running a cell gives. It travels between hosts, which share no disk."""

    cell: Cell
    # One for each finding.
    scripts: list[str] = []
    records: list[Record] = []
    # id -> the encoded case
    cases: dict[str, bytes] = {}
    environment: dict[str, dict[str, str]] = {}
    labels: dict[str, str] = {}
    notes: list[str] = []
    host: Host = field(default_factory=Host)
    # Those of the cell's findings.
    causes: list[Cause] = []
    # The ids of the cases in each graph that held several. None if that is not known.
    packs: list[list[str]] | None = None
    # For each script, the files that go beside it, by their endings.
    beside: list[dict[str, bytes]] = []
