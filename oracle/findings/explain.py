"""Sort a cell's failing cases into findings, explaining each new one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from oracle.core.case import Case
from oracle.core.conditions import Condition, holds, split
from oracle.core.finding import Origin
from oracle.core.verdict import GUARDED, Verdict
from oracle.execute.case_runner import SMALL_PACK, CaseRunner, chunks
from oracle.findings.budget import Budget, OutOfBudget
from oracle.findings.infer import ConditionEvidence, incidental, infer
from oracle.findings.known import Known
from oracle.findings.shrink import shrink
from oracle.generate.build import point_of_run
from oracle.generate.rare import space_of
from oracle.generate.space import Point, Space

# Shrinking one case stops after this many runs or crashes, to leave budget for its condition.
SHRINK_RUNS, SHRINK_CRASHES = 40, 12
# Explanations in one cell. Failures beyond them are grouped by symptom.
EXPLANATIONS = 8


@dataclass
class FailureGroup:
    """Cases that fail in one way. It becomes a finding, new or known."""

    kind: str
    # A part of the error's signature.
    signature: str
    condition: Condition
    minimal: Case | None = None
    known: Known | None = None
    gate: str = ""
    # The limit that was reached before its condition was worked out, if one was.
    ran_out: str = ""
    # One for each alternative of a condition that was inferred in this run.
    evidence: list[ConditionEvidence] = field(default_factory=list)
    cases: list[tuple[Case, Origin]] = field(default_factory=list)

    def resembles(self, verdict: Verdict) -> bool:
        return verdict.outcome == self.kind and self.signature in verdict.signature

    def explains(self, facts: Point, verdict: Verdict) -> bool:
        return self.resembles(verdict) and holds(self.condition, facts)


class Explainer:
    """Assigns failing cases to `groups`, and explains each that none of them accounts for."""

    def __init__(
        self,
        runner: CaseRunner,
        space: Space,
        groups: list[FailureGroup],
        deadline: float,
        gate: str = "",
    ) -> None:
        self.runner, self.space, self.groups, self.gate = runner, space, groups, gate
        self.budget = Budget(runner.executor, runner.options.explain, deadline)

    def assign_all(self, cases: Iterable[tuple[Case, Origin]]) -> None:
        """Those that fail: ordinary ones first, and the smallest of each first."""
        edge = self.runner.edge
        for case, origin in sorted(cases, key=lambda pair: (bool(edge(pair[0])), pair[0].elements)):
            if self.runner.verdict(case).failed:
                self._assign(case, origin)

    def _assign(self, case: Case, origin: Origin) -> None:
        """Put a failing case in the group that explains it, starting one if none does."""
        group = self._group_for(case, self.runner.verdict(case))
        if group is None:
            verdict = self.runner.verdict(case, alone=True)
            if not verdict.failed:
                return
            # Shrinking may slip to another fault, which leaves this case still to explain.
            while (group := self._group_for(case, verdict) or self._widened(case, verdict)) is None:
                if self._explained() >= EXPLANATIONS or self.budget.spent:
                    group = self._unexplained(case, verdict)
                    break
                self._explain(case, verdict)
        group.cases.append((case, origin))

    def _group_for(self, case: Case, verdict: Verdict) -> FailureGroup | None:
        # A fault that needs an odd width may show only when a dynamic case is run at one.
        for run in {0, verdict.run}:
            facts = self.space.facts(point_of_run(self.space, case, run))
            if group := next((each for each in self.groups if each.explains(facts, verdict)), None):
                return group
        return None

    def _explained(self) -> int:
        return sum(len(group.evidence) for group in self.groups)

    def _widened(self, case: Case, verdict: Verdict) -> FailureGroup | None:
        """A case that misses a condition only by its sizes or values is the same fault."""
        facts, loose = self.space.facts(case.params), incidental(self.space)
        for group in filter(lambda group: group.resembles(verdict), self.groups):
            for place, evidence in enumerate(group.evidence):
                options = {
                    s: t for s, t in group.condition[place].items() if split(s)[0] not in loose
                }
                if options and holds([options], facts):
                    evidence.required.append(facts)
                    group.condition[place] = evidence.clauses()
                    return group
        return None

    def _unexplained(self, case: Case, verdict: Verdict) -> FailureGroup:
        for group in self.groups:
            if not group.condition and group.resembles(verdict):
                return group
        limit = self.budget.spent or f"{EXPLANATIONS} explanations"
        self.groups.append(
            FailureGroup(verdict.outcome, verdict.signature, [], case, None, self.gate, limit)
        )
        return self.groups[-1]

    def _explain(self, case: Case, verdict: Verdict) -> None:
        # Ordinary cases that were tried along the way, and failed in the same way.
        ordinary: list[Case] = []

        def same(other: Case, result: Verdict) -> bool | None:
            if result.outcome == "pass":
                # Nothing can be wrong with no values.
                return None if other.empty and verdict.outcome == "value" else False
            if not verdict.silent and result.failed and self._got_further(result, verdict):
                return False
            fresh = result.symptom == verdict.symptom and not self._group_for(other, result)
            if fresh and not result.edge:
                ordinary.append(other)
            return fresh or None

        def classify(cases: list[Case]) -> list[bool | None]:
            answers: list[bool | None] = []
            # Most cases near a loud failure fail loudly too, and would fail any pack.
            for some in chunks(cases, 2 * SMALL_PACK if verdict.silent else 1):
                if self.budget.spent:
                    raise OutOfBudget
                if verdict.silent:
                    answers += map(same, some, self.runner.verdicts(some))
                else:
                    answers.append(same(some[0], self.runner.verdict(some[0], alone=True)))
            return answers

        def fails(other: Case) -> bool:
            if not verdict.edge and self.runner.edge(other):
                # The minimal case of an ordinary failure must be ordinary too.
                return False
            return bool(same(other, self.runner.verdict(other, alone=True)))

        space = space_of(self.space, case.params)
        minimal = shrink(space, case, fails, self._shrinking_ends())
        try:
            evidence = infer(space, minimal, classify)
        except OutOfBudget:
            # A condition from half of the evidence would claim too much.
            self._unexplained(minimal, verdict)
            return
        if minimal is case:
            evidence.required.append(self.space.facts(case.params))
        # One error message is one finding, however many ways lead to it.
        same_error = [each for each in self.groups if each.evidence and each.resembles(verdict)]
        if verdict.silent or not same_error:
            same_error = [
                FailureGroup(verdict.outcome, verdict.signature, [], minimal, gate=self.gate)
            ]
            self.groups += same_error
        same_error[0].evidence.append(evidence)
        same_error[0].condition.append(clauses := evidence.clauses())
        inside = [each for each in ordinary if holds([clauses], self.space.facts(each.params))]
        if verdict.edge and inside:
            same_error[0].cases.append((min(inside, key=lambda each: each.elements), "generated"))

    def _got_further(self, one: Verdict, other: Verdict) -> bool:
        """A case that fails later has escaped an error, even where no case passes."""
        stages = ["start", *(stage.name for stage in self.runner.executor.route.stages), "run"]
        later = one.stage in stages and other.stage in stages[: stages.index(one.stage)]
        # A guard is named after the fact, so its stage says nothing of how far a case got.
        return one.silent or (later and other.signature != GUARDED)

    def _shrinking_ends(self) -> Callable[[], bool]:
        runner, executor = self.runner, self.runner.executor
        runs, crashes = runner.requested + SHRINK_RUNS, executor.crashes + SHRINK_CRASHES
        return lambda: (
            runner.requested >= runs or executor.crashes >= crashes or bool(self.budget.spent)
        )
