"""One model on one route: its verdict, and then what makes it fail."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from oracle.core.cell import Cell, CellResult
from oracle.core.model import Layer, Piece
from oracle.core.verdict import Verdict
from oracle.errors import OracleError, UsageError
from oracle.execute.piece_runner import DISPUTED, PieceRunner
from oracle.findings.blockers import BlockerSearch
from oracle.findings.budget import OutOfBudget
from oracle.findings.describe import Described
from oracle.findings.describe_blockers import describe_blockers, describe_whole
from oracle.findings.layers import error_by_layer
from oracle.judge.tally import tally
from oracle.report.check_text import verdict_words
from oracle.worker import messages


@dataclass
class RouteCheck:
    cell: Cell
    runner: PieceRunner
    # What the route gets. It has no file if the module could not be traced or exported.
    whole: Piece
    progress: Callable[[str], None]
    # Files to cut pieces from, in turn, until one shows a blocker.
    graph_files: list[str]
    # The project whose own specs may be run, if any.
    project: Path | None
    verdict: Verdict | None = None
    layers: list[Layer] = field(default_factory=list)
    _repro: Piece | None = None
    _search: BlockerSearch | None = None
    _blockers: list[Described] | None = None

    def judge(self) -> Verdict:
        started = time.monotonic()
        if self.verdict is None:
            self._say("the whole model")
            self.verdict = self.runner.run_whole(self.whole)
        self.runner.failed_at = self.verdict.stage
        self.cell.seconds += time.monotonic() - started
        problem = self.verdict.message.partition("\n")[0]
        self._say(verdict_words(self.verdict.outcome) + f": {problem}" * bool(problem))
        return self.verdict

    def explain(self, budget: float, with_layers: bool) -> None:
        """Search for blockers, for about `budget` seconds at most."""
        assert self.verdict is not None
        if not self.graph_files or not (self.verdict.failed or self.verdict.signature == DISPUTED):
            return
        if self.verdict.run in self.whole.reference.differing:
            # The graph itself is wrong there, so none of its nodes is at fault.
            return
        started = time.monotonic()
        try:
            if not budget and self.whole.file:
                raise OutOfBudget
            self._explain(self.verdict, started + budget, with_layers)
        except OutOfBudget:
            self.cell.notes.append(
                f"the search stopped at its budget of {budget:g} s, so there may be more "
                "blockers: raise --budget"
            )
        except (OracleError, UsageError) as error:
            # The verdict stands without it.
            self.cell.notes.append(f"the search for blockers failed: {str(error).splitlines()[0]}")
        self.cell.seconds += time.monotonic() - started

    def result(self) -> tuple[CellResult, list[Described]]:
        """All that is known by now. It needs no worker, so it also serves after Ctrl-C."""
        assert self.verdict is not None
        cell, executor, described = self.cell, self.runner.executor, []
        result = executor.pool.stamp(CellResult(cell), executor.backend, executor.route)
        if self.verdict.failed:
            described.append(
                describe_whole(self.runner, self.whole, self._repro or self.whole, self.verdict)
            )
            if self._blockers is None and self._search:
                self._blockers = describe_blockers(self.runner, self._search, self.project, False)
        described += self._blockers or ()
        for each in described:
            each.add_to(result)
        cell.notes[:0] = [*self._search.notes, *self._search.unfinished] if self._search else ()
        if first := next((each for each in self.layers if each.share > 1), None):
            cell.notes.append(f"the first layer that diverges is {first.node} ({first.op})")
        tally(cell, [self.verdict])
        cell.notes = [note.removeprefix("1 unverified: ") for note in cell.notes]
        cell.notes += self.verdict.limits
        cell.tried = self.whole.tried if self.verdict.stage in ("", "run") else ""
        cell.probes, cell.seconds = max(self.runner.runs - 1, 0), round(cell.seconds, 2)
        cell.reference = self.whole.reference.name
        return result, described

    def _explain(self, verdict: Verdict, deadline: float, with_layers: bool) -> None:
        runner = self.runner
        for runner.graph_file in self.graph_files:
            graph: messages.Nodes = runner.model.request(runner.recording)
            search = self._search = BlockerSearch(graph.nodes, runner.cut, self._say, deadline)
            if not (self.whole.file or self._repro):
                self._stand_in(search.places)
            if not verdict.failed:
                # Only to name the node that the evaluator and the backend disagree on.
                return search.try_each_node()
            if (
                graph.header
                and not verdict.silent
                and search.cut([]).verdict.symptom == verdict.symptom
            ):
                return search.notes.append(
                    f"the backend fails on any model of {graph.header}, so no node is at fault: "
                    "export the model for an opset that the backend supports"
                )
            search.run(verdict)
            if search.candidates:
                break
        if time.monotonic() < deadline:
            self._say("describing the blockers")
            self._blockers = describe_blockers(runner, search, self.project, True)
        if with_layers and verdict.silent and time.monotonic() < deadline:
            self._say("the error layer by layer")
            self.layers = error_by_layer(runner, graph)

    def _stand_in(self, places: list[int]) -> None:
        """The repro of a module that never became a file holds all its nodes instead."""
        try:
            self._repro = self.runner.piece(places, judged=False)
        except OracleError as error:
            self.cell.notes.append(f"the whole model has no repro: {str(error).splitlines()[0]}")

    def _say(self, text: str) -> None:
        self.progress(f"{self.cell.route}: {text}")
