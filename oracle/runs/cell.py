"""Run one cell: choose its cases, get their verdicts, and account for every failure."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from oracle.core import conditions, wire
from oracle.core.case import Case
from oracle.core.cause import Cause
from oracle.core.cell import CellResult, Record
from oracle.core.finding import Origin, PassingKnown
from oracle.core.precision import DEFAULT
from oracle.core.quantisation import UNFAIR
from oracle.core.verdict import SILENT
from oracle.execute.case_runner import CaseRunner, chunks
from oracle.findings import quantised
from oracle.findings.causes import assign_cause
from oracle.findings.component import attribute, passes_when_repeated
from oracle.findings.describe import Described, describe_group
from oracle.findings.explain import Explainer, FailureGroup
from oracle.findings.from_file import start_at_the_fault
from oracle.findings.known import Known
from oracle.findings.workarounds import check_rewrites
from oracle.generate.build import build, meaningful
from oracle.generate.coverage import ChosenCases, select
from oracle.generate.points import candidates
from oracle.generate.rare import CASES_FOR_ONE, rare_cases, space_of
from oracle.generate.space import DYNAMIC, Point, Space
from oracle.graphs.calling import GRAPH
from oracle.judge.ordinary import data_dtype, why_edge
from oracle.judge.tally import tally, tally_ordinary
from oracle.report.changes import case_changes
from oracle.runs.plan import Task
from oracle.runs.schedule import is_binding

# The most cases that are drawn to cover again what a finding's cases had covered.
OUTSIDE = 8
BATCH = 32
# Cases that are drawn for each ordinary one that a cell lacks.
ORDINARY_DRAWS = 8


class CellRun:
    def __init__(
        self, task: Task, runner: CaseRunner, known: Sequence[Known], deadline: float
    ) -> None:
        self.task, self.runner, self.deadline = task, runner, deadline
        schemes = task.route.schemes(task.dtype)
        self.space = space = Space(
            task.entry.spec, task.route.source, runner.options.nan, task.dtype, schemes
        )
        self.result = CellResult(task.cell())
        self.cell = self.result.cell
        self.cases: dict[str, tuple[Case, Origin]] = {}
        self.known = known = [k for k in known if not k.is_quantised or k.precision == task.dtype]
        own = [k for k in known if (k.op, k.route) == (space.spec.name, task.route.name)]
        self.groups = [*map(self._group_of, own)]
        # False once a time limit has cut the work short.
        self.is_complete = True
        runner.expects_error = self._expects_error

    def explore(
        self,
        selections: dict[object, ChosenCases],
        until: float,
        passed: Sequence[Case] = (),
        upgraded: bool = False,
        packs: Iterable[list[Case]] = (),
    ) -> CellResult:
        """Generate cases, in batches while time allows. An op's routes share `selections`.

        `passed` has cases that passed on earlier nights: with other versions, if `upgraded`.
        `packs` are the graphs that they were in.
        """
        options, task = self.runner.options, self.task
        passed = [case for case in passed if self.space.has_the_parameters(case.params)]
        key = (self.space, task.shapes, task.dtype, options.seed, options.examples)
        if key not in selections:
            selections[key] = select(
                self.space, self._candidates(), options.examples, [case.params for case in passed]
            )
        selection = selections[key]
        examples = [*self._examples()] if options.replay else []
        # The spec of graphs has only the cases of its known findings.
        kept = [x for x in self.groups if x.minimal and self._belongs_here(x.minimal)]
        if not (selection.points or examples or (options.replay and kept and self._is_of_graphs)):
            return self._not_applicable()
        if len(selection.points) < options.examples and not self._is_of_graphs:
            self.cell.notes.append(f"only {len(selection.points)} distinct cases could be drawn")
            self.result.notes.append(
                f"Some cells have fewer than the {options.examples} cases asked for: "
                "no more distinct ones could be drawn. Their notes say how many."
            )
        if options.replay:
            self._replay(examples)
        for points in self._batches(selection.points):
            self.run_cases([build(self.space, point) for point in points], "generated")
            if time.monotonic() > until and points[-1] is not selection.points[-1]:
                self.cell.notes.append("the time budget ended before all cases had run")
                self.is_complete = False
                break
        else:
            self.cell.coverage = (selection.covered, selection.reachable)
            self._add_ordinary_cases()
            self._add_rare_cases(until)
        worse = self._regressions(passed, upgraded, packs)
        explainer = Explainer(self.runner, self.space, self.groups, self.deadline)
        explainer.assign_all(pair for name, pair in self.cases.items() if name not in worse)
        self._search_outside(explainer)
        self.is_complete &= not explainer.budget.spent
        result = self.finish()
        if worse:
            outcomes = [("pass", worse.get(case.id, "pass")) for case in passed]
            findings = [each for each in self.cell.findings if each.gate == "regression"]
            self.cell.changes = case_changes(self.cell, outcomes, findings)
        return result

    def run_cases(self, cases: list[Case], origin: Origin) -> None:
        self.cases |= {case.id: (case, origin) for case in cases}
        self.runner.verdicts(cases)

    def finish(self) -> CellResult:
        cell, runner, result = self.cell, self.runner, self.result
        stored = {name: case for name, (case, _) in self.cases.items()}
        check_rewrites(runner, self.space, [*stored.values()])
        for group in self.groups:
            if (
                not self.describe(group)
                and group.known
                and not group.known.intermittent
                and group.minimal
                and group.minimal.id in self.cases
                and runner.verdict(group.minimal).outcome == "pass"
            ):
                ready = runner.executor.pool.described(self.task.backend, self.task.route)
                fixed = group.known.is_fixed_by_a_pass(ready.host, ready.versions)
                gone = PassingKnown(
                    group.known.kind, conditions.describe(group.condition), group.known.reason
                )
                (cell.fixed if fixed else cell.not_seen).append(gone)
        verdicts = [runner.verdict(case) for case, _ in self.cases.values()]
        tally(cell, verdicts)
        tally_ordinary(cell, verdicts, [data_dtype(case) for case, _ in self.cases.values()])
        cell.probes = max(runner.requested - cell.cases, 0)
        if cell.ordinary and cell.ordinary.cases < min(runner.options.examples, cell.cases) // 2:
            cell.notes.append(f"only {cell.ordinary.cases} of the cases are ordinary")
        self._note_settings()
        result.records = [*map(Record, self.cases, (each.outcome for each in verdicts))]
        result.packs = [ids for ids in runner.packs if stored.keys() >= {*ids}]
        result.cases |= {name: wire.encode(case) for name, case in stored.items()}
        return result

    def describe(self, group: FailureGroup) -> bool:
        """Add the group to the result as a finding, if a case of it fails alone."""
        runner, has_time = self.runner, time.monotonic() < self.deadline
        self.is_complete &= has_time
        described = describe_group(runner, self.space, group, self.cases.keys(), has_time)
        if described:
            # First, since its experiments decide whether the script must try several times.
            self.result.causes.append(self._cause(group, described))
            start_at_the_fault(described, runner)
            described.add_to(self.result)
        return described is not None

    def varies(self, case: Case, before: str) -> bool:
        """Whether a known intermittent finding accounts for the outcome now and for `before`."""
        verdict, facts = self.runner.verdict(case), self.space.facts(case.params)
        groups = [
            group
            for group in self.groups
            if group.known and group.known.intermittent and conditions.holds(group.condition, facts)
        ]
        return before in ("pass", *(group.kind for group in groups)) and (
            verdict.outcome == "pass" or any(group.resembles(verdict) for group in groups)
        )

    @property
    def _is_of_graphs(self) -> bool:
        return self.space.spec.name == GRAPH

    def _batches(self, points: Sequence[Point]) -> list[Sequence[Point]]:
        """Under a time budget the first is smaller: the first cases cover most, in any cell."""
        first = BATCH // 2 if is_binding(self.runner.options.budget) else 0
        return [*chunks(points[:first], BATCH), *chunks(points[first:], BATCH)]

    def _regressions(
        self, passed: Sequence[Case], upgraded: bool, packs: Iterable[list[Case]]
    ) -> dict[str, str]:
        """Replay cases that passed before, and explain those that fail. Their outcomes, by id."""
        runner = self.runner

        def is_news(case: Case) -> bool:
            # With the same versions, a known fault's case may have passed by luck.
            verdict, facts = runner.verdict(case), self.space.facts(case.params)
            is_known = any(group.explains(facts, verdict) for group in self.groups)
            return verdict.failed and (upgraded or not is_known) and not self.varies(case, "pass")

        # A development build can change and keep its version, so a new failure is a reason too.
        if not (passed and (upgraded or any(is_news(case) for case, _ in self.cases.values()))):
            return {}
        runner.repeat(pack for pack in packs if self.space.has_the_parameters(pack[0].params))
        for batch in chunks([case for case in passed if case.id not in self.cases], BATCH):
            self.run_cases(list(batch), "replayed")
        worse = [c for c in passed if is_news(c) and runner.verdict(c, alone=True).failed]
        # With the same versions, a case that fails only in some runs had passed by chance.
        if not upgraded and all(
            passes_when_repeated(runner.verdict(c), partial(runner.again, c, runner.executor))
            for c in worse
        ):
            return {}
        explainer = Explainer(runner, self.space, [], self.deadline, "regression")
        explainer.assign_all(self.cases[case.id] for case in worse)
        self.groups[:0] = explainer.groups
        return {case.id: runner.verdict(case).outcome for case in worse}

    def _group_of(self, known: Known) -> FailureGroup:
        if self.space.schemes and not known.is_quantised:
            # A fault of the float route shows here too, but never as that of a quantised kernel.
            signature = UNFAIR if known.kind == "value" else known.error
            return FailureGroup(known.kind, signature, known.condition, None, known)
        return FailureGroup(known.kind, known.error, known.condition, known.case(self.space), known)

    def _cause(self, group: FailureGroup, described: Described) -> Cause:
        finding = described.finding
        if group.known:
            return group.known.of_cause
        if time.monotonic() < self.deadline and group.gate != "unchanged":
            runner, case = self.runner, described.case
            if self.space.schemes:
                quantised.attribute(finding, runner, case)
            else:
                again = partial(runner.again, case)
                attribute(finding, runner.executor, runner.verdict(case, alone=True), again)
        return assign_cause(finding, self.cell, self.space.facts(described.case.params), self.known)

    def _candidates(self, keep: Callable[[Point], bool] = bool) -> Iterator[Point]:
        if self.space.spec.call(self.space.source) is None:
            return iter(())
        dynamic = DYNAMIC[:1] if self.task.shapes == "static" else DYNAMIC[1:]
        allowed: dict[str, Sequence[str]] = {"precision": [self.task.dtype], "dynamic": dynamic}
        return candidates(self.space, self.runner.options.seed, allowed, keep)

    def _examples(self) -> Iterator[Case]:
        dynamic = "static" if self.task.shapes == "static" else "batch"
        for example in self.space.spec.examples:
            shared = {"precision": self.task.dtype, "dynamic": dynamic, "values": "normal"}
            point = self.space.pinned(shared | dict(example))
            if point["dynamic"] != "static":
                point["batch"] = max(point["batch"], 2)
            if self.space.covers(point) and meaningful(self.space, point):
                yield from filter(self._belongs_here, [build(self.space, point)])

    def _replay(self, examples: list[Case]) -> None:
        """Run the fixed examples and the known findings' cases, each alone."""
        self.cases |= {case.id: (case, "example") for case in examples}
        for group in self.groups:
            if group.minimal and self._belongs_here(group.minimal):
                self.cases[group.minimal.id] = (group.minimal, "replayed")
                self.runner.replay(group.minimal, group.resembles)
        for case, _ in self.cases.values():
            self.runner.verdict(case, alone=True)

    def _belongs_here(self, case: Case) -> bool:
        return (case.shapes, case.precision) == (self.task.shapes, self.task.dtype)

    def _expects_error(self, case: Case) -> bool:
        facts = self.space.facts(case.params)
        return any(
            g.kind not in SILENT and conditions.holds(g.condition, facts) for g in self.groups
        )

    def _add_ordinary_cases(self) -> None:
        """Cases are chosen for coverage, so make sure that at least half of them are ordinary."""
        runner, drawn = (
            self.runner,
            [c for c, origin in self.cases.values() if origin == "generated"],
        )
        ordinary = [case.params for case in drawn if not runner.edge(case)]
        if (wanted := runner.options.examples // 2 - len(ordinary)) <= 0:
            return
        points = select(self.space, self._candidates(), ORDINARY_DRAWS * wanted, ordinary).points
        cases = [c for c in (build(self.space, p) for p in points) if c.id not in self.cases]
        references = runner.references.of(self.task.route, cases)
        found = [
            case for case, each in zip(cases, references, strict=True) if not why_edge(case, each)
        ]
        self.run_cases(found[:wanted], "generated")

    def _add_rare_cases(self, until: float) -> None:
        task, runner = self.task, self.runner
        count = runner.options.examples // CASES_FOR_ONE
        if not count or (task.shapes, task.dtype) != ("static", DEFAULT) or self._is_of_graphs:
            return
        cases = [*rare_cases(self.space, runner.options.seed, count)]
        references = runner.references.of(task.route, cases)
        # What the source itself does not take is no case at all.
        taken = [x for x, each in zip(cases, references, strict=True) if not each.missing]
        # A backend tends to refuse all the cases of one choice, and would so spoil a mixed pack.
        for _, alike in itertools.groupby(taken, lambda x: space_of(self.space, x.params).rare):
            if time.monotonic() < until:
                self.run_cases([*alike], "generated")

    def _search_outside(self, explainer: Explainer) -> None:
        """Draw cases outside the findings' conditions, since one fault may hide another."""

        def outside(point: Point) -> bool:
            facts = self.space.facts(point)
            return not any(g.cases and conditions.holds(g.condition, facts) for g in self.groups)

        clear = [case.params for case, _ in self.cases.values() if outside(case.params)]
        wanted = min(OUTSIDE, (len(self.cases) - len(clear)) // 2)
        if wanted and not explainer.budget.spent:
            points = select(self.space, self._candidates(outside), wanted, done=clear).points
            cases = [build(self.space, point) for point in points]
            self.runner.verdicts(cases)
            explainer.assign_all([(case, "generated") for case in cases])

    def _not_applicable(self) -> CellResult:
        task, has_call = self.task, self.space.spec.call(self.space.source)
        absent = f"{task.shapes} {task.dtype} case" if has_call else f"{task.route.source} call"
        self.cell.status, self.cell.notes = "not-applicable", [f"the spec has no {absent}"]
        return self.result

    def _note_settings(self) -> None:
        notes, task = self.cell.notes, self.task
        if (call := self.space.spec.call(self.space.source)) and call.label:
            notes.append(f"the {self.space.source} call is {call.label}")
        notes += [f"{n} = {v}" for n, v in self.runner.executor.settings.items() if not callable(v)]
        if task.shapes == "dynamic" and task.route.dynamic_note:
            notes.append(task.route.dynamic_note)
        if self.runner.used_fast:
            self.result.notes.append(task.backend.fast_note)
        if products := self.runner.executor.products:
            own = products.notes.get(task.route.name), products.store.problem
            self.result.notes += filter(None, own)
            if products.only_new and task.route.kept_counts:
                notes.append("converted anew in each run, since its spec may read data")
