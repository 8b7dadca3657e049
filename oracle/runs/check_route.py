"""One model on one route: its verdict, and then what makes it fail."""

import time
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from oracle.core.calling import Calling
from oracle.core.cell import Cell, CellResult
from oracle.core.model import Captured, Layer, Piece
from oracle.core.verdict import Verdict
from oracle.errors import OracleError, UsageError
from oracle.execute.executor import HeadStart
from oracle.execute.model_runner import DISPUTED, ModelRunner
from oracle.findings.blockers import Culprits
from oracle.findings.budget import OutOfBudget
from oracle.findings.cutter import Cutter
from oracle.findings.describe import Described
from oracle.findings.describe_blockers import describe_blocker, describe_refusals, describe_whole
from oracle.findings.layers import error_by_layer
from oracle.findings.match import Matcher
from oracle.findings.search import Search
from oracle.judge.tally import tally
from oracle.report.check_text import verdict_line
from oracle.report.placement_text import fallback_lines
from oracle.runs.model_options import ModelOptions


@dataclass
class RouteCheck:
    cell: Cell
    runner: ModelRunner
    # What the route gets. It has no file if the module could not be traced or exported.
    whole: Piece
    options: ModelOptions
    # Files to cut pieces from, in turn, until one shows a blocker.
    graph_files: list[str] = field(default_factory=list)
    # The model's file for its repro script, if not that of `whole`.
    repro: str = ""
    # The folder in which the converted file is saved, if it is wanted.
    output: str = ""
    head_start: HeadStart | None = None
    # For a module, if the route gets its export: what that refused, and what mends it.
    captured: Captured | None = None
    # How a live model is called.
    calling: Calling | None = None
    verdict: Verdict | None = None
    search: Search = field(default_factory=Search)
    layers: list[Layer] = field(default_factory=list)
    _stand_in: Piece | None = None
    _culprits: Culprits | None = None
    _blockers: list[Described] | None = None

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.runner.format.framework, self.cell.dtype, self.options.project)

    @property
    def has_nodes_at_fault(self) -> bool:
        """Where the graph itself differs from the model, none of its nodes is."""
        assert self.verdict is not None
        return self.verdict.failed and self.verdict.run not in self.whole.reference.differing

    def judge(self) -> Verdict:
        started = time.monotonic()
        if self.verdict is None:
            if not self.head_start:
                self.runner.say("converting the whole model")
            self.verdict = self.runner.run_whole(self.whole, self.output, self.head_start)
        self.cell.seconds += time.monotonic() - started
        self.runner.say(verdict_line(self.verdict))
        return self.verdict

    def explain(self) -> None:
        """Search for blockers, for about the budget at most."""
        verdict, budget, started = self.verdict, self.options.budget, time.monotonic()
        assert verdict is not None
        if not (self.graph_files and (self.has_nodes_at_fault or verdict.signature == DISPUTED)):
            return
        try:
            if not budget and self.whole.file:
                raise OutOfBudget
            self._explain(verdict, started + budget)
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
        cell, executor, verdict, described = self.cell, self.runner.executor, self.verdict, []
        assert verdict is not None
        result = executor.pool.stamp(CellResult(cell), executor.backend, executor.route)
        if verdict.failed:
            repro = self._stand_in or replace(self.whole, file=self.repro or self.whole.file)
            described.append(describe_whole(self.runner, self.whole, repro, verdict))
        if self.captured:
            described += describe_refusals(self.captured, verdict)
        described += self._described(runs=False) if self._blockers is None else self._blockers
        for each in described:
            each.add_to(result)
        cell.notes[:0] = self._culprits.notes if self._culprits else ()
        if first := next((each for each in self.layers if each.share > 1), None):
            cell.notes.append(f"the first layer that diverges is {first.node} ({first.op})")
        tally(cell, [verdict], counts=False)
        cell.notes += [*fallback_lines(verdict.placement, executor.route.device), *verdict.limits]
        cell.tried = self.whole.tried if verdict.stage in ("", "run") else ""
        cell.probes, cell.seconds = self.search.pieces, round(cell.seconds, 2)
        cell.reference = self.whole.reference.name
        return result, described

    def _explain(self, verdict: Verdict, deadline: float) -> None:
        for file in self.graph_files:
            cutter = self.search.cutter(self.runner, file, verdict, deadline)
            culprits = self._culprits = Culprits(self.search, cutter)
            if not (self.whole.file or self._stand_in):
                self._cut_a_stand_in(cutter)
            if not verdict.failed:
                # Only to name the node that the evaluator and the backend disagree on.
                culprits.add(next(self.search.rounds(cutter, cutter.places, verdict, ["key"])))
                return
            header = "" if verdict.silent else cutter.graph.header
            if header and self.search.run(cutter, []).verdict.symptom == verdict.symptom:
                culprits.conclusion = (
                    f"the backend fails on any model of {header}, so no node is at fault: "
                    "export the model for an opset that the backend supports"
                )
                return
            culprits.find(verdict)
            if culprits.found:
                break
        if time.monotonic() < deadline:
            self.runner.say("describing the blockers")
            self._blockers = self._described(runs=True)
        if self.options.report and verdict.silent and time.monotonic() < deadline:
            self.runner.say("the error layer by layer")
            self.layers = error_by_layer(cutter)

    def _described(self, runs: bool) -> list[Described]:
        """The blockers, the confirmed ones first."""
        found = self._culprits.found.values() if self._culprits else ()
        ordered = sorted(found, key=lambda each: not each.confirmed)
        return [describe_blocker(each, self.matcher, runs) for each in ordered]

    def _cut_a_stand_in(self, cutter: Cutter) -> None:
        """The repro of a module that never became a file holds all its nodes instead."""
        try:
            self._stand_in = cutter.piece(cutter.places, judged=False)
        except OracleError as error:
            self.cell.notes.append(f"the whole model has no repro: {str(error).splitlines()[0]}")
