"""What the library of rewrites, and the backend's other routes, do for a finding or a blocker."""

import dataclasses
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from oracle.core.case import Case
from oracle.core.change import Change
from oracle.core.finding import Workaround
from oracle.core.verdict import Reference, Verdict
from oracle.discovery.sources import Source
from oracle.errors import OracleError
from oracle.execute.assess import is_nested
from oracle.execute.executor import Executor
from oracle.execute.joined import joined
from oracle.execute.rewriter import Rewriter, why_not_equivalent
from oracle.findings.budget import OutOfBudget
from oracle.findings.remedies import Attempt, RemedySearch
from oracle.judge.ordinary import data_dtype
from oracle.stages.torch_model import EXPORT
from oracle.worker import messages

# Rewritten graphs that are converted for one case on one route.
TRIES = 5
# The cases of one finding that are searched from, while no workaround passes on all of them.
SEARCHES = 2
# How to get the form of a model that rewrites start from.
PLAIN_FORMS = {
    "torch": "Export the model, call `run_decompositions({})`, and convert the `module()` of that.",
    "tf": "Freeze the function with `convert_variables_to_constants_v2`, and convert that.",
}
Failing = tuple[Case, Reference]


@dataclass
class Way:
    """A workaround that has passed on one case."""

    workaround: Workaround
    executor: Executor
    # None if the subject runs as it is. With no change, it is still put in its plain form.
    changes: list[Change] | None = None


