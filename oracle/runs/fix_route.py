"""Mend one model for one route, until the converted file passes or nothing more helps."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec.structs import replace

from oracle.core.change import Change, Site
from oracle.core.experiment import Experiment
from oracle.core.fix import BlockerFix, RouteFix
from oracle.core.model import Captured, Node, Piece
from oracle.core.precision import DEFAULT
from oracle.core.rewrite import SUFFIXES
from oracle.core.verdict import Verdict
from oracle.errors import OracleError
from oracle.execute.piece_runner import PieceRunner
from oracle.execute.rewriter import Rewriter, why_not_equivalent
from oracle.findings.budget import OutOfBudget
from oracle.findings.match import Matcher
from oracle.findings.mend import Mender
from oracle.findings.settings import keep_float32, optimisers
from oracle.findings.suspects import SuspectSearch
from oracle.generate.model_inputs import shapes_of, shapes_text
from oracle.report.check_text import verdict_words
from oracle.stages.torch_model import EXPORT
from oracle.worker import messages


@dataclass
class Mending:
    result: RouteFix
    runner: PieceRunner
    rewriter: Rewriter
    matcher: Matcher
    # The original, with the runs of the search and then those of the final check.
    original: Piece
    progress: Callable[[str], None]
    # The model as it is now, and the changes that made it so. Those of a round apply at once.
    file: str = ""
    rounds: list[list[Change]] = field(default_factory=list)
    # The stage whose optimiser is off, if one is.
    experiment: Experiment | None = None
    # The folder that holds the last converted file, and the verdict on that.
    converted: str = ""
    verdict: Verdict = field(
        default_factory=lambda: Verdict("unverified", message="it was not run")
    )
    _converted_from: str = ""
    # For a module on a route that traces, and how the tracer failed on it, if it did.
    _is_a_module: bool = False
    _trace_failure: Verdict | None = None
    # The changes to the model as it is now that are known to mend some error.
    _options: list[Change] = field(default_factory=list)

    def trace_first(self, captured: Captured, suffix: str) -> None:
        """For a route that traces. It starts from the module's own trace, as a check does."""
        traced = captured.as_file(self.original, suffix)
        self.original = replace(self.original, frozen=traced.frozen)
        self.file, self._trace_failure = traced.file, captured.failures.get(suffix)
        self._is_a_module = True

    def run(self, budget: float) -> None:
        """After Ctrl-C too, `finish` may be called."""
        self.file = self.file or self.original.file
        if self._trace_failure:
            self.verdict = self._trace_failure
        else:
            self._convert()
        self.result.before = self._problem
        if self._fails:
            self.file = self.original.file
        self.result.traces_export = self._is_a_module and self.file.endswith(".pt2")
        # Where the graph itself differs from the model, no change to its nodes can help.
        if not self._fails or self.verdict.run in self.original.reference.differing:
            return
        try:
            if self.file.lower().endswith(SUFFIXES[self.runner.framework]):
                self._rewrite(time.monotonic() + budget)
            else:
                self.result.notes.append("TorchScript cannot be rewritten: pass the module instead")
            self._without_an_optimiser()
        except OutOfBudget:
            self.result.notes.append(f"stopped at the budget of {budget:g} s: raise --budget")
        except OracleError as error:
            self.result.notes.append(f"the search failed: {str(error).splitlines()[0]}")

    def finish(self) -> None:
        """The final check is the last conversion's, on the runs that the search did not see."""
        result, original = self.result, self.original
        result.verified = self.verdict.outcome == "pass" and bool(original.held_out)
        result.problem, result.worst = self._problem, self.verdict.worst
        held_out = original.case.runs[len(original.searched.case.runs) :]
        result.checked_on = [shapes_text(shapes_of(each)) for each in held_out]
        result.reference, result.tried = original.reference.name, original.tried
        result.notes += [*original.reference.notes, *self.verdict.kernels, *self.verdict.limits]
        if original.mismatch and not result.verified:
            result.notes.append(original.mismatch)
        if result.verified and not os.listdir(self.converted):
            result.notes.append("this backend saves no file: convert.py has its calls")
        if self.verdict.outcome == "pass" and not original.held_out:
            result.problem = "the model rejects all the inputs that were made for the final check"
        elif self.verdict.failed and not self._fails:
            result.problem = f"only on the inputs of the final check: {result.problem}"
        if (self.rounds or result.functional) and not result.verified:
            edited = self.rewriter.edit(
                messages.ModelFile(self.file), original.case, all_options=False
            )
            if why := self._why_not_equivalent(edited):
                result.notes.append(f"the changes were rejected, and none is written: {why}")
                self.file, self.rounds = original.file, []
                result.mended, result.functional = [], False

    @property
    def _fails(self) -> bool:
        """On the runs that the search may see."""
        return self.verdict.failed and self.verdict.run < len(self.original.searched.case.runs)

    @property
    def _problem(self) -> str:
        verdict, runs = self.verdict, self.original.case.runs
        if verdict.outcome == "pass":
            return ""
        where = f"{verdict.outcome} at stage {verdict.stage}: " if verdict.failed else ""
        if verdict.failed and shapes_of(runs[verdict.run]) != shapes_of(runs[0]):
            where += f"at {shapes_text(shapes_of(runs[verdict.run]))}: "
        return where + verdict.message.partition("\n")[0]

    def _convert(self) -> None:
        self.progress("converting the whole model")
        # Until the new verdict is in, the old one must not vouch for another file.
        self.verdict = Verdict("unverified", message="its conversion was interrupted")
        shutil.rmtree(self.converted, ignore_errors=True)
        self.converted = tempfile.mkdtemp(dir=self.rewriter.folder)
        whole, self._converted_from = replace(self.original, file=self.file), self.file
        self.verdict = self.runner.run_whole(whole, self.converted, self.experiment)
        problem = self.verdict.message.partition("\n")[0][:200]
        self.progress(verdict_words(self.verdict.outcome) + f": {problem}" * bool(problem))

    def _rewrite(self, deadline: float) -> None:
        search = SuspectSearch(self.runner, self.progress, deadline)
        search.check_time()
        mender = Mender(self.runner, self.rewriter, self.matcher, search, self.progress)
        start = self._edit(self.file, [])
        if why := self._why_not_equivalent(start):
            return self.result.notes.append(f"the model's graph cannot be rewritten: {why}")
        self.result.nodes, self.result.seconds = (start.nodes,) * 2, (start.seconds,) * 2
        self._options = start.options
        is_torch = self.runner.framework == "torch"
        self.file, self.result.functional = (start.file if is_torch else self.file), is_torch
        if is_torch and EXPORT not in self.runner.executor.route.stages:
            # A tracer loses writes through a view, and the functional form has none.
            self._convert()
        try:
            while self._fails and self._next_remedy(mender):
                self._convert()
            if self._fails and self.file != self._converted_from:
                # The functional form alone may be enough.
                self._convert()
        finally:
            self.result.unmended = [*mender.unmended.values()] * self.verdict.failed
            self.result.notes += [
                f"the rewrite {n} was rejected: {x}" for n, x in mender.banned.items()
            ]

    def _next_remedy(self, mender: Mender) -> bool:
        """Change the model or a setting. False once nothing more can be done."""
        while remedies := mender.by_error(self._options, self.verdict):
            if self._apply(remedies, mender):
                return True
        self.runner.graph_file = self.file
        nodes = self.runner.model.request(self.runner.recording).nodes
        if self._keep_float32([each for each in nodes if each.overflows]):
            return True
        while remedies := mender.next_remedies(nodes, self.verdict):
            if self._apply(remedies, mender):
                return True
        return self._keep_float32(mender.wrong_alone(nodes))

    def _edit(self, file: str, changes: list[Change]) -> messages.Edited:
        case = self.original.searched.case
        return self.rewriter.edit(messages.ModelFile(file), case, changes, all_options=False)

    def _apply(self, remedies: list[BlockerFix], mender: Mender) -> bool:
        """False if a rewrite turns out wrong in the model. It is banned, and nothing changes."""
        file, rounds, sites = self.file, [], dict[Change, list[Site]]()
        for depth in range(max(len(each.changes) for each in remedies)):
            changes = [
                *dict.fromkeys(c for each in remedies for c in each.changes[depth : depth + 1])
            ]
            self.progress(f"applying {', '.join(dict.fromkeys(each.rewrite for each in changes))}")
            edited = self._edit(file, changes)
            if why := self._why_not_equivalent(edited):
                wrong = next(
                    (each for each in changes[:-1] if self._is_wrong(file, each)), changes[-1]
                )
                mender.forget(wrong.rewrite, why, remedies)
                return False
            file, sites = edited.file, sites or dict(zip(changes, edited.sites, strict=True))
            rounds.append(changes)
        self.file, self.rounds = file, [*self.rounds, *rounds]
        result, self._options = self.result, edited.options
        added = edited.nodes - result.nodes[1], edited.seconds - result.seconds[1]
        result.nodes = result.nodes[0], edited.nodes
        result.seconds = result.seconds[0], edited.seconds
        for each in remedies:
            # Two suspects may have one remedy, and it is told once.
            if found := sites.pop(each.changes[0], None):
                count = len(found)
                # One that was not found on a piece has only the whole model to tell its cost.
                nodes, seconds = (each.nodes * count, each.seconds * count) if each.sites else added
                result.mended.append(replace(each, sites=found, nodes=nodes, seconds=seconds))
        return True

    def _is_wrong(self, file: str, change: Change) -> bool:
        return bool(self._why_not_equivalent(self._edit(file, [change])))

    def _why_not_equivalent(self, edited: messages.Edited) -> str:
        self.runner.bounds.complete(self.original.reference, edited.outputs, {})
        return why_not_equivalent(edited, self.original.reference)

    def _keep_float32(self, nodes: list[Node]) -> bool:
        executor, result = self.runner.executor, self.result
        added = keep_float32(executor, nodes, result.precision) if self.verdict.silent else []
        result.settings += added
        return bool(added)

    def _without_an_optimiser(self) -> None:
        # Core ML lowers the precision in one of its optimiser's passes.
        if not self._fails or self.result.precision != DEFAULT:
            return
        failure = self.verdict
        found = optimisers(self.runner.executor, self.runner.framework, failure)
        for package, self.experiment in found.items():
            self._convert()
            if not self._fails:
                self.result.unmended = []
                self.result.settings.append(f"the optimiser of {package} is off, as in convert.py")
                return
        self.experiment, self.verdict = None, failure
