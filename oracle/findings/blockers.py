"""Cut suspects out of a model until the rest passes, and see which of them it fails for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from oracle.core.verdict import Verdict
from oracle.findings.cutter import Cutter
from oracle.findings.search import Search, Suspect

# Groups of nodes that are searched for, besides the single ones.
MOST_GROUPS = 3


@dataclass
class Culprit:
    suspect: Suspect
    # The places in the model of its nodes, and of all that are like them.
    everywhere: set[int] = field(default_factory=set)
    confirmed: bool = False


@dataclass
class Culprits:
    """If the search is stopped, `found` has what it had by then."""

    search: Search
    cutter: Cutter
    # One op that fails in one way is one culprit, however many nodes have it.
    found: dict[object, Culprit] = field(default_factory=dict)
    conclusion: str = ""

    @property
    def notes(self) -> list[str]:
        notes, unchecked, narrowed = [], [*self.search.unchecked.values()], self.search.narrowed
        if unchecked:
            notes.append(f"{len(unchecked)} nodes were not verified alone, such as {unchecked[0]}")
        if narrowed:
            first, last = (f"{x.name} ({x.module or x.op})" for x in (narrowed[0], narrowed[-1]))
            notes.append(
                f"the failure was narrowed to {len(narrowed)} nodes, from {first} to {last}"
            )
        return [*notes, self.conclusion] if self.conclusion else notes

    def find(self, whole: Verdict) -> None:
        rest, culprits = whole, self.found.values()
        while rest.failed and sum(len(each.suspect.places) > 1 for each in culprits) < MOST_GROUPS:
            rounds = self.search.rounds(self.cutter, self._left(culprits), rest, ["key"])
            if not any(map(self.add, rounds)):
                break
            rest = self._without(culprits)
        for culprit in culprits:
            others = [each for each in culprits if each is not culprit]
            back = self._without(others) if others else whole
            # Where the rest still fails, a suspect must at least change how it does.
            culprit.confirmed = back.failed and (
                rest.outcome == "pass"
                or (rest.failed and not back.silent and back.symptom != rest.symptom)
            )
        if not culprits:
            self.conclusion = "no part of the graph fails as the whole model does"
        elif rest.outcome == "pass":
            self.conclusion = "with the blockers cut out, the rest of the model is equivalent"
        else:
            self.conclusion = (
                f"with the blockers cut out, the rest is {rest.outcome}: {rest.message}"
            )

    def add(self, suspects: Iterable[Suspect]) -> bool:
        """Whether there were any."""
        suspect = None
        for suspect in suspects:
            key = (*(node.op for node in suspect.nodes), suspect.verdict.symptom)
            is_new, culprit = key not in self.found, self.found.setdefault(key, Culprit(suspect))
            # A group's last node is where the others meet, so cutting it parts them.
            last = suspect.around or suspect.nodes[-1]
            culprit.everywhere |= {p for p, x in enumerate(self.cutter.nodes) if x.key == last.key}
            if is_new:
                how = "fails alone" if len(suspect.places) == 1 else "fails with its neighbours"
                self.cutter.runner.say(f"{last.name} {how}: {suspect.verdict.message[:200]}")
        return suspect is not None

    def _left(self, culprits: Iterable[Culprit]) -> Sequence[int]:
        gone = {place for each in culprits for place in each.everywhere}
        return [place for place in self.cutter.places if place not in gone]

    def _without(self, culprits: Iterable[Culprit]) -> Verdict:
        left = self._left(culprits)
        self.cutter.runner.say(
            f"the model without {len(self.cutter.places) - len(left)} of its nodes"
        )
        return self.search.run(self.cutter, left).verdict if left else Verdict(outcome="pass")