@dataclass
class LibraryWorkarounds:
    executor: Executor
    # "torch", "tf" or "onnx".
    source: str
    subject: messages.Subject
    # The search starts from the first. What it finds is tried on all.
    failing: Sequence[Failing]
    fast: bool = False
    user_rewrites: Sequence[Source] = ()
    # The limit for one graph. A compiler can take minutes on an op that a rewrite has left.
    seconds: float = 15
    # By the id of each case that has been searched from, which may serve several findings.
    searched: dict[str, Way | None] = field(default_factory=dict)

    def find(self, failure: Verdict) -> list[Workaround]:
        """One that passes on every case, or else each that passes on some, the best first."""
        found: list[Workaround] = []
        dynamic = {case.id for case, _ in self.failing if case.shapes == "dynamic"}
        # Another machine cannot read the rewritten file, and another route may be broken.
        with (
            tempfile.TemporaryDirectory(prefix="oracle-") as folder,
            suppress(OracleError, OutOfBudget),
        ):
            pool, timeout, left = self.executor.pool, self.executor.timeout, [*self.failing]
            self._rewriter = Rewriter(pool, self.source, folder, timeout, self.user_rewrites, False)
            for _ in range(SEARCHES):
                if not (left and (way := self._way_for(left[0], failure))):
                    break
                passed = {left[0][0].id} | self._passing(way, left[0][0])
                workaround = replace(way.workaround, tried=len(self.failing), passed=len(passed))
                workaround.fix_options = self._fix_options(way)
                # Shrinking may have made the first case static. Passing only it is no help.
                if not dynamic or dynamic & passed:
                    found.append(workaround)
                left = [each for each in left if each[0].id not in passed]
        whole = [each for each in found if each.passed == each.tried]
        return whole or sorted(found, key=lambda each: -each.passed)

    def _fix_options(self, way: Way) -> list[str]:
        options = []
        for name, value in way.executor.settings.items():
            if not callable(value):
                options += ["--set", f"{way.executor.backend.name}.{name}={value}"]
        for source in self.user_rewrites if way.changes else ():
            options += ["--rewrites", os.path.relpath(source.path)]
        return options

    def _way_for(self, lead: Failing, failure: Verdict) -> Way | None:
        if (name := lead[0].id) not in self.searched:
            # A search that runs out of time is not made again.
            self.searched[name] = None
            self.searched[name] = next(self._ways(lead, failure), None)
        return self.searched[name]

    def _ways(self, lead: Failing, failure: Verdict) -> Iterator[Way]:
        """In turn: a setting, a rewrite, and each other route as it is and with a rewrite."""
        own = self.executor
        for remedy in (x for x in own.backend.remedies if x.error in failure.message):
            other = dataclasses.replace(
                own, overrides={**own.overrides, remedy.setting: remedy.value}
            )
            if self._run(other, self.subject, lead).outcome == "pass":
                setting = f"{own.backend.name}.{remedy.setting}={remedy.value}"
                yield Way(Workaround("", 1, 1, limits=remedy.summary, setting=setting), other)
        start = self._rewriter.edit(self.subject, lead[0], with_outputs=False)
        yield from self._rewritten(own, lead, start, failure)
        for other in self._other_routes():
            if (verdict := self._run(other, self.subject, lead)).outcome == "pass":
                yield Way(Workaround("", 1, 1, route=other.route.name), other)
            yield from self._rewritten(other, lead, start, verdict)

    def _other_routes(self) -> Iterator[Executor]:
        executor = self.executor
        for route in executor.backend.routes:
            is_other = route.source == self.source and route is not executor.route
            if (
                is_other
                and route.tier != "named"
                and not route.eager
                and executor.pool.can_import(executor.backend, route.needs)
            ):
                yield dataclasses.replace(executor, route=route)

    def _rewritten(
        self, executor: Executor, lead: Failing, start: messages.Edited, failure: Verdict
    ) -> Iterator[Way]:
        if not (start.file and failure.failed):
            return

        def run(attempt: Attempt) -> Verdict:
            return self._run(executor, messages.ModelFile(attempt.edited.file), lead)

        search = RemedySearch(self._rewriter, *lead, run, decomposes_last=True)
        # A refusal is of one op, whatever its neighbours are.
        is_pattern = start.nodes > 1 and failure.outcome != "unsupported"
        found = search.first(start, failure, TRIES, is_pattern)
        if not found and self.source in PLAIN_FORMS and EXPORT not in executor.route.stages:
            # A tracer loses writes through a view, and the functional form has none. A frozen
            # graph of TensorFlow's has no calls of functions.
            found = Attempt([], start, failure)
            found.verdict = run(found)
        if found and found.passed:
            changes = {each.rewrite: each for each in found.changes}.values()
            limits = " ".join(f"{each.summary} Cost: {each.cost}." for each in changes)
            workaround = Workaround(found.name, 1, 1, limits=limits or PLAIN_FORMS[self.source])
            workaround.route = "" if executor.route is self.executor.route else executor.route.name
            workaround.by_fix = True
            yield Way(workaround, executor, found.changes)

    def _passing(self, way: Way, but: Case) -> set[str]:
        """The ids of the other cases on which it passes. Like ones are tried in one graph first."""
        alike: dict[object, list[Failing]] = defaultdict(list)
        for case, reference in (each for each in self.failing if each[0].id != but.id):
            is_packable = not (case.empty or is_nested(reference))
            alike[(len(case.runs), data_dtype(case)) if is_packable else case.id] += [
                (case, reference)
            ]
        passed: list[Failing] = []
        for pack in alike.values():
            if len(pack) > 1 and self._passes(way, pack):
                passed += pack
            else:
                passed += [each for each in pack if self._passes(way, [each])]
        return {case.id for case, _ in passed}

    def _passes(self, way: Way, pack: list[Failing]) -> bool:
        if way.changes is None and len(pack) > 1:
            verdicts = self._limited(way.executor).packed(self.subject, pack, self.fast)
            return {each.outcome for each in verdicts} == {"pass"}
        if way.changes is None:
            return self._run(way.executor, self.subject, pack[0]).outcome == "pass"
        case, reference = joined(pack)
        cases = [each for each, _ in pack]
        # Until a change is made it is the op itself, whose outputs need no proof.
        edited = self._rewriter.edit(self.subject, case, with_outputs=False, packed=cases)
        for change in way.changes:
            same = [x for x in edited.options if x.rewrite == change.rewrite]
            if edited.file and same:
                edited = self._rewriter.edit(messages.ModelFile(edited.file), case, same)
        if why_not_equivalent(edited, reference):
            return False
        file = messages.ModelFile(edited.file)
        return self._run(way.executor, file, (case, reference)).outcome == "pass"

    def _limited(self, executor: Executor) -> Executor:
        # A workaround that crashes or hangs is not counted against the finding's own cell.
        timeout, deaths = min(executor.timeout, self.seconds), executor.deaths.copy()
        return dataclasses.replace(executor, timeout=timeout, deaths=deaths)

    def _run(self, executor: Executor, subject: messages.Subject, failing: Failing) -> Verdict:
        limited = self._limited(executor)
        verdict = limited.alone(subject, *failing, fast=self.fast, expects_crash=True)
        if verdict.outcome == "timeout":
            raise OutOfBudget
        return verdict
