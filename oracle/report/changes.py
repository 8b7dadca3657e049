"""What changed between two reports."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from oracle.core.cell import Cell, ReportChange
from oracle.core.conditions import holds, unspell
from oracle.core.finding import Finding
from oracle.judge.gate import NOT_RUN, gate_change
from oracle.report.records import Matrix
from oracle.report.store import Report


def case_changes(
    cell: Cell, outcomes: Sequence[tuple[str, str]], causes: list[Finding]
) -> list[ReportChange]:
    """`outcomes` has each case's (old, new), and `causes` the findings that may be behind them."""
    changes = []
    for (old, new), count in Counter(outcomes).items():
        if what := gate_change(old, new):
            detail = f"{count} of {len(outcomes)} cases went from {old} to {new}"
            when = "; or ".join(each.condition for each in causes if each.kind == new)
            detail += f", when {when}" if when and what == "regression" else ""
            changes.append(ReportChange(what, cell.name, detail))
    return changes


def regressed(found: Iterable[ReportChange]) -> bool:
    return any(change.what == "regression" for change in found)


def not_run(old: Report, name: str) -> list[ReportChange]:
    """For a cell of the old report that is missing or broken now."""
    outcomes = [record.outcome for record in old.records.get(name, ())] or ["unverified"]
    worse = any(gate_change(outcome, NOT_RUN) == "regression" for outcome in outcomes)
    return [ReportChange("regression", name, "the cell did not run")] if worse else []


def replayed(baseline: Matrix, gate: Matrix) -> str:
    done, there = (sum(cell.cases > 0 for cell in each.cells) for each in (gate, baseline))
    return f"The gate replayed {done} of the baseline's {there} cells."


def of_environment(old: Matrix, new: Matrix) -> list[ReportChange]:
    """Changed versions, and what differs between the two hosts."""
    found = {
        (package, before, now)
        for name, packages in new.environment.items()
        for package, now in packages.items()
        if package != "version"
        and (before := old.environment.get(name, {}).get(package, now)) != now
    }
    changes = [
        ReportChange("version", name, f"{before} to {now}") for name, before, now in sorted(found)
    ]
    if old.host.cpu and new.host.cpu and (differences := old.host.differences(new.host)):
        detail = f"the hosts differ, which can change a verdict: {'; '.join(differences)}"
        changes.append(ReportChange("host", new.host.cpu, detail))
    return changes


def between_nights(old: Matrix, new: Matrix) -> list[ReportChange]:
    """A night has replayed the cases that passed before, so its cells know their regressions."""
    changes, cells = of_environment(old, new), {cell.name: cell for cell in old.shown}
    for cell in new.cells:
        before = cells.get(cell.name) or Cell(cell.op, cell.backend, cell.route, cell.shapes)
        changes += cell.changes
        changes += [
            ReportChange("new", cell.name, f"{each.kind} when {each.condition}; cause {each.cause}")
            for each in cell.findings
            if not (each.known or each.gate or any(_same(each, f) for f in before.findings))
        ]
        changes += [
            ReportChange("fix", cell.name, f"{each.kind} when {each.condition}")
            for each in cell.fixed
            if each not in before.fixed
        ]
    return changes


def compare(old: Report, new: Report) -> list[ReportChange]:
    changes = of_environment(old.matrix, new.matrix)
    cells = {cell.name: cell for cell in new.matrix.cells}
    for before in old.matrix.cells:
        now = cells.get(before.name)
        if not before.cases or before.name in new.matrix.postponed:
            continue
        if now is None or not now.cases:
            changes += not_run(old, before.name)
            continue
        verdicts = {record.case: record.outcome for record in old.records.get(now.name, ())}
        records = new.records.get(now.name, ())
        shared = [(verdicts[each.case], each.outcome) for each in records if each.case in verdicts]
        fresh = [each for each in now.findings if not any(_same(each, f) for f in before.findings)]
        changes += case_changes(now, shared, fresh)
        if len(shared) < now.cases:
            changes += _finding_changes(before, now, fresh)
    return changes


def _finding_changes(before: Cell, now: Cell, fresh: list[Finding]) -> Iterator[ReportChange]:
    """With other cases than before, a finding may be newly met and not newly there."""
    had_silent = before.silent
    for finding in fresh:
        text = f"{finding.kind} when {finding.condition}"
        worse = before.status == "pass" or (finding.silent and not had_silent)
        # A known finding was there all along, unless the earlier run saw it fixed.
        was_fixed = any(each.reason == finding.reason for each in before.fixed)
        if was_fixed or (worse and not finding.known):
            yield ReportChange("regression", now.name, text)
        elif not finding.known:
            yield ReportChange("new", now.name, text)
    if before.passed and not now.passed and now.status != "partial" and before.status == "pass":
        yield ReportChange("regression", now.name, f"went from pass to {now.status}")
    for fixed in now.fixed:
        if fixed not in before.fixed:
            yield ReportChange("fix", now.name, f"{fixed.kind} when {fixed.condition}")


def _same(one: Finding, other: Finding) -> bool:
    if (one.kind, one.signature) != (other.kind, other.signature):
        return False
    facts = {name: unspell(value) for name, value in (one.case.params | one.case.traits).items()}
    return one.condition == other.condition or holds(other.clauses, facts)
