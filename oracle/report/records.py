"""What `matrix.json` holds."""

from typing import Any

from msgspec import Struct, field

from oracle.core.cause import Cause
from oracle.core.cell import Cell, ReportChange
from oracle.core.host import Host
from oracle.route import MODULES

FORMAT = 1


class Summary(Struct):
    """One run in the history."""

    started: str
    seed: int
    # Cells by status.
    statuses: dict[str, int]
    # Cells with a silently wrong result.
    silent: int
    # The same two on ordinary cases. None for a run that predates that distinction.
    ordinary_statuses: dict[str, int] | None = None
    ordinary_silent: int | None = None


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
    # For the replay of a pack: what this machine is called once the report is merged.
    replayed_on: str = ""
    # After such a merge, by backend: the hosts of those that ran elsewhere.
    hosts: dict[str, Host] = {}
    # Backend -> setting -> value, from --oracle-set.
    settings: dict[str, dict[str, Any]] = {}
    # Backend, or "reference" -> package -> version; "version" is that of the backend itself.
    environment: dict[str, dict[str, str]] = {}
    # Backend -> what to call it, such as "Core ML (converter, MIL interpreted)".
    labels: dict[str, str] = {}
    # Things a reader must know about the whole run.
    notes: list[str] = []
    # Cells that were selected and did not run.
    missing: list[str] = []
    # Cells that the time budget left for a later run.
    postponed: list[str] = []
    # Which failures fail the run: "regression", "ordinary" or "any".
    fail_on: str = "any"
    # Against the baseline or the previous night. None if there was nothing to compare with.
    changes: list[ReportChange] | None = None
    # Oldest first, ending with this run.
    history: list[Summary] = []
    causes: list[Cause] = []
    cells: list[Cell]
    # The last results of cells that this run did not run. They count towards nothing.
    earlier: list[Cell] = []

    @property
    def shown(self) -> list[Cell]:
        """Every cell that has a result, from this run or an earlier one."""
        return [*self.cells, *self.earlier]

    @property
    def compared_values(self) -> bool:
        return any(cell.compared_values for cell in self.cells)

    @property
    def has_findings(self) -> bool:
        return any(cell.findings for cell in self.cells)


def source_by_name(route: str) -> str:
    """For a cell that does not state its source. The built-in routes are named after theirs."""
    first = route.partition(".")[0]
    return first if first in MODULES else "other"
