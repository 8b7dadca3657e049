"""What differs for a finding in int8: whose fault it is, and how its repro checks a kernel."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from oracle.core.case import Case
from oracle.core.experiment import Experiment
from oracle.core.finding import UNDECIDED, Finding
from oracle.core.quantisation import KERNEL, SATURATION
from oracle.core.verdict import Verdict
from oracle.execute.case_runner import CaseRunner


def is_about_a_node(verdict: Verdict) -> bool:
    return verdict.outcome == "value" and verdict.signature.startswith((KERNEL, SATURATION))


def attribute(finding: Finding, runner: CaseRunner, case: Case) -> None:
    """A node's fault is its runtime's. Any other may have been made before the quantiser ran."""
    verdict, route = runner.verdict(case, alone=True), runner.executor.route
    stages = {stage.name: stage for stage in route.stages}
    last = route.stages[-1]
    if is_about_a_node(verdict):
        finding.component, finding.part = last.component, last.part
        return
    if verdict.outcome == "timeout":
        return
    if last.optimiser and verdict.stage in (last.name, "run"):
        result = runner.again(
            case, replace(runner.executor, experiment=Experiment(len(route.stages)))
        )
        finding.experiments.append(f"with {last.optimiser}'s optimiser off: {result.outcome}")
        # Without the optimiser, nothing is fused into integer ops, so the best is `unverified`.
        if not result.failed:
            finding.component, finding.part = last.optimiser, "optimiser"
            return
    plain = runner.verdict(Case(case.params | {"precision": "float32"}, case.constants, case.runs))
    finding.experiments.append(f"in float32: {plain.outcome}")
    blamed = stages.get(verdict.stage, route.stages[-2] if verdict.silent else last)
    if plain.outcome == "pass" or verdict.stage in stages:
        finding.component, finding.part = blamed.component or UNDECIDED, blamed.part


def check_lines(verdict: Verdict) -> Iterator[str]:
    """For a repro, whose `outputs` are the model's and then those of every node."""
    element = verdict.element
    assert element is not None
    if verdict.input_gain != 1:
        yield "# Beyond the calibrated range."
        scaled = f'np.asarray(x * {verdict.input_gain}) if x.dtype.kind == "f" else x'
        yield f"outputs = run([{scaled} for x in feeds])"
    yield f"# When this was written: {' '.join(verdict.message.split())}"
    yield f"worst = outputs[{element.output}][{element.index}].item()"
    test = f"np.isclose(worst, {element.expected}, 0, {element.bound:.6g}, equal_nan=True)"
    yield f'assert {test}, f"wrong value: {{worst}}"'


def loss_lines(
    verdict: Verdict, expected: Sequence[np.ndarray], spell: Callable[[np.ndarray], str]
) -> Iterator[str]:
    """For the repro of a model that loses more than `verdict.loss`, which would be honest."""
    yield f"expected = [{', '.join(map(spell, expected))}]"
    yield "norm = np.linalg.norm"
    yield "loss = max(norm(y - x) / norm(x) for x, y in zip(expected, outputs))"
    yield f'assert loss <= {verdict.loss:.4g}, f"wrong value: off by {{loss:.2%}}"'
