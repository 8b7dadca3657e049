"""What the library of rewrites, and the backend's other routes, do for a finding or a blocker."""

import dataclasses
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from oracle.core.case import Case
from oracle.core.finding import Workaround
from oracle.core.verdict import Reference, Verdict
from oracle.discovery.sources import Source
from oracle.errors import OracleError
from oracle.execute.executor import Executor
from oracle.execute.rewriter import Rewriter, why_not_equivalent
from oracle.findings.budget import OutOfBudget
from oracle.findings.remedies import Attempt, RemedySearch
from oracle.stages.torch_model import EXPORT
from oracle.worker import messages

# Rewritten graphs that are converted for one finding on one route.
TRIES = 5
# How to get the form of a model that rewrites start from.
PLAIN_FORMS = {
    "torch": "Export the model, call `run_decompositions({})`, and convert the `module()` of that.",
    "tf": "Freeze the function with `convert_variables_to_constants_v2`, and convert that.",
}


@dataclass
class LibraryWorkarounds:
    executor: Executor
    # "torch", "tf" or "onnx".
    source: str
    subject: messages.Subject
    # The search uses the first. What it finds is then tried on the others.
    failing: Sequence[tuple[Case, Reference]]
    fast: bool = False
    user_rewrites: Sequence[Source] = ()
    # The limit for one graph. A compiler can take minutes on an op that a rewrite has left.
    seconds: float = 15

    def find(self, failure: Verdict) -> list[Workaround]:
        """The first that passes: a setting, a rewrite, another route, or both of those."""
        # Another machine cannot read the rewritten file, and another route may be broken.
        with (
            tempfile.TemporaryDirectory(prefix="oracle-") as folder,
            suppress(OracleError, OutOfBudget),
        ):
            executor = self.executor
            for remedy in (x for x in executor.backend.remedies if x.error in failure.message):
                overrides = {**executor.overrides, remedy.setting: remedy.value}
                setting = f"{executor.backend.name}.{remedy.setting}={remedy.value}"
                if passed := self._passed(dataclasses.replace(executor, overrides=overrides))[1]:
                    return [
                        Workaround("", len(self.failing), passed, "", remedy.summary, "", setting)
                    ]
            rewriter = Rewriter(
                executor.pool,
                self.source,
                folder,
                executor.timeout,
                self.user_rewrites,
                timed=False,
            )
            start = rewriter.edit(self.subject, self.failing[0][0], with_outputs=False)
            if found := self._rewritten(executor, rewriter, start, failure):
                return [found]
            for other in self._other_routes():
                verdict, passed = self._passed(other)
                if passed:
                    return [Workaround("", len(self.failing), passed, route=other.route.name)]
                if found := self._rewritten(other, rewriter, start, verdict):
                    return [found]
        return []

    def _passed(self, executor: Executor) -> tuple[Verdict, int]:
        """The verdict on the first case as it is. If that passes, how many of the cases do."""
        if (first := self._run(executor, self.subject, 0)).outcome != "pass":
            return first, 0
        later = [self._run(executor, self.subject, place) for place in self._later]
        return first, 1 + sum(each.outcome == "pass" for each in later)

    @property
    def _later(self) -> range:
        return range(1, len(self.failing))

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
        self, executor: Executor, rewriter: Rewriter, start: messages.Edited, failure: Verdict
    ) -> Workaround | None:
        if not (start.file and failure.failed):
            return None

        def run(attempt: Attempt) -> Verdict:
            return self._run(executor, messages.ModelFile(attempt.edited.file), 0)

        search = RemedySearch(rewriter, *self.failing[0], run, decomposes_last=True)
        # A refusal is of one op, whatever its neighbours are.
        is_pattern = start.nodes > 1 and failure.outcome != "unsupported"
        found = search.first(start, failure, TRIES, is_pattern)
        if not found and self.source in PLAIN_FORMS and EXPORT not in executor.route.stages:
            # A tracer loses writes through a view, and the functional form has none. A frozen
            # graph of TensorFlow's has no calls of functions.
            found = Attempt([], start, failure)
            found.verdict = run(found)
        if not (found and found.passed):
            return None
        passed = 1 + sum(self._also_passes(executor, rewriter, found, i) for i in self._later)
        changes = {each.rewrite: each for each in found.changes}.values()
        return Workaround(
            found.name,
            len(self.failing),
            passed,
            "\n\n".join(each.code for each in changes),
            " ".join(f"{each.summary} Cost: {each.cost}." for each in changes)
            or PLAIN_FORMS[self.source],
            "" if executor is self.executor else executor.route.name,
        )

    def _also_passes(
        self, executor: Executor, rewriter: Rewriter, found: Attempt, place: int
    ) -> bool:
        case, reference = self.failing[place]
        edited = rewriter.edit(self.subject, case)
        for change in found.changes:
            same = [x for x in edited.options if x.rewrite == change.rewrite]
            if edited.file and same:
                edited = rewriter.edit(messages.ModelFile(edited.file), case, same)
        if why_not_equivalent(edited, reference):
            return False
        return self._run(executor, messages.ModelFile(edited.file), place).outcome == "pass"

    def _run(self, executor: Executor, subject: messages.Subject, place: int) -> Verdict:
        # A workaround that crashes or hangs is not counted against the finding's own cell.
        timeout, deaths = min(executor.timeout, self.seconds), executor.deaths.copy()
        limited = dataclasses.replace(executor, timeout=timeout, deaths=deaths)
        verdict = limited.alone(subject, *self.failing[place], fast=self.fast, expects_crash=True)
        if verdict.outcome == "timeout":
            raise OutOfBudget
        return verdict
