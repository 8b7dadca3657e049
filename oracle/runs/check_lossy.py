"""A model in a lossy precision on its runtime: a bug, a bad range, or honest loss."""

import dataclasses
import time
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np
from msgspec.structs import replace

from oracle.backends import routes
from oracle.core.cell import CellResult
from oracle.core.experiment import Experiment
from oracle.core.finding import Blocker
from oracle.core.precision import precision_of
from oracle.core.quantisation import FLOAT32, SCHEME, UNFAIR, Answer, Diagnosis, OutputLoss
from oracle.core.verdict import Expected, Verdict
from oracle.errors import UsageError, unknown
from oracle.execute.assess import unjudgeable
from oracle.execute.executor import Executor
from oracle.findings.describe import Described
from oracle.findings.quantised import is_about_a_node
from oracle.frameworks.formats import format_of
from oracle.judge import loss, whole_model
from oracle.judge.compare import combine
from oracle.runs import check_routes, plan
from oracle.runs.check_route import RouteCheck
from oracle.runs.lossy_runs import LossyRuns
from oracle.worker import messages

# For measuring what each layer costs, where the loss is acceptable anyway.
COST_SECONDS = 10
# The probes that are diagnosed, however right they look, unless float32 has passed and
# no range was calibrated.
LEAST_PROBES = 3
NOT_LOWERED = "no weight was lowered: the converter has left them all in float32"


class Trial(NamedTuple):
    """The untouched file on all the runs."""

    runs: LossyRuns
    # The name under which the worker holds its conversion.
    held: str
    failure: Verdict | None
    metric: float | None = None
    # Why its loss is not acceptable, if it is not.
    too_lossy: str = ""


