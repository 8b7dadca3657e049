"""Reduce a failing graph to the fewest ops that fail in the same way."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

from oracle.core.case import Case
from oracle.core.verdict import Verdict
from oracle.execute.case_runner import SMALL_PACK, CaseRunner, chunks
from oracle.execute.graph_worker import GraphWorker
from oracle.generate.build import build
from oracle.generate.space import Space
from oracle.graphs.graph import Graph
from oracle.graphs.points import point_of
from oracle.graphs.reading import read_graph
from oracle.graphs.reductions import simpler

# The most graphs that are tried for one failure.
MOST_TRIES = 120


@dataclass
class Reducer:
    runner: CaseRunner
    worker: GraphWorker
    space: Space
    deadline: float

    def reduce(self, case: Case) -> Case:
        """The case must have failed alone."""
        failure, last = self.runner.verdict(case), self.runner.requested + MOST_TRIES
        while True:
            graph, (examined,) = read_graph(case.params["graph"]), self.worker.examine([case])
            candidates = simpler(graph, examined.tensors, case.params["batch"])
            if not (smaller := self._first_failing(self._valid(candidates, case), failure, last)):
                break
            case = smaller
        # A value is drawn by its name, so with other names the graph may pass.
        renamed = self._valid([graph.tidied()], case)
        return self._first_failing(renamed, failure, self.runner.requested + 1) or case

    def _valid(self, graphs: Iterable[Graph], like: Case) -> list[Case]:
        cases = [
            build(self.space, point_of(self.space, graph, like.params))
            for graph in graphs
            if graph.inputs and all(name in graph.steps for name in graph.outputs)
        ]
        return [x for x, own in zip(cases, self.worker.examine(cases), strict=True) if own.tensors]

    def _first_failing(self, cases: list[Case], failure: Verdict, last: int) -> Case | None:
        """It gives up once `last` verdicts have been asked for, or at the deadline."""
        # An error would fail any pack.
        for some in chunks(cases, SMALL_PACK if failure.silent else 1):
            if self.runner.requested >= last or time.monotonic() > self.deadline:
                break
            for case, verdict in zip(some, self.runner.verdicts(some), strict=True):
                is_alike = verdict.symptom == failure.symptom and not verdict.edge
                if is_alike and self.runner.verdict(case, alone=True).symptom == failure.symptom:
                    return case
        return None
