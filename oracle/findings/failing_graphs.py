"""What is known to fail on one route, so that later graphs can step around it."""

from collections import Counter
from dataclasses import dataclass, field

from oracle.core.verdict import Verdict
from oracle.graphs.graph import Graph

# After so many graphs that seem to have a fault have failed, and none has passed, they all do.
CONVINCING = 2


@dataclass
class FailingGraphs:
    # Each reduced graph that fails, with its kind of failure and its error's words.
    graphs: list[tuple[Graph, str, str]] = field(default_factory=list)
    # By suspicion: a place in `graphs`, or the digest of a spec's known finding.
    _failed: Counter[object] = field(default_factory=Counter)
    _passed: set[object] = field(default_factory=set)

    def suspicions(self, graph: Graph) -> set[object]:
        """The failing graphs whose ops it has, though maybe with other arguments."""
        return {
            f"graph {place}"
            for place, (other, _, _) in enumerate(self.graphs)
            if other.features <= graph.features
        }

    def is_likely_to_fail(self, suspicions: set[object]) -> bool:
        return any(self._failed[x] >= CONVINCING for x in suspicions - self._passed)

    def learn(self, suspicions: set[object], verdict: Verdict) -> None:
        """A suspicion knows only a part of its condition, so one graph that passes refutes it."""
        if verdict.outcome == "pass":
            self._passed |= suspicions
        elif verdict.failed:
            self._failed.update(suspicions)

    def explains(self, graph: Graph, verdict: Verdict) -> bool:
        """An error is reduced only once, or twice if it has too few words to tell it by."""
        alike = [
            (other, error)
            for other, kind, error in self.graphs
            if kind == verdict.outcome and error in verdict.signature
        ]
        errors = [error for _, error in alike if error]
        is_seen = len(errors) > 1 or any(len(each.split()) > 3 for each in errors)
        return is_seen or any(other.features <= graph.features for other, _ in alike)
