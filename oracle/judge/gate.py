"""What is a regression, for the gate, `oracle diff` and nightly runs; and what fails a run."""

from typing import Literal

from oracle.core.cell import Cell, ReportChange
from oracle.core.finding import Finding
from oracle.core.verdict import SILENT

# The outcome of each case of a cell that is missing or broken.
NOT_RUN = "not run"
# The choices of --oracle-fail-on.
FAIL_ON = ("regression", "ordinary", "any")


def gate_change(before: str, now: str) -> Literal["regression", "fix"] | None:
    """What it means that one case's outcome went from `before` to `now`, if anything."""
    if before == now:
        return None
    if now == "pass":
        return None if before == "unverified" else "fix"
    # A loud failure that turns silent is worse: people stop noticing it.
    if before == "pass" or now == NOT_RUN or (now in SILENT and before not in SILENT):
        return "regression"
    return "regression" if before == "unverified" and now != "unsupported" else None


def failing(cell: Cell, fail_on: str) -> list[Finding]:
    """The cell's findings that fail the run."""
    return [
        each
        for each in cell.findings
        if each.fails_run
        and {"regression": each.gate == "regression", "ordinary": each.ordinary}.get(fail_on, True)
    ]


def failing_changes(cell: Cell, fail_on: str) -> list[ReportChange]:
    """Its regressions, unless only ordinary cases count and only edge cases got worse."""
    shown = [each.ordinary for each in cell.findings if each.gate == "regression"]
    if fail_on == "ordinary" and shown and not any(shown):
        return []
    return [each for each in cell.changes if each.what == "regression"]