@dataclass
class LossyCheck(RouteCheck):
    # False where the route is to lower a model that has passed in float32.
    is_converted: bool = True

    @classmethod
    def after(cls, check: RouteCheck, float32_folder: str, output: str) -> "LossyCheck":
        """`check` has passed in float32, and has saved its file to that folder."""
        executor, whole, options = check.runner.executor, check.whole, check.options
        precision, lowering = options.input_plan.precision, executor.route.lowering
        assert lowering is not None
        plan.require_lowering(executor.backend, executor.route, precision, options.commands)
        params = {"precision": precision}
        if schemes := lowering.schemes[precision]:
            params[SCHEME.format(precision)] = _scheme(schemes, check)
        given = len(whole.case.runs) - len(whole.reference.probes)
        whole = replace(whole, case=replace(whole.case, params=params, given=given))
        saved = Path(float32_folder, f"model{lowering.starts_from}")
        if lowering.starts_from and saved.is_file():
            whole.file = str(saved)
        cell = replace(check.cell, dtype=precision, notes=[*check.cell.notes])
        runner = check.runner.changed(route=executor.route.lowered(precision))
        return cls(
            cell, runner, whole, options, output=output, calling=check.calling, is_converted=False
        )

    def explain(self) -> None:
        """Its diagnosis has named the node already."""

    def judge(self) -> Verdict:
        if self.verdict is None:
            started, route = time.monotonic(), self.runner.executor.route
            verdict = self._judged()
            verdict = replace(verdict, notes=[*verdict.notes, *self.whole.reference.notes])
            keeps_state = route.keeps_state or verdict.has_state
            self.verdict = whole_model.qualified(verdict, self.whole, keeps_state)
            if self.cell.diagnosis and self.verdict.outcome == "unverified":
                self.cell.diagnosis.answer = "not verified"
            self.cell.seconds += time.monotonic() - started
            diagnosis = self.cell.diagnosis
            self.runner.say(diagnosis.answer if diagnosis else self.verdict.message)
        return self.verdict

    def trial(self) -> Trial:
        """Convert, and measure the loss. Whether that is honest is not asked."""
        whole, held, options = self.whole, uuid.uuid4().hex, self.options
        subject = messages.ModelFile(whole.file, not self.is_converted)
        result = self.runner.executor.unjudged(subject, whole.case, output=self.output, hold=held)
        runs = LossyRuns(self.runner.source, whole, result)
        if failure := result.failure or _failure_in(runs):
            return Trial(runs, held, failure)
        metric = runs.metric(options.metric) if options.metric and runs.losses else None
        too_lossy = loss.why_too_lossy(runs.losses, metric, options.max_loss) if runs.losses else ""
        return Trial(runs, held, None, metric, too_lossy)

    def result(self) -> tuple[CellResult, list[Described]]:
        assert self.verdict is not None
        if is_about_a_node(self.verdict):
            # Its repro must read that node.
            self.runner = self.runner.changed(route=self.runner.executor.route.reading_nodes())
        result, described = super().result()
        diagnosis, load = self.cell.diagnosis, self.runner.executor.route.stages[-1]
        for finding in (each.finding for each in described if diagnosis):
            assert diagnosis is not None
            finding.condition = diagnosis.answer
            if diagnosis.node:
                finding.condition += f" in {diagnosis.node}"
                finding.blocker = Blocker(
                    nodes=[diagnosis.node],
                    ops=[diagnosis.op],
                    attributes=[{}],
                    module="",
                    line="",
                    confirmed=True,
                    static_helps=None,
                )
            if is_about_a_node(self.verdict):
                finding.component, finding.part = load.component, load.part
                finding.documented = diagnosis.answer == "saturation"
        return result, described

    def _judged(self) -> Verdict:
        whole, route = self.whole, self.runner.executor.route
        if reason := unjudgeable(route, whole.case, whole.reference):
            return Verdict("unverified", message=reason)
        self.runner.say(f"running it in {whole.case.precision}")
        trial = self.trial()
        if trial.failure:
            return trial.failure
        self.runner.say("each layer, on the inputs that it received")
        verdict, self.cell.diagnosis = self._diagnosed(trial)
        if diagnosis := self.cell.diagnosis:
            diagnosis.outputs, diagnosis.metric = trial.runs.losses, trial.metric
            results = [each.error for each in diagnosis.outputs if not each.is_state]
            diagnosis.error = max(results, default=diagnosis.error)
            verdict = self._on_its_loss(trial, verdict, diagnosis)
        result = trial.runs.result
        limits = [*result.limits, *whole_model.narrowed_inputs(whole, route.narrows)]
        verdict.compared = sum(each.array.size for outputs in result.runs for each in outputs)
        return replace(verdict, limits=limits, ports=result.ports, has_state=result.has_state)

    def _on_its_loss(self, trial: Trial, verdict: Verdict, diagnosis: Diagnosis) -> Verdict:
        """However honest that is."""
        limit, too_lossy = self.options.max_loss, trial.too_lossy
        if not diagnosis.outputs and diagnosis.error is not None:
            # With no source, the file's own graph is what it has lost from.
            too_lossy = loss.why_too_lossy([OutputLoss("an output", diagnosis.error)], None, limit)
        if verdict.outcome != "pass":
            return verdict
        if (run := trial.runs.astray_step()) is not None:
            diagnosis.answer = "bug"
            message = "its error is far larger than the first call's: the file's state is wrong"
            return replace(
                verdict, outcome="value", stage="run", message=message, run=run, loss=0.0
            )
        if self.whole.unprovable or not (self.is_converted or self._is_lowered(diagnosis)):
            message = self.whole.unprovable or NOT_LOWERED
            return replace(verdict, outcome="unverified", message=message)
        if not too_lossy:
            return verdict
        diagnosis.answer, allowed = "too lossy", min(limit or np.inf, loss.RUINOUS_ERROR)
        message = f"{too_lossy}. `oracle fix` keeps the layers that cost most in float32"
        return Verdict("value", "run", message, diagnosis.answer, notes=verdict.notes, loss=allowed)

    def _is_lowered(self, diagnosis: Diagnosis) -> bool:
        if FLOAT32 not in self.runner.executor.settings:
            return bool(diagnosis.rounding or diagnosis.weights)
        # All of a small model may need float32's range. But a quantised one has weights.
        return bool(diagnosis.weights) or not precision_of(self.whole.case.precision).quantised

    def _diagnosed(self, trial: Trial) -> tuple[Verdict, Diagnosis | None]:
        """The verdict on the worst run."""
        runs, reader, source = trial.runs, self._reader(), self.runner.source
        chosen = runs.to_diagnose(LEAST_PROBES if self.is_converted or self._is_calibrated else 0)
        saved = messages.SavedValues("", [("", "")] * len(chosen))
        if self.whole.reference.runs:
            inputs = [source.case.runs[run] for run in chosen]
            worker = self.runner.worker
            saved = worker.request(messages.SaveValues(source.file, worker.folder, inputs))
        files = dict(zip(chosen, saved.runs, strict=True))
        # A quantiser that runs again must get the inputs that it got before.
        order = [*dict.fromkeys([*range(self.whole.case.given), *chosen])]
        sources = [runs.source_run(x, files[x][0]) if x in files else None for x in order]
        seconds = self.options.budget if trial.too_lossy else min(self.options.budget, COST_SECONDS)
        # The measuring must end well before the time limit does.
        seconds, stands_in = min(seconds, reader.timeout / 2), reader is not self.runner.executor
        asked = messages.Diagnose(sources, saved.weights, seconds, stands_in)
        # State that the runtime keeps cannot be given, so it is an input of another conversion.
        has_own_state = runs.result.has_state and any(x.own for x in self.whole.case.carried)
        held = "" if has_own_state or stands_in else trial.held
        try:
            verdict, diagnosis = self._worst(reader, asked, order, held)
            optimiser = "" if stands_in else reader.route.stages[-1].optimiser
            if verdict.signature == UNFAIR and optimiser:
                plain = dataclasses.replace(reader, experiment=Experiment(len(reader.route.stages)))
                again, _ = self._worst(plain, replace(asked, seconds=0), order, "")
                if not again.failed and again.stage:
                    verdict.notes.append(
                        f"the file itself is fair: {optimiser}'s optimiser is at fault"
                    )
        finally:
            for file in filter(None, [saved.weights, *(file for file, _ in saved.runs)]):
                Path(file).unlink(missing_ok=True)
        if diagnosis and diagnosis.answer == "overflow":
            verdict.notes += filter(None, [files[verdict.run][1]])
        return verdict, diagnosis

    def _worst(
        self, reader: Executor, asked: messages.Diagnose, order: list[int], held: str
    ) -> tuple[Verdict, Diagnosis | None]:
        whole, case = self.whole, self.whole.case
        case = replace(case, runs=[case.runs[run] for run in order], history={}, carried=[])
        subject = messages.ModelFile(whole.file, not self.is_converted, asked)
        result = reader.unjudged(subject, case, resume=held)
        if result.failure:
            message = f"its nodes cannot be read: {result.failure.problem}"
            return Verdict("unverified", message=message), None
        found = [
            (replace(outputs[0].failure, run=run, stage="run"), outputs[0].diagnosis)
            for run, outputs in zip(order, result.runs, strict=True)
            if outputs and outputs[0].failure and outputs[0].diagnosis
        ]
        if not asked.weights:
            whole.reference.runs = [
                [Expected("", "float32", each.array, np.zeros(())) for each in outputs[1:]]
                for outputs in result.runs
            ]
        verdict, diagnosis = min(found, key=lambda pair: get_args(Answer).index(pair[1].answer))
        notes = [*dict.fromkeys(note for each, _ in found for note in each.notes)]
        # Other runs may overflow in other nodes.
        beyond = (name for _, each in found for name in each.out_of_range)
        diagnosis.out_of_range = [*dict.fromkeys(beyond)]
        return replace(verdict, notes=notes), diagnosis

    @property
    def can_keep_float32(self) -> bool:
        """Whether its converter can be told to leave some layers as they are."""
        return FLOAT32 in self._reader().backend.settings

    @property
    def _is_calibrated(self) -> bool:
        case = self.whole.case
        return case.params.get(SCHEME.format(case.precision), "").startswith("static")

    def _reader(self) -> Executor:
        """For a route that shows what each node computes: this one, or the file's own."""
        executor = self.runner.executor
        lowering = executor.route.lowering
        if lowering and lowering.reading:
            return executor
        if lowering:
            backend, route = routes()[lowering.reader]
        else:
            form = format_of(self.whole.file)
            own = (x for x in check_routes.for_file(form) if x.backend.name == form.backend)
            backend, route, *_ = next(own)
        plan.require_installed([route.name], self.options.commands)
        executor.pool.prepare(backend, route)
        route = route if self.is_converted else route.lowered(self.whole.case.precision)
        # It must lower the same layers.
        kept = {name: value for name, value in executor.settings.items() if name == FLOAT32}
        return Executor(executor.pool, backend, route, executor.timeout, overrides=kept)


def _failure_in(runs: LossyRuns) -> Verdict | None:
    """A probe that the runtime cannot be fed is only left out."""
    reference, failures = runs.whole.reference, []
    for run, outputs in enumerate(runs.result.runs):
        own = [each.failure for each in outputs if each.failure]
        failures += [each for each in own if each.failed or run in runs.given]
        if reference.runs and len(outputs) != len(reference.runs[run]):
            message = f"expected {len(reference.runs[run])} outputs, got {len(outputs)}"
            failures.append(Verdict("structure", "run", message, run=run))
    return combine(failures) if failures else None


def _scheme(schemes: tuple[str, ...], check: RouteCheck) -> str:
    """The user's, or else the first that can be used. A range cannot hold a text's mask."""
    executor, sets = check.runner.executor, check.options.input_plan.inputs
    can_calibrate = bool(sets) and all(
        x.dtype.kind == "f" for x in check.whole.case.runs[0].values()
    )
    usual = next(each for each in schemes if can_calibrate or not each.startswith("static"))
    scheme = executor.settings.get("scheme", usual)
    if scheme not in schemes:
        raise UsageError(f"--set: {unknown(f'{executor.backend.name} scheme', scheme, schemes)}")
    return scheme
