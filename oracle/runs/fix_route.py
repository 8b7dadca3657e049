"""Go on from a route's check: mend the model until its converted file passes, or nothing helps."""

import dataclasses
import os
import shutil
import tempfile
import time
from contextlib import suppress

from msgspec.structs import replace

from oracle.core.calling import Ports
from oracle.core.change import Change, Site
from oracle.core.fix import BlockerFix, RouteFix
from oracle.core.precision import DEFAULT
from oracle.core.rewrite import SUFFIXES
from oracle.core.verdict import Verdict
from oracle.errors import OracleError
from oracle.execute.assess import as_a_fallback
from oracle.execute.bounds import complete_bounds
from oracle.execute.rewriter import Rewriter, why_not_equivalent
from oracle.findings.budget import OutOfBudget
from oracle.findings.candidate import Candidate
from oracle.findings.model_remedies import ModelRemedies
from oracle.findings.search import Search
from oracle.frameworks.formats import format_of
from oracle.generate.model_inputs import shapes_of, shapes_text
from oracle.report.check_text import verdict_line
from oracle.report.placement_text import fallback_lines
from oracle.runs.check_lossy import LossyCheck
from oracle.runs.check_route import RouteCheck
from oracle.runs.fix_precision import PrecisionFixer
from oracle.worker import messages

UNREACHED = "it reaches no node, as inside a loop or a branch of TensorFlow's"


