"""The gate: replay a baseline's cases. `oracle/judge/gate.py` says what is a regression."""

from collections.abc import Collection, Sequence
from operator import attrgetter

from oracle.core.case import Case
from oracle.core.cell import CellResult
from oracle.errors import UsageError
from oracle.execute.case_runner import CaseRunner, chunks
from oracle.findings.explain import Explainer, FailureGroup
from oracle.judge.gate import gate_change
from oracle.report import changes
from oracle.report.records import Matrix
from oracle.report.store import Report
from oracle.runs.cell import BATCH, CellRun
from oracle.runs.plan import Task

# How many of the ops that a baseline lacks are named.
FEW_OPS = 8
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
    if ungated[FEW_OPS:]:
        ungated[FEW_OPS:] = [f"and {len(ungated) - FEW_OPS} more"]
    notes = [f"Not in the baseline, so not run: {', '.join(ungated)}."] if ungated else []
    return kept, lost, notes


def replay(run: CellRun, baseline: Report) -> CellResult:
    """Run one cell's stored cases, and explain those that got worse."""
    cell, runner, before = run.cell, run.runner, baseline.cell(run.task.name)
    if before.status == "not-applicable":
        cell.status, cell.notes = before.status, before.notes
        return run.result
    run.groups += [
        FailureGroup(old.kind, old.signature, old.clauses or [{}], baseline.case(old.case.id))
        for old in before.findings
    ]
    for group in run.groups:
        group.gate = "unchanged"
    records = baseline.records[cell.name]
    cases = run_as_before(baseline, cell.name, runner, [record.case for record in records])
    run.run_cases(cases, "replayed")
    outcomes = {}
    for record in records:
        case = run.cases[record.case][0]
        now = outcome_now(runner, case, record.outcome)
        outcomes[case.id] = (now if run.varies(case, record.outcome) else record.outcome, now)
    worse = [name for name, pair in outcomes.items() if gate_change(*pair) == "regression"]
    # A regression is explained afresh, even if a known finding would cover it.
    regressions = Explainer(runner, run.space, [], run.deadline, "regression")
    regressions.assign_all(run.cases[name] for name in worse)
    unchanged = Explainer(runner, run.space, run.groups, deadline=0, gate="unchanged")
    unchanged.assign_all(pair for name, pair in run.cases.items() if name not in worse)
    run.groups[:0] = regressions.groups
    result = run.finish()
    findings = [each for each in cell.findings if each.gate == "regression"]
    cell.changes = changes.case_changes(cell, list(outcomes.values()), findings)
    return result


def run_as_before(report: Report, cell: str, runner: CaseRunner, ids: Sequence[str]) -> list[Case]:
    """Run some of a cell's cases in the graphs that they had, whose products may be kept."""
    cases, packs = {name: report.case(name) for name in ids}, report.packs.get(cell)
    if packs is None or runner.options.pack == 1:
        for batch in chunks([*cases.values()], BATCH):
            runner.verdicts(batch)
    else:
        wanted = (pack for pack in packs if cases.keys() & pack)
        runner.repeat([cases.get(name) or report.case(name) for name in x] for x in wanted)
    for case in cases.values():
        runner.verdict(case)
    return [*cases.values()]


def outcome_now(runner: CaseRunner, case: Case, before: str) -> str:
    """A change counts only once it has shown alone.

    But a case that failed only in a graph of several has been mended if that graph now passes.
    """
    now, counts = runner.verdict(case).outcome, runner.executor.route.kept_counts
    if now == "pass" != before and runner.executor.products and counts:
        in_a_pack = any(case.id in ids for ids in runner.packs)
        if in_a_pack and not runner.product([case], counts[-1]):
            return now
    return runner.verdict(case, alone=now != before).outcome


def compare_with_baseline(matrix: Matrix, baseline: Report) -> None:
    matrix.notes.append(changes.replayed(baseline.matrix, matrix))
    if not baseline.matrix.host.cpu:
        matrix.notes.append(
            "The baseline is from an earlier release, which recorded no host and called some "
            "backends differently. If no version explains a change, record it again."
        )
    matrix.changes = changes.of_environment(baseline.matrix, matrix)
    matrix.changes += [change for cell in matrix.cells for change in cell.changes]
    for name in [*matrix.missing, *(cell.name for cell in matrix.cells if cell.status == "broken")]:
        matrix.changes += changes.not_run(baseline, name)
