"""Generated graphs on one route: which are worth running, and what their failures come to."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from oracle.core.case import Case
from oracle.core.cell import CellResult
from oracle.core.model import Node
from oracle.core.verdict import Verdict
from oracle.errors import OracleError
from oracle.execute.case_runner import CaseRunner
from oracle.execute.graph_worker import GraphWorker
from oracle.findings.explain import FailureGroup
from oracle.findings.failing_graphs import FailingGraphs
from oracle.findings.known import Known
from oracle.findings.match import Matcher
from oracle.findings.reduce_graph import Reducer
from oracle.graphs.calling import GRAPH, ops_of
from oracle.graphs.graph import Graph
from oracle.graphs.reading import read_graph
from oracle.progress import log
from oracle.runs.cell import CellRun
from oracle.runs.plan import SHAPES, Task


class Hunt:
    def __init__(self, task: Task, runner: CaseRunner, matcher: Matcher, deadline: float) -> None:
        self._runner, self._matcher, self._deadline = runner, matcher, deadline
        self._route, self.worker = task.route.name, GraphWorker(runner.references)
        # The kept graphs are stepped around here. It is the matrix that replays them.
        others = [each for each in matcher.known if each.op != GRAPH]
        self._cells = {
            shapes: CellRun(replace(task, shapes=shapes), runner, others, deadline)
            for shapes in SHAPES
        }
        self._reducer = Reducer(runner, self.worker, self._cells["static"].space, deadline)
        kept = [x for x in matcher.known if (x.op, x.route) == (GRAPH, self._route)]
        self._failing = FailingGraphs([(_graph(x.params), x.kind, x.error) for x in kept])
        self.optimisers = {each.optimiser for each in task.route.stages}
        # The first of each cell.
        self._errors: dict[str, str] = {}
        self.stepped_around = 0
        self.seconds = 0.0

    def run(self, graphs: Sequence[tuple[Case, list[Node]]]) -> list[str]:
        """Each comes with its nodes. The ids of those that were not left out."""
        started, runner = time.monotonic(), self._runner
        suspicions = {case.id: self._suspicions(case, nodes) for case, nodes in graphs}
        cases = [x for x, _ in graphs if not self._failing.is_likely_to_fail(suspicions[x.id])]
        self.stepped_around += len(graphs) - len(cases)
        with suppress(OracleError):
            # The graph that raises this does so again below, where it costs no other its verdict.
            runner.verdicts(cases)
        for case in cases:
            try:
                self._judge(case)
                self._failing.learn(suspicions[case.id], runner.verdict(case))
            except OracleError as error:
                self._errors.setdefault(case.shapes, f"{error}\nNo backend is blamed for this.")
        self.seconds += time.monotonic() - started
        return [case.id for case in cases]

    def results(self) -> list[CellResult]:
        """A fault of the oracle's makes its cell `broken`, and loses none of its findings."""
        found = []
        for shapes, run in self._cells.items():
            if run.cases or shapes in self._errors:
                found.append(run.finish())
            if shapes in self._errors:
                run.cell.status, run.cell.error = "broken", self._errors[shapes]
        return found

    def _judge(self, case: Case) -> None:
        verdict = self._runner.verdict(case)
        self._cells[case.shapes].cases[case.id] = case, "generated"
        if verdict.failed and not self._is_explained(case, verdict):
            verdict = self._runner.verdict(case, alone=True)
            if verdict.failed and not self._is_explained(case, verdict):
                self._report(case)

    def _suspicions(self, case: Case, nodes: list[Node]) -> set[object]:
        forecasts = (x for node in nodes for x in self._matcher.forecast(node, self._route))
        return self._failing.suspicions(_graph(case.params)) | {x.digest for x in forecasts}

    def _is_explained(self, case: Case, verdict: Verdict) -> bool:
        return self._failing.explains(_graph(case.params), verdict)

    def _report(self, case: Case) -> None:
        minimal = self._reducer.reduce(case)
        verdict = self._runner.verdict(minimal, alone=True)
        if self._is_explained(minimal, verdict):
            return
        self._failing.graphs.append((_graph(minimal.params), verdict.outcome, verdict.signature))
        ops, known = ops_of(minimal.p), self._known(minimal, verdict)
        standing = "known" if known else "new"
        log.info("%s: %s %s at %s: %s", self._route, standing, verdict.outcome, verdict.stage, ops)
        group = FailureGroup(
            verdict.outcome, verdict.signature, [{"ops": {"in": [ops]}}], minimal, known
        )
        group.cases = [(minimal, "generated"), (case, "generated")]
        cell = self._cells[minimal.shapes]
        cell.cases[minimal.id] = minimal, "generated"
        cell.describe(group)

    def _known(self, case: Case, verdict: Verdict) -> Known | None:
        """The finding of one op's own spec that explains it."""
        (examined,) = self.worker.examine([case], with_nodes=True)
        return self._matcher.finding_among(examined.nodes, verdict, self._route)


def _graph(params: dict[str, str]) -> Graph:
    return read_graph(params["graph"])
