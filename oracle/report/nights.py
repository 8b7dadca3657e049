"""Carry results from one night's report to the next, so that coverage adds up."""

from collections.abc import Mapping
from pathlib import Path

from oracle.core.cell import CellHistory
from oracle.errors import UsageError
from oracle.report import history
from oracle.report.changes import between_nights
from oracle.report.store import MATRIX, Report, read

# Runs in the history that the page plots.
HISTORY = 120
# Passing cases that are kept for each cell, to tell a regression from a discovery.
MOST_PASSED = 96


def follows_earlier_runs(profile: str, fail_on: str) -> bool:
    return profile == "nightly" or fail_on == "regression"


def previous(folder: Path) -> Report | None:
    """The matrix that is in `folder` now, with a history for each of its cells."""
    if not (folder / MATRIX).exists():
        return None
    old = read(folder, finished=False, with_cases=True)
    if old.matrix.profile == "check":
        return None
    for name, records in old.records.items():
        passed = [each.case for each in records if each.outcome == "pass"]
        history = CellHistory(old.matrix.started, {}, passed[:MOST_PASSED], old.packs.get(name, []))
        old.histories.setdefault(name, history)
    return old


def record_histories(report: Report, versions: Mapping[str, dict[str, str]]) -> None:
    """`versions` is by route. `follow` adds the cases that passed on earlier nights."""
    for cell in report.matrix.cells:
        passed = [each.case for each in report.records[cell.name] if each.outcome == "pass"]
        # A broken cell has tested nothing, so its versions still count as changed.
        tested = {} if cell.status == "broken" else versions.get(cell.route, {})
        report.histories[cell.name] = CellHistory(
            report.matrix.started, tested, passed[:MOST_PASSED], [*report.packs.get(cell.name, ())]
        )


def follow(report: Report, folder: Path) -> None:
    """Compare with the report that is in `folder` now, and keep what this run has not replaced."""
    matrix = report.matrix
    try:
        old = previous(folder)
    except UsageError as error:
        old = None
        matrix.notes.append(f"The previous report could not be read: {error}")
    if old:
        matrix.history = old.matrix.history
        if matrix.changes is None:
            matrix.changes = between_nights(old.matrix, matrix)
        _keep_histories(report, old)
        ran = {cell.name for cell in matrix.cells}
        for cell in (each for each in old.matrix.shown if each.name not in ran):
            report.add_earlier(cell, old)
    elif matrix.fail_on == "regression" and matrix.changes is None:
        matrix.notes.append("There is no earlier report here, so nothing is a regression yet.")
    if matrix.complete:
        matrix.history = [*matrix.history, history.summary(matrix)][-HISTORY:]


def _keep_histories(report: Report, old: Report) -> None:
    regressed = {
        x.where for cell in report.matrix.cells for x in cell.changes if x.what == "regression"
    }
    for name, before in old.histories.items():
        now = report.histories.setdefault(name, CellHistory(before.started, before.versions, []))
        ran = {each.case for each in report.records.get(name, ())}
        kept = [case for case in before.passed if case not in ran]
        kept = kept[: max(MOST_PASSED - len(now.passed), 0)]
        # A regression stays one until it is mended or accepted, so that a retry cannot hide it.
        failed = {each.case for each in report.records.get(name, ()) if each.outcome != "pass"}
        broken = [case for case in before.passed if case in failed and name in regressed]
        now.passed = [*broken, *now.passed, *kept][:MOST_PASSED]
        packs = [ids for ids in before.packs if ids not in now.packs and {*ids} & {*now.passed}]
        now.packs += packs
        needed = {*kept, *(case for ids in packs for case in ids)}
        report.cases |= {case: old.cases[case] for case in needed}
