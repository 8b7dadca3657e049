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
from oracle.findings.known import Known
from oracle.findings.match import Matcher
from oracle.findings.reduce_graph import Reducer
from oracle.graphs.calling import GRAPH, ops_of
from oracle.graphs.reading import read_graph
from oracle.progress import log
from oracle.runs.cell import CellRun
from oracle.runs.plan import SHAPES, Task


class Hunt:
    def __init__(self, task: Task, runner: CaseRunner, matcher: Matcher, deadline: float) -> None:
        self._runner, self._matcher, self._deadline = runner, matcher, deadline
        self._route, self._worker = task.route.name, GraphWorker(runner.references)
        # The kept graphs are stepped around here. It is the matrix that replays them.
        others = [each for each in matcher.known if each.op != GRAPH]
        self._cells = {
            shapes: CellRun(replace(task, shapes=shapes), runner, others, deadline)
            for shapes in SHAPES
        }
        self._reducer = Reducer(runner, self._worker, self._cells["static"].space, deadline)
        # The features of each reduced graph that fails here, and how it does.
        self._failing: list[tuple[frozenset[str], str, str]] = [
            (_features(each.params), each.kind, each.error)
            for each in matcher.known
            if (each.op, each.route) == (GRAPH, self._route)
        ]
        # By the digest of a spec's known finding, whether the graphs that seem to have it do fail.
        self._forecasts: dict[int, bool] = {}
        # The first of each cell.
        self._errors: dict[str, str] = {}
        self.stepped_around = 0
        self.seconds = 0.0

    def run(self, graphs: Sequence[tuple[Case, list[Node]]]) -> None:
        """Each comes with its nodes."""
        started, runner = time.monotonic(), self._runner
        forecasts = {case.id: self._forecast(nodes) for case, nodes in graphs}
        cases = [x for x, _ in graphs if not self._is_likely_to_fail(x, forecasts[x.id])]
        self.stepped_around += len(graphs) - len(cases)
        with suppress(OracleError):
            # The graph that raises this does so again below, where it costs no other its verdict.
            runner.verdicts(cases)
        for case in cases:
            try:
                self._judge(case)
                self._learn(forecasts[case.id], runner.verdict(case))
            except OracleError as error:
                self._errors.setdefault(case.shapes, f"{error}\nNo backend is blamed for this.")
        self.seconds += time.monotonic() - started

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

    def _is_likely_to_fail(self, case: Case, forecast: set[int]) -> bool:
        features = _features(case.params)
        is_known = any(self._forecasts.get(each) for each in forecast)
        return is_known or any(own <= features for own, _, _ in self._failing)

    def _forecast(self, nodes: list[Node]) -> set[int]:
        return {x.digest for node in nodes for x in self._matcher.forecast(node, self._route)}

    def _learn(self, forecast: set[int], verdict: Verdict) -> None:
        """A node tells only a part of a condition, so one graph that passes refutes a forecast."""
        for digest in forecast:
            if verdict.outcome == "pass":
                self._forecasts[digest] = False
            elif verdict.failed:
                self._forecasts.setdefault(digest, True)

    def _is_explained(self, case: Case, verdict: Verdict) -> bool:
        """An error is reduced only once, or twice if it has too few words to tell it by."""
        features = _features(case.params)
        alike = [
            (own, error)
            for own, kind, error in self._failing
            if kind == verdict.outcome and error in verdict.signature
        ]
        errors = [error for _, error in alike if error]
        is_seen = len(errors) > 1 or any(len(each.split()) > 3 for each in errors)
        return is_seen or any(own <= features for own, _ in alike)

    def _report(self, case: Case) -> None:
        minimal = self._reducer.reduce(case)
        verdict = self._runner.verdict(minimal, alone=True)
        if self._is_explained(minimal, verdict):
            return
        self._failing.append((_features(minimal.params), verdict.outcome, verdict.signature))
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
        (examined,) = self._worker.examine([case], with_nodes=True)
        return self._matcher.finding_among(examined.nodes, verdict, self._route)


def _features(params: dict[str, str]) -> frozenset[str]:
    return read_graph(params["graph"]).features
