"""A quantised file on its runtime: a bug, bad calibration, or honest loss."""

import time
from dataclasses import dataclass
from typing import get_args

import numpy as np
from msgspec.structs import replace

from oracle.core.cell import CellResult
from oracle.core.experiment import Experiment
from oracle.core.finding import Blocker
from oracle.core.quantisation import INT8, UNFAIR, Answer, Diagnosis
from oracle.core.verdict import Expected, Verdict
from oracle.findings.describe import Described
from oracle.findings.quantised import is_about_a_node
from oracle.runs.check_route import RouteCheck
from oracle.worker import messages


@dataclass
class QuantisedCheck(RouteCheck):
    def __post_init__(self) -> None:
        route = self.runner.executor.route.in_precision(INT8, is_file=True)
        self.runner = self.runner.changed(route=route)

    def explain(self) -> None:
        """Its diagnosis has named the node already."""

    def judge(self) -> Verdict:
        started, executor = time.monotonic(), self.runner.executor
        self.runner.say("each layer, on the inputs that it received")
        verdict, self.cell.diagnosis = self._diagnose(self.options.budget)
        if verdict.signature == UNFAIR and (optimiser := executor.route.stages[-1].optimiser):
            plain, _ = self._diagnose(0, Experiment(len(executor.route.stages)))
            if plain.outcome == "pass":
                verdict.notes.append(
                    f"the file itself is fair: {optimiser}'s optimiser is at fault"
                )
        self.verdict = replace(verdict, notes=[*verdict.notes, *self.whole.reference.notes])
        self.cell.seconds += time.monotonic() - started
        self.runner.say(self.cell.diagnosis.answer if self.cell.diagnosis else verdict.message)
        return self.verdict

    def result(self) -> tuple[CellResult, list[Described]]:
        assert self.verdict is not None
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

    def _diagnose(
        self, budget: float, experiment: Experiment | None = None
    ) -> tuple[Verdict, Diagnosis | None]:
        """The verdict on the worst set of inputs. `budget` is for measuring each layer's cost."""
        whole, executor = self.whole, self.runner.changed(experiment=experiment).executor
        if whole.reference.missing:
            return Verdict("unverified", message=whole.reference.missing), None
        # The measuring must end well before the time limit does.
        subject = messages.ModelFile(
            whole.file, whole.source_values, min(budget, executor.timeout / 2)
        )
        result = executor.unjudged(subject, whole.case)
        if result.failure:
            return result.failure, None
        if not whole.source_values:
            whole.reference.runs = [
                [Expected("", "float32", each.array, np.zeros(())) for each in run[1:]]
                for run in result.runs
            ]
        found = [
            (replace(output.failure, run=run), output.diagnosis)
            for run, (output, *_) in enumerate(result.runs)
            if output.failure and output.diagnosis
        ]
        return min(found, key=lambda pair: get_args(Answer).index(pair[1].answer))
