"""Run one cell: choose its cases, get their verdicts, and account for every failure."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from oracle import wire
from oracle.case import Case, build, meaningful
from oracle.conditions import describe, holds
from oracle.coverage import select
from oracle.engine import rewrites
from oracle.engine.findings import finding
from oracle.engine.plan import Task
from oracle.engine.trial import LARGE_CASE, Trial, chunks
from oracle.explain.leads import Investigation, Lead
from oracle.generate import candidates
from oracle.judge.verdict import Verdict
from oracle.known import Known
from oracle.report.changes import case_change, case_changes
from oracle.report.records import SILENT, Finding, Fixed, Origin, Status
from oracle.report.store import CellResult, Record, Report
from oracle.space import DYNAMIC, Point

# The most cases that are drawn to cover again what a finding's cases had covered.
OUTSIDE = 8
BATCH = 32


class CellRun:
    def __init__(self, task: Task, trial: Trial, result: CellResult, deadline: float) -> None:
        self.task, self.trial, self.space = task, trial, trial.space
        self.result, self.cell, self.deadline = result, result.cell, deadline
        self.cases: dict[str, tuple[Case, Origin]] = {}
        # Cases beyond the cell's own that are stored too, since a finding rests on them.
        self.extra: dict[str, Case] = {}
        self.leads: list[Lead] = []
        trial.spoils = self._is_expected_loud

    def explore(self, known: Sequence[Known], until: float) -> None:
        """Generate cases, in batches while time allows."""
        options = self.trial.options
        kept = self.trial.memory.selections
        key = (self.space, self.task.shapes, self.task.dtype, options.seed, options.examples)
        if key not in kept:
            kept[key] = select(self.space, self._candidates(options.seed), options.examples)
        selection = kept[key]
        examples = [*self._examples()] if options.replay else []
        if not selection.points and not examples:
            self._not_applicable()
            return
        if len(selection.points) < options.examples:
            self.cell.notes.append(
                f"only {len(selection.points)} distinct cases could be drawn, "
                f"of the {options.examples} asked for"
            )
            self.result.notes.append(
                f"Some cells have fewer than the {options.examples} cases asked for: "
                "no more distinct ones could be drawn. Their notes say how many."
            )
        self._remember(known)
        self._try([*examples, *self._replays()] if options.replay else [], alone=True)
        for points in chunks(selection.points, BATCH):
            self._try([(build(self.space, point), "generated") for point in points])
            if time.monotonic() > until and points[-1] is not selection.points[-1]:
                self.cell.notes.append("the time budget ended before all cases had run")
                break
        else:
            self.cell.coverage = (selection.covered, selection.reachable)
        investigation = Investigation(self.trial, self.leads, self.deadline)
        self._file(investigation, list(self.cases.values()))
        self._search_outside(investigation)
        self._finish()

    def gate(self, known: Sequence[Known], baseline: Report) -> None:
        """Replay the baseline's cases, and explain those that got worse."""
        before = baseline.cell(self.task.name)
        if before.status == "not-applicable":
            self.cell.status, self.cell.notes = before.status, before.notes
            return
        self._remember(known)
        self.leads += [
            Lead(old.kind, old.signature, old.clauses or [{}], baseline.case(old.case.id))
            for old in before.findings
        ]
        for lead in self.leads:
            lead.gate = "unchanged"
        records = baseline.records[self.task.name]
        for batch in chunks(records, BATCH):
            self._try([(baseline.case(record.case), "replayed") for record in batch])
        outcomes = {}
        for record in records:
            case = self.cases[record.case][0]
            # A change counts only once it has shown alone.
            alone = self.trial.verdict(case).outcome != record.outcome
            outcomes[case.id] = (record.outcome, self.trial.verdict(case, alone).outcome)
        worse = [name for name, pair in outcomes.items() if case_change(*pair) == "regression"]
        # A regression is explained afresh, even if a known finding would cover it.
        regressions = Investigation(self.trial, [], self.deadline, "regression")
        self._file(regressions, [self.cases[each] for each in worse])
        same = [pair for name, pair in self.cases.items() if name not in worse]
        self._file(Investigation(self.trial, self.leads, deadline=0, gate="unchanged"), same)
        self.leads[:0] = regressions.leads
        self._finish()
        causes = [each for each in self.cell.findings if each.gate == "regression"]
        self.cell.changes = case_changes(self.cell, list(outcomes.values()), causes)

    def _candidates(self, seed: object, keep: Callable[[Point], bool] = bool) -> Iterator[Point]:
        if self.space.spec.call(self.space.source) is None:
            return iter(())
        dynamic = DYNAMIC[:1] if self.task.shapes == "static" else DYNAMIC[1:]
        return candidates(
            self.space, seed, {"precision": [self.task.dtype], "dynamic": dynamic}, keep
        )

    def _examples(self) -> Iterator[tuple[Case, Origin]]:
        dynamic = "static" if self.task.shapes == "static" else "batch"
        for example in self.space.spec.examples:
            shared = {"precision": self.task.dtype, "dynamic": dynamic, "values": "normal"}
            point = self.space.pinned(shared | dict(example))
            if point["dynamic"] != "static":
                point["batch"] = max(point["batch"], 2)
            if self.space.covers(point) and meaningful(self.space, point):
                case = build(self.space, point)
                if self._is_here(case):
                    yield case, "example"

    def _replays(self) -> Iterator[tuple[Case, Origin]]:
        for lead in self.leads:
            if lead.minimal and self._is_here(lead.minimal):
                yield lead.minimal, "replayed"

    def _is_here(self, case: Case) -> bool:
        return (case.shapes, case.precision) == (self.task.shapes, self.task.dtype)

    def _remember(self, known: Sequence[Known]) -> None:
        self.leads += [Lead(k.kind, k.error, k.condition, k.case(self.space), k) for k in known]

    def _is_expected_loud(self, case: Case) -> bool:
        facts = self.space.facts(case.params)
        return any(lead.kind not in SILENT and holds(lead.condition, facts) for lead in self.leads)

    def _try(self, cases: list[tuple[Case, Origin]], alone: bool = False) -> None:
        self.cases |= {case.id: (case, origin) for case, origin in cases}
        # One request for all; it also names the references of cases that another cell has run.
        self.trial.truths([case for case, _ in cases if case.elements < LARGE_CASE])
        if alone:
            shows = {lead.minimal.id: lead.resembles for lead in self.leads if lead.minimal}
            for case, _ in cases:
                if case.id in shows:
                    self.trial.replay(case, shows[case.id])
                self.trial.verdict(case, alone=True)
        else:
            self.trial.verdicts([case for case, _ in cases])

    def _file(self, investigation: Investigation, cases: list[tuple[Case, Origin]]) -> None:
        for case, origin in sorted(cases, key=lambda pair: pair[0].elements):
            if self.trial.verdict(case).failed:
                investigation.file(case, origin)

    def _search_outside(self, investigation: Investigation) -> None:
        """One fault must not hide the next."""

        def outside(point: Point) -> bool:
            facts = self.space.facts(point)
            return not any(lead.hits and holds(lead.condition, facts) for lead in self.leads)

        clear = [case.params for case, _ in self.cases.values() if outside(case.params)]
        wanted = min(OUTSIDE, (len(self.cases) - len(clear)) // 2)
        if wanted and not investigation.budget.spent:
            found = self._candidates(self.trial.options.seed, outside)
            points = select(self.space, found, wanted, done=clear).points
            cases = [build(self.space, point) for point in points]
            self.trial.verdicts(cases)
            self._file(investigation, [(case, "generated") for case in cases])

    def _not_applicable(self) -> None:
        self.cell.status = "not-applicable"
        if self.space.spec.call(self.space.source) is None:
            self.cell.notes.append(f"the spec has no {self.space.source} call")
        else:
            self.cell.notes.append(f"the spec has no {self.task.shapes} {self.task.dtype} case")

    def _finish(self) -> None:
        cell, trial = self.cell, self.trial
        if self.space.spec.rewrites:
            rewrites.check_equivalent(trial, [case for case, _ in self.cases.values()])
        for lead in self.leads:
            if made := finding(trial, lead, self.cases.keys()):
                cell.findings.append(made.finding)
                self.result.scripts.append(made.script)
                self.extra[made.case.id] = made.case
            elif (
                lead.known
                and lead.minimal
                and lead.minimal.id in self.cases
                and trial.verdict(lead.minimal).outcome == "pass"
            ):
                host = trial.pool.hosts[self.task.route.name]
                fixed = lead.known.is_fixed_by_a_pass(host, trial.pool.environment[cell.backend])
                gone = Fixed(lead.known.kind, describe(lead.condition), lead.known.reason)
                (cell.fixed if fixed else cell.not_seen).append(gone)
        verdicts = [trial.verdict(case) for case, _ in self.cases.values()]
        self._count(verdicts)
        self._annotate(verdicts)
        self.result.records = [*map(Record, self.cases, (each.outcome for each in verdicts))]
        stored = {name: case for name, (case, _) in self.cases.items()} | self.extra
        self.result.cases = {name: wire.encode(case) for name, case in stored.items()}

    def _count(self, verdicts: Sequence[Verdict]) -> None:
        cell, trial = self.cell, self.trial
        cell.cases = len(verdicts)
        cell.passed = sum(verdict.outcome == "pass" for verdict in verdicts)
        cell.unverified = sum(verdict.outcome == "unverified" for verdict in verdicts)
        if cell.passed and not any(verdict.compared for verdict in verdicts):
            cell.notes.append(
                f"no value was compared: the {cell.passed} cases with the right shape "
                "had only empty or NaN outputs"
            )
            cell.passed, cell.unverified = 0, cell.unverified + cell.passed
        cell.probes = max(trial.asked - cell.cases, 0)
        cell.worst = round(max((v.worst for v in verdicts if v.outcome == "pass"), default=0.0), 4)
        cell.status = _status(cell.passed, cell.findings)
        cell.reference = ", or ".join(sorted(trial.references))

    def _annotate(self, verdicts: Sequence[Verdict]) -> None:
        cell, trial = self.cell, self.trial
        call = self.space.spec.call(self.space.source)
        reasons = Counter(v.message for v in verdicts if v.outcome == "unverified")
        cell.notes += (
            [f"the {self.space.source} call is {call.label}"] if call and call.label else []
        )
        cell.notes += [
            f"{name} = {value}" for name, value in trial.settings.items() if not callable(value)
        ]
        cell.notes += [f"{count} unverified: {why}" for why, count in reasons.most_common(3)]
        # Of notes that differ only in their details, the fullest is kept.
        notes = sorted((note for verdict in verdicts for note in verdict.notes), key=len)
        cell.notes += sorted({note.partition(":")[0]: note for note in notes}.values())
        if self.task.shapes == "dynamic" and self.task.route.dynamic_note:
            cell.notes.append(self.task.route.dynamic_note)
        if trial.hurried and self.task.backend.hurry_note:
            self.result.notes.append(self.task.backend.hurry_note)


def _status(passed: int, findings: Sequence[Finding]) -> Status:
    if not findings:
        return "pass" if passed else "unverified"
    if passed:
        return "partial"
    return "unsupported" if all(each.kind == "unsupported" for each in findings) else "fail"
