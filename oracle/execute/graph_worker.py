"""What only torch can say of generated graphs, from the worker that computes references."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from oracle.core.case import Case
from oracle.discovery.catalogue import Entry
from oracle.execute.process import WorkerDied, answered
from oracle.execute.references import References
from oracle.worker import messages


@dataclass
class GraphWorker:
    # Those of the spec of graphs.
    references: References

    def draw(self, specs: Sequence[Entry], seed: str, count: int, first: list[str]) -> list[Case]:
        """Empty if one of the graphs that were tried has crashed torch itself."""
        named = [(each.source, each.spec.name) for each in specs]
        source = self.references.entry.source
        reply = self._ask(messages.DrawGraphs(source, named, seed, count, first))
        return reply.cases if reply else []

    def examine(self, cases: list[Case], with_nodes: bool = False) -> list[messages.ExaminedGraph]:
        reply = self._ask(messages.ExamineGraphs(self.references.entry.source, cases, with_nodes))
        return reply.graphs if reply else [messages.ExaminedGraph({}, [])] * len(cases)

    def _ask(self, request: messages.Request) -> Any:
        fork = self.references.pool.reference("torch")
        try:
            return answered(fork.request(request, self.references.timeout))
        except WorkerDied:
            return None
