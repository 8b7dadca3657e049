"""Which cells the gate replays."""

from collections.abc import Collection, Sequence
from operator import attrgetter

from oracle.engine.plan import Task
from oracle.errors import UsageError
from oracle.report.store import Report

ASPECTS = {
    "backends": attrgetter("backend.name"),
    "routes": attrgetter("route.name"),
    "ops": attrgetter("entry.spec.name"),
    "dtypes": attrgetter("dtype"),
}


def narrow(
    planned: Sequence[Task], baseline: Report, insisted: Collection[str], every_spec: bool
) -> tuple[list[Task], list[str], list[str]]:
    """The cells to replay, the baseline's cells that can no longer run, and notes.

    Whatever was named in one of the `insisted` aspects must be in the baseline: a gate that had
    nothing to compare would pass.
    """
    cells = {cell.name: cell for cell in baseline.matrix.cells}
    kept = [task for task in planned if task.name in cells]
    for aspect in sorted(insisted):
        absent = set(map(ASPECTS[aspect], planned)) - set(map(ASPECTS[aspect], kept))
        if absent:
            raise UsageError(f"the baseline has no cell for {', '.join(sorted(absent))}")
    for task in kept:
        if cells[task.name].status != "not-applicable" and not baseline.records.get(task.name):
            raise UsageError(f"the baseline has no cases for {task.name}: it was broken there")
    if not any(cells[task.name].cases for task in kept):
        raise UsageError("the baseline has no cases for any selected cell")
    ops, routes, dtypes = ({*map(ASPECTS[a], planned)} for a in ("ops", "routes", "dtypes"))
    lost = [
        name
        for name, cell in cells.items()
        if every_spec and "ops" not in insisted and cell.cases and cell.op not in ops
        if cell.route in routes and cell.dtype in dtypes
    ]
    ungated = sorted(ops - set(map(ASPECTS["ops"], kept)))
    notes = [f"Not in the baseline, so not run: {', '.join(ungated)}."] if ungated else []
    return kept, lost, notes
