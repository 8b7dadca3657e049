"""What `matrix.json` holds."""

from typing import Any, Literal

from msgspec import Struct, field

from oracle.core.host import Host

FORMAT = 1

Kind = Literal["value", "shape", "dtype", "structure", "unsupported", "error", "crash", "timeout"]
Status = Literal["pass", "partial", "fail", "unsupported", "unverified", "not-applicable", "broken"]
Origin = Literal["generated", "replayed", "example"]
# The backend gave an answer, and it was wrong.
SILENT = ("value", "shape", "dtype", "structure")


class Input(Struct, omit_defaults=True):
    name: str
    shape: list[int]
    dtype: str
    constant: bool = False
    dynamic: list[int] = []


class CaseInfo(Struct):
    id: str
    params: dict[str, Any]
    inputs: list[Input]
    # The spec's derived facts, which a condition may name.
    traits: dict[str, Any] = {}


class Difference(Struct):
    """A window on an output's last two axes, around its worst element. Numbers are text."""

    output: str
    # The window as an index, such as "[0, 1, 0:4, 2:10]".
    window: str
    expected: list[list[str]]
    actual: list[list[str]]
    # One string a row: "x" wrong, "." right, "?" not verifiable.
    marks: list[str]


class Workaround(Struct):
    """How one of the spec's rewrites did on the cases of a finding."""

    rewrite: str
    tried: int
    passed: int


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


class Finding(Struct, kw_only=True):
    kind: Kind
    stage: str
    known: bool
    origin: Origin
    condition: str
    case: CaseInfo
    # The path of the script within the report.
    repro: str = ""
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


class Fixed(Struct):
    """A known finding whose minimal case no longer fails."""

    kind: Kind
    condition: str
    reason: str


class Change(Struct):
    """A difference from an earlier report."""

    what: Literal["regression", "fix", "new", "version", "host"]
    # The name of a cell, a package or a CPU.
    where: str
    detail: str


class Cell(Struct, kw_only=True):
    op: str
    backend: str
    route: str
    shapes: Literal["static", "dynamic"]
    dtype: str = "float32"
    status: Status
    cases: int = 0
    passed: int = 0
    unverified: int = 0
    # Further runs made to shrink, explain and search outside conditions.
    probes: int = 0
    findings: list[Finding] = []
    fixed: list[Fixed] = []
    # Known findings whose case passes here, with no sign of a fix: they depend on the CPU.
    not_seen: list[Fixed] = []
    # The largest error among passing cases, as a share of its bound.
    worst: float = 0.0
    # Pairs of parameter values: [covered, reachable].
    coverage: tuple[int, int] = (0, 0)
    # What the outputs were judged against, such as "torch in float64".
    reference: str = ""
    notes: list[str] = []
    # Why the cell is `broken`.
    error: str = ""
    # Against the baseline, under the gate.
    changes: list[Change] = []
    seconds: float = 0.0

    @property
    def name(self) -> str:
        return cell_name(self.op, self.route, self.shapes, self.dtype)

    @property
    def silent(self) -> bool:
        return any(finding.silent for finding in self.findings)

    @property
    def compared_values(self) -> bool:
        return self.passed > 0 or any(finding.kind == "value" for finding in self.findings)


class Summary(Struct):
    """One run in the history."""

    started: str
    seed: int
    # Cells by status.
    statuses: dict[str, int]
    # Cells with a silently wrong result.
    silent: int


class Matrix(Struct, kw_only=True):
    format: int = FORMAT
    seed: int
    profile: str
    complete: bool
    # UTC, ISO 8601.
    started: str = ""
    seconds: float = 0.0
    # Ties `cases.zip` to this file.
    run: str = ""
    # [I, N] for the report of one shard.
    shard: tuple[int, int] | None = None
    # A digest of the cells and options of the whole run, which all its shards share.
    plan: str = ""
    host: Host = field(default_factory=Host)
    # Backend, or "reference" -> package -> version; "version" is that of the backend itself.
    environment: dict[str, dict[str, str]] = {}
    # Backend -> what to call it, such as "Core ML (converter, MIL interpreted)".
    labels: dict[str, str] = {}
    # Things a reader must know about the whole run.
    notes: list[str] = []
    # Cells that were selected and did not run.
    missing: list[str] = []
    # Against the baseline or the previous night. None if there was nothing to compare with.
    changes: list[Change] | None = None
    # Oldest first, ending with this run.
    history: list[Summary] = []
    cells: list[Cell]

    @property
    def compared_values(self) -> bool:
        return any(cell.compared_values for cell in self.cells)


def cell_name(op: str, route: str, shapes: str, dtype: str) -> str:
    return f"{op}[{route}-{shapes}{'' if dtype == 'float32' else f'-{dtype}'}]"