class RouteFixer:
    def __init__(self, check: RouteCheck, rewriter: Rewriter, instead_of: str) -> None:
        self._check, self._runner, self._rewriter = check, check.runner, rewriter
        self._instead_of, self._before = instead_of, ""
        # With the runs of the search, and then those of the final check.
        self._original = replace(check.runner.source, frozen=check.whole.frozen)
        self._remedies = ModelRemedies(check.search, rewriter, check.matcher)
        # A route that traces starts from the module's own trace, as in a check.
        self._candidate = self._first = Candidate(
            check.whole.file or self._original.file, check.runner.executor.overrides
        )
        self._unchanged = messages.Edited()
        # The last candidate that was converted, the verdict on it, and the folder with its file.
        self._judged: Candidate | None = None
        self._verdict = Verdict("unverified", message="it was not run")
        self.converted = check.output
        self.notes: list[str] = []
        # In a lossy precision, once the model is right in float32.
        self._lowering: PrecisionFixer | None = None

    def run(self, explains: bool) -> None:
        """`explains` first finds the blockers, for a report. After Ctrl-C too, call `finish`."""
        self._mend(explains)
        is_right = self._verdict.outcome == "pass" and self._candidate is self._judged
        device = self._runner.executor.route.device
        if is_right and device and device.required and as_a_fallback(self._verdict).failed:
            self._keep_on_the_device()
        if is_right and self._precision != DEFAULT:
            self._lower()

    @property
    def lowered(self) -> LossyCheck | None:
        return self._lowering.check if self._lowering else None

    @property
    def _precision(self) -> str:
        return self._check.options.input_plan.precision

    def _lower(self) -> None:
        # Until the new verdict is in, the old one must not vouch for another file.
        self._verdict = Verdict("unverified", message="its conversion was interrupted")
        whole = replace(self._original, file=self._candidate.file)
        passed = dataclasses.replace(
            self._check, runner=self._candidate.on(self._runner), whole=whole
        )
        lowering = self._lowering = PrecisionFixer(passed, self.converted, self._rewriter.folder)
        lowering.run()
        self._verdict, self.converted = lowering.check.judge(), lowering.check.output
        self._before = self._before or lowering.before
        self.notes += lowering.notes
        self.notes += [x for x in self._verdict.notes if x not in self._original.reference.notes]

    def _mend(self, explains: bool) -> None:
        check, budget = self._check, self._check.options.budget
        self._verdict, self._judged = check.judge(), self._first if check.whole.file else None
        self._before = self._problem
        if explains:
            check.explain()
        for remedy in self._runner.executor.backend.remedies:
            if self._judged and self._fails and remedy.error in self._verdict.message:
                self._first = self._first.with_setting(remedy)
                self._convert(self._first)
        if not (self._fails and check.has_nodes_at_fault) or self.is_refused:
            return
        self._candidate = dataclasses.replace(self._first, file=self._original.file)
        try:
            if self._original.file.lower().endswith(SUFFIXES[self._rewriter.source]):
                self._rewrite(time.monotonic() + budget)
            else:
                self.notes.append("TorchScript cannot be rewritten: pass the module instead")
            self._without_an_optimiser()
        except OutOfBudget:
            self.notes.append(f"stopped at the budget of {budget:g} s: raise --budget")
        except OracleError as error:
            self.notes.append(f"the search failed: {str(error).splitlines()[0]}")

    def finish(self) -> tuple[RouteFix, Candidate]:
        """The final check is the last conversion's, on the runs that the search did not see."""
        original, verdict, last, problem = (
            self._original,
            self._verdict,
            self._candidate,
            self._problem,
        )
        verified = verdict.outcome == "pass" and bool(original.held_out) and last is self._judged
        lowering = self._lowering
        if self._precision != DEFAULT and not lowering:
            verified, problem = (
                False,
                f"in float32, before it is lowered: {problem or 'it is not verified'}",
            )
        notes = self.notes + [
            f"the rewrite {name} was rejected: {why}" for name, why in self._remedies.banned.items()
        ]
        notes += [*original.reference.notes, *verdict.kernels]
        notes += [
            *fallback_lines(verdict.placement, self._runner.executor.route.device),
            *verdict.limits,
        ]
        if original.mismatch and not (verified or self.is_refused):
            notes.append(original.mismatch)
        if verified and not os.listdir(self.converted):
            notes.append("this backend saves no file: convert.py has its calls")
        if verdict.outcome == "pass" and not original.held_out:
            problem = "the model rejects all the inputs that were made for the final check"
        elif verdict.failed and not (self._fails or lowering):
            problem = f"only on the inputs of the final check: {problem}"
        if (last.rounds or last.functional) and not verified:
            subject = messages.ModelFile(last.file)
            edited = self._rewriter.edit(subject, original.case, all_options=False)
            if why := self._why_not_equivalent(edited):
                notes.append(f"the changes were rejected, and none is written: {why}")
                last = dataclasses.replace(self._first, file=original.file)
        captured, executor = self._check.captured, self._runner.executor
        refusals = captured.refusals if captured else []
        # A branch that could not be mended does no harm where the final check has passed.
        refusals = [each for each in refusals if each.remedy or not verified]
        ready = executor.pool.prepare(executor.backend, executor.route)
        record = RouteFix(
            route=self._runner.name,
            backend=executor.backend.name,
            label=f"{ready.label} {ready.versions['version']}".strip(),
            precision=self._precision,
            verified=verified,
            before=self._before or (refusals[0].message if refusals else ""),
            refusals=refusals,
            problem=problem,
            functional=last.functional,
            traces_export=self._needs_builder(last) and not self._check.options.file,
            mended=[*last.mended],
            unmended=[fix for _, fix in self._remedies.unmended]
            if self._fails and not lowering
            else [],
            settings=[*last.told, *(lowering.told if lowering else ())],
            diagnosis=lowering.check.cell.diagnosis if lowering else None,
            instead_of=self._instead_of,
            checked_on=[shapes_text(shapes_of(original.case.runs[x])) for x in original.held_out],
            tried=original.tried,
            worst=verdict.worst,
            reference=original.reference.name,
            nodes=(self._unchanged.nodes, last.edited.nodes),
            seconds=(self._unchanged.seconds, last.edited.seconds),
            notes=notes,
        )
        return record, last

    @property
    def is_refused(self) -> bool:
        """Whether the route needs an export of the module, and there is none."""
        captured = self._check.captured
        return bool(captured and not self._check.whole.file and ".pt2" not in captured.files)

    @property
    def _fails(self) -> bool:
        """On the runs that the search may see."""
        return self._verdict.failed and self._verdict.run not in self._original.held_out

    @property
    def ports(self) -> Ports | None:
        """Those of the file that was converted last."""
        return self._verdict.ports

    @property
    def _problem(self) -> str:
        verdict, runs = self._verdict, self._original.case.runs
        if verdict.failed and (shapes := shapes_of(runs[verdict.run])) != shapes_of(runs[0]):
            verdict = replace(verdict, message=f"at {shapes_text(shapes)}: {verdict.message}")
        return (
            ""
            if verdict.outcome == "pass"
            else verdict.problem.partition("\n")[0].partition(". `oracle fix` keeps")[0]
        )

    def _needs_builder(self, candidate: Candidate) -> bool:
        """Whether it is an exported program on a route that traces."""
        return not format_of(candidate.file).passed_stages(self._runner.executor.route)

    def _convert(self, candidate: Candidate) -> None:
        self._runner.say("converting the whole model")
        # Until the new verdict is in, the old one must not vouch for another file.
        self._verdict = Verdict("unverified", message="its conversion was interrupted")
        self._candidate = self._judged = candidate
        shutil.rmtree(self.converted, ignore_errors=True)
        self.converted = tempfile.mkdtemp(dir=self._rewriter.folder)
        whole = replace(self._original, file=candidate.file)
        self._verdict = candidate.on(self._runner).run_whole(whole, self.converted)
        self._runner.say(verdict_line(self._verdict))

    def _rewrite(self, deadline: float) -> None:
        if time.monotonic() >= deadline:
            raise OutOfBudget
        candidate = self._candidate
        if not candidate.edited.file:
            start = self._unchanged = self._edit(candidate.file, [])
            if why := self._why_not_equivalent(start):
                return self.notes.append(f"the model's graph cannot be rewritten: {why}")
            candidate = dataclasses.replace(candidate, edited=start)
            if self._rewriter.source == "torch":
                candidate = dataclasses.replace(candidate, file=start.file, functional=True)
        self._candidate = candidate
        if self._needs_builder(candidate):
            # A tracer loses writes through a view, and the functional form has none.
            self._convert(candidate)
        while self._fails and (following := self._next(self._candidate, deadline)):
            self._convert(following)
        if self._fails and self._candidate.functional and self._candidate is not self._judged:
            # The functional form alone may be enough.
            self._convert(self._candidate)

    def _next(self, candidate: Candidate, deadline: float) -> Candidate | None:
        """With a change to the model or to a setting. None once nothing more can be done."""
        remedies, verdict = self._remedies, self._verdict
        while found := remedies.by_error(candidate.edited.options, verdict):
            if following := self._applied(candidate, found):
                return following
        cutter = remedies.search.cutter(
            candidate.on(self._runner), candidate.file, verdict, deadline
        )
        while found := remedies.by_search(cutter, verdict):
            if following := self._applied(candidate, found):
                return following
        return None

    def _applied(self, candidate: Candidate, remedies: list[BlockerFix]) -> Candidate | None:
        """None if a rewrite turns out wrong in the model. It is then banned."""
        edits: list[messages.Edited] = []
        rounds, sites = list[list[Change]](), dict[Change, list[Site]]()
        for depth in range(max(len(each.changes) for each in remedies)):
            changes = [*dict.fromkeys(c for x in remedies for c in x.changes[depth : depth + 1])]
            self._runner.say(f"applying {', '.join(dict.fromkeys(x.rewrite for x in changes))}")
            file = edits[-1].file if edits else candidate.file
            edited = self._edit(file, changes)
            if why := self._why_not_equivalent(edited):
                alone = (x for x in changes[:-1] if self._why_not_equivalent(self._edit(file, [x])))
                self._remedies.ban(next(alone, changes[-1]).rewrite, why, remedies)
                return None
            if not rounds and not any(edited.sites):
                self._remedies.ban(changes[0].rewrite, UNREACHED, remedies)
                return None
            sites = sites or dict(zip(changes, edited.sites, strict=True))
            rounds.append(changes)
            edits.append(edited)
        return candidate.rewritten(remedies, rounds, sites, edits)

    def _keep_on_the_device(self) -> None:
        """Search again, with a fallback as the failure. The model must stay right, and gain."""
        right, runner, before = self._candidate, self._runner, self._verdict.placement
        if not self._original.file.lower().endswith(SUFFIXES[self._rewriter.source]):
            return
        runner.say("keeping its nodes on the device")
        self._runner, remedies = runner.changed(stays_on_device=True), self._remedies
        # What the first search knows of each node is only that it is right.
        self._remedies = ModelRemedies(Search(), self._rewriter, self._check.matcher)
        self._verdict = as_a_fallback(self._verdict)
        try:
            with suppress(OutOfBudget, OracleError):
                self._rewrite(time.monotonic() + self._check.options.budget)
        finally:
            self._runner, self._remedies = runner, remedies
        self._convert(self._candidate)
        after = self._verdict.placement if self._verdict.outcome == "pass" else None
        if not (before and after and len(after.fallbacks) < len(before.fallbacks)):
            self._convert(right)

    def _without_an_optimiser(self) -> None:
        """Not the last stage's: that is an option of the session, which a file does not carry."""
        if not self._fails:
            return
        candidate, failure, route = self._candidate, self._verdict, self._runner.executor.route
        names = [each.name for each in route.stages[:-1]]
        reached = names.index(failure.stage) + 1 if failure.stage in names else len(names)
        for number in range(reached, format_of(candidate.file).passed_stages(route), -1):
            if package := route.stages[number - 1].optimiser:
                self._convert(candidate.without_optimiser(package, number))
                if not self._fails:
                    return
        self._candidate, self._verdict = candidate, failure

    def _edit(self, file: str, changes: list[Change]) -> messages.Edited:
        case = self._original.searched.case
        return self._rewriter.edit(messages.ModelFile(file), case, changes, all_options=False)

    def _why_not_equivalent(self, edited: messages.Edited) -> str:
        original = self._original
        complete_bounds(self._runner.worker, original, original.reference, edited.outputs, {})
        return why_not_equivalent(edited, original.reference)
