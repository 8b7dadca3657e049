"""Sort a cell's failing cases into findings, explaining each new one."""

from collections.abc import Callable
from dataclasses import dataclass, field

from oracle.case import Case, point_of_run
from oracle.conditions import Condition, holds, split
from oracle.engine.trial import SMALL_PACK, Trial, chunks
from oracle.explain.budget import Budget, OutOfBudget
from oracle.explain.infer import Evidence, incidental, infer
from oracle.explain.shrink import shrink
from oracle.judge.verdict import GUARDED, Verdict
from oracle.known import Known
from oracle.report.records import Origin
from oracle.space import Point

# Shrinking one case stops after this many runs or crashes, to leave budget for its condition.
SHRINK_RUNS, SHRINK_CRASHES = 40, 12
# Explanations in one cell. Failures beyond them are grouped by symptom.
EXPLANATIONS = 8


@dataclass
class Lead:
    """A finding in the making, or a known one."""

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
    evidence: list[Evidence] = field(default_factory=list)
    hits: list[tuple[Case, Origin]] = field(default_factory=list)

    def resembles(self, verdict: Verdict) -> bool:
        return verdict.outcome == self.kind and self.signature in verdict.signature

    def explains(self, facts: Point, verdict: Verdict) -> bool:
        return self.resembles(verdict) and holds(self.condition, facts)


class Investigation:
    def __init__(self, trial: Trial, leads: list[Lead], deadline: float, gate: str = "") -> None:
        self.trial, self.space = trial, trial.space
        self.leads = leads
        self.budget = Budget(trial, deadline)
        self.gate = gate

    def file(self, case: Case, origin: Origin) -> None:
        """Put a failing case under the lead that explains it, opening one if none does."""
        lead = self._lead_for(case, self.trial.verdict(case))
        if lead is None:
            verdict = self.trial.verdict(case, alone=True)
            if not verdict.failed:
                return
            # Shrinking may slip to another fault, which leaves this case still to explain.
            while (lead := self._lead_for(case, verdict) or self._widened(case, verdict)) is None:
                if self._explained() >= EXPLANATIONS or self.budget.spent:
                    lead = self._unexplained(case, verdict)
                    break
                self._explain(case, verdict)
        lead.hits.append((case, origin))

    def _lead_for(self, case: Case, verdict: Verdict) -> Lead | None:
        # A fault that needs an odd width may show only when a dynamic case is run at one.
        for run in {0, verdict.run}:
            facts = self.space.facts(point_of_run(self.space, case, run))
            if lead := next((each for each in self.leads if each.explains(facts, verdict)), None):
                return lead
        return None

    def _explained(self) -> int:
        return sum(len(lead.evidence) for lead in self.leads)

    def _widened(self, case: Case, verdict: Verdict) -> Lead | None:
        """A case that misses a condition only by its sizes or values is the same fault."""
        facts, loose = self.space.facts(case.params), incidental(self.space)
        for lead in filter(lambda lead: lead.resembles(verdict), self.leads):
            for place, evidence in enumerate(lead.evidence):
                options = {
                    s: t for s, t in lead.condition[place].items() if split(s)[0] not in loose
                }
                if options and holds([options], facts):
                    evidence.required.append(facts)
                    lead.condition[place] = evidence.clauses()
                    return lead
        return None

    def _unexplained(self, case: Case, verdict: Verdict) -> Lead:
        for lead in self.leads:
            if not lead.condition and lead.resembles(verdict):
                return lead
        limit = self.budget.spent or f"{EXPLANATIONS} explanations"
        self.leads.append(
            Lead(verdict.outcome, verdict.signature, [], case, None, self.gate, limit)
        )
        return self.leads[-1]

    def _explain(self, case: Case, verdict: Verdict) -> None:
        def same(other: Case, result: Verdict) -> bool | None:
            if result.outcome == "pass":
                # Nothing can be wrong with no values.
                return None if other.empty and verdict.outcome == "value" else False
            if not verdict.silent and result.failed and self._got_further(result, verdict):
                return False
            fresh = result.symptom == verdict.symptom and not self._lead_for(other, result)
            return fresh or None

        def classify(cases: list[Case]) -> list[bool | None]:
            answers: list[bool | None] = []
            # Most cases near a loud failure fail loudly too, and would spoil any pack.
            for some in chunks(cases, 2 * SMALL_PACK if verdict.silent else 1):
                if self.budget.spent:
                    raise OutOfBudget
                if verdict.silent:
                    answers += map(same, some, self.trial.verdicts(some))
                else:
                    answers.append(same(some[0], self.trial.verdict(some[0], alone=True)))
            return answers

        def fails(other: Case) -> bool:
            return bool(same(other, self.trial.verdict(other, alone=True)))

        minimal = shrink(self.space, case, fails, self._shrinking_ends())
        try:
            evidence = infer(self.space, minimal, classify)
        except OutOfBudget:
            # A condition from half of the evidence would claim too much.
            self._unexplained(minimal, verdict)
            return
        if minimal is case:
            evidence.required.append(self.space.facts(case.params))
        # One error message is one finding, however many ways lead to it.
        twins = [each for each in self.leads if each.evidence and each.resembles(verdict)]
        if verdict.silent or not twins:
            twins = [Lead(verdict.outcome, verdict.signature, [], minimal, gate=self.gate)]
            self.leads += twins
        twins[0].evidence.append(evidence)
        twins[0].condition.append(evidence.clauses())

    def _got_further(self, one: Verdict, other: Verdict) -> bool:
        """A case that fails later has escaped an error, even where no case passes."""
        stages = ["start", *(stage.name for stage in self.trial.route.stages), "run"]
        later = one.stage in stages and other.stage in stages[: stages.index(one.stage)]
        # A guard is named after the fact, so its stage says nothing of how far a case got.
        return one.silent or (later and other.signature != GUARDED)

    def _shrinking_ends(self) -> Callable[[], bool]:
        trial = self.trial
        asked, crashes = trial.asked + SHRINK_RUNS, trial.crashes + SHRINK_CRASHES
        return lambda: trial.asked >= asked or trial.crashes >= crashes or bool(self.budget.spent)
