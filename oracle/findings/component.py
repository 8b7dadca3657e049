"""Find the component at fault by experiment.

Each intermediate product of the route is run on other runtimes. The fault lies between the last
product that is right and the first that is wrong. Turning optimisers off then narrows it further.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from oracle.backends import independent
from oracle.core.experiment import Experiment
from oracle.core.finding import UNDECIDED, Finding, Part
from oracle.core.verdict import GUARDED, Verdict
from oracle.errors import OracleError
from oracle.execute.executor import Executor

# How often a case is run again, unchanged, to see that it always fails.
REPEATS = 2


def attribute(
    finding: Finding,
    executor: Executor,
    verdict: Verdict,
    again: Callable[[Executor], Verdict],
    passed: int = 1,
) -> None:
    """Set the finding's component and part, unless the experiments leave them open.

    `again` runs the failing case. It enters the route after the `passed` stages, of which the
    first only wraps a spec's call.
    """
    experiments = _Experiments(executor, verdict, again, passed)
    finding.component, finding.part = experiments.blame()
    finding.experiments = experiments.log
    if not passes_when_repeated(verdict, lambda: again(executor)):
        return
    finding.intermittent, note = True, "again, unchanged: pass. The case fails only in some runs"
    # Each other case and each experiment is converted anew, so it may have passed by chance.
    if finding.clauses:
        finding.condition += ": a guess, since the case fails only in some runs"
    if experiments.log:
        finding.component, finding.part = UNDECIDED, ""
        note += ", so the experiments above cannot name the component"
    finding.experiments.append(note)


def passes_when_repeated(failure: Verdict, again: Callable[[], Verdict]) -> bool:
    """A hang is not waited for a second time, and so counts as failing always."""
    return failure.outcome != "timeout" and any(again().outcome == "pass" for _ in range(REPEATS))


class _Experiments:
    def __init__(
        self,
        executor: Executor,
        verdict: Verdict,
        again: Callable[[Executor], Verdict],
        passed: int,
    ) -> None:
        self.executor, self.verdict, self.again, self.passed = executor, verdict, again, passed
        self.route, self.backend = executor.route, executor.backend
        self.log: list[str] = []

    def blame(self) -> tuple[str, Part]:
        if self.verdict.signature == GUARDED:
            return "torch", "exporter"
        if self.verdict.outcome == "timeout":
            # Each experiment might use up the time limit again.
            return UNDECIDED, ""
        suspects = self._suspects()
        for count in suspects:
            if optimiser := self.route.stages[count - 1].optimiser:
                unoptimised = self._try(Experiment(count), f"with {optimiser}'s optimiser off")
                if unoptimised and unoptimised.outcome == "pass":
                    return optimiser, "optimiser"
        stages = [self.route.stages[count - 1] for count in suspects]
        if len(stages) == 1 and (inside := independent.WITHIN.get(stages[0])):
            component = inside(self.verdict, lambda each: self._run_on(each, suspects[0] - 1))
            return (component, stages[0].part) if component else (UNDECIDED, "")
        components = {each.component or self.backend.module for each in stages}
        if len(components) != 1:
            return UNDECIDED, ""
        parts = {each.part for each in stages}
        return components.pop(), parts.pop() if len(parts) == 1 else ""

    def _suspects(self) -> list[int]:
        """The stages that may be at fault, each as its place counted from 1."""
        names = [stage.name for stage in self.route.stages]
        failed = self.verdict.stage
        last = len(names) - names[::-1].index(failed) if failed in names else len(names)
        first = min(self.passed + 1, last)
        for count in range(first, last):
            is_right = self._is_product_right(count)
            if is_right is False:
                last = count
                break
            first = count + 1 if is_right else first
        suspects = range(first, last + 1)
        # A stage that passes on its input, as one does with no pass of a spec, is not at fault.
        idle = "transform" not in self.executor.settings and failed != "transform"
        return [count for count in suspects if not (idle and names[count - 1] == "transform")]

    def _is_product_right(self, count: int) -> bool | None:
        """None if the other runtimes do not settle it."""
        final = self.route.stages[-1]
        own = final.component or self.backend.module
        # Wrong results, by the package whose kernels gave them.
        wrong = {own: self.verdict} if self.verdict.silent else {}
        is_valid = is_doubted = False
        for runtime in independent.runtimes_after(self.route, count):
            if runtime.package == own and runtime.stages[-1] is final:
                continue
            result = self._run_on(runtime, count)
            if result is None:
                continue
            if result.outcome == "pass":
                return True
            if result.stage == independent.VALIDATE.name:
                return False
            is_valid |= independent.VALIDATE in runtime.stages
            if result.silent:
                others = [each for package, each in wrong.items() if package != runtime.package]
                agrees = any(_same_result(result, each) for each in others)
                # A format's evaluator shares faults with runtimes, so the next has a say.
                if runtime.defines or (agrees and independent.VALIDATE not in runtime.stages):
                    return False
                is_doubted |= agrees
                wrong[runtime.package] = result
            elif runtime.defines and result.failed and result.signature == self.verdict.signature:
                return False
        if is_doubted:
            return False
        # A runtime that says it lacks something for a valid graph has named itself.
        return True if is_valid and self.verdict.outcome == "unsupported" else None

    def _run_on(self, runtime: independent.Runtime, count: int) -> Verdict | None:
        needs = [module for stage in runtime.stages for module in stage.needs]
        if not self.executor.pool.can_import(self.backend, needs):
            return None
        stage = self.route.stages[count - 1].name
        return self._try(Experiment(count, runtime.name), f"after `{stage}`, on {runtime.name}")

    def _try(self, experiment: Experiment, what: str) -> Verdict | None:
        try:
            result = self.again(replace(self.executor, experiment=experiment))
        except OracleError as error:
            self.log.append(f"{what}: it could not be run ({_first_line(str(error))})")
            return None
        detail = "" if result.outcome == "pass" else f" ({_first_line(result.message)})"
        self.log.append(f"{what}: {result.outcome}{detail}")
        return result


def _first_line(text: str) -> str:
    return text.partition("\n")[0][:120]


def _same_result(one: Verdict, other: Verdict) -> bool:
    """Whether two runtimes are wrong in the same way, as they are when the graph itself is."""
    if (one.outcome, one.run) != (other.outcome, other.run):
        return False
    if not (one.difference and other.difference):
        return one.message == other.message
    a, b = (
        [[_number(x) for x in row] for row in each.difference.actual]
        for each in (one, other)
        if each.difference
    )
    return one.difference.window == other.difference.window and bool(
        np.allclose(a, b, 1e-2, 1e-6, equal_nan=True)
    )


def _number(text: str) -> float:
    return float({"True": "1", "False": "0"}.get(text, text))
