"""Faults planted in real libraries, each of which the experiments must lay at the right door."""

import pytest

from oracle.discovery import catalogue
from oracle.findings.script import REPEAT

SPEC = """
from oracle import Spec, Tensor


def exporter():
    from onnxscript import opset18
    from onnxscript.function_libs.torch_lib.ops import core

    class Ops:
        def __getattr__(self, name):
            return getattr(opset18, name.replace("Sin", "Cos"))

    core.op = Ops()


def sines_to_cosines(proto):
    for node in proto.graph.node:
        node.op_type = node.op_type.replace("Sin", "Cos")


def exporters_optimiser():
    import onnxscript.optimizer

    def optimize(model, *args, **options):
        for node in model.graph:
            node.op_type = node.op_type.replace("Sin", "Cos")

    onnxscript.optimizer.optimize_ir = optimize


def runtime(always):
    import onnx
    import onnxruntime

    real = onnxruntime.InferenceSession

    def session(file, options, providers):
        proto = onnx.load(file)
        if always or int(options.graph_optimization_level):
            sines_to_cosines(proto)
        return real(proto.SerializeToString(), options, providers)

    onnxruntime.InferenceSession = session


def optimiser():
    runtime(always=False)


def kernel():
    runtime(always=True)


def first_export_only():
    import onnxscript.optimizer

    real = onnxscript.optimizer.optimize_ir

    def optimize(model, *args, **options):
        for node in model.graph:
            node.op_type = node.op_type.replace("Sin", "Cos")
        onnxscript.optimizer.optimize_ir = real

    onnxscript.optimizer.optimize_ir = optimize


def frontend_and_evaluator():
    import numpy as np
    from onnx.reference.ops.op_sin import Sin
    from tvm.relax.frontend import onnx as frontend

    real = frontend.from_onnx

    def from_onnx(proto, shapes):
        sines_to_cosines(proto)
        return real(proto, shapes)

    frontend.from_onnx = from_onnx
    Sin._run = lambda self, x: (np.cos(x),)


sine = Spec(
    "sine",
    params={{"batch": (1,), "values": ("ramp",)}},
    inputs=lambda p: {{"x": Tensor((p.batch, 3))}},
    torch=lambda torch, p, x: torch.sin(x),
    settings={{"onnxruntime": {{"setup": {0}}}, "tvm": {{"setup": {0}}}}},
    error="transcendental",
)
"""


@pytest.mark.parametrize(
    ("fault", "component", "part"),
    [
        ("exporter", "onnxscript", "exporter"),
        ("exporters_optimiser", "onnxscript", "optimiser"),
        ("optimiser", "onnxruntime", "optimiser"),
        ("kernel", "onnxruntime", "kernel"),
    ],
)
def test_a_planted_fault_is_laid_on_its_component(run_cell, tmp_path, fault, component, part):
    path = tmp_path / "test_sine.py"
    path.write_text(SPEC.format(fault))
    result = run_cell(*catalogue.find(tmp_path, [path]), "torch.onnx.ort", examples=1, explain=1e-9)
    ((finding,), (cause,)) = result.cell.findings, result.causes
    assert (finding.component, finding.part) == (component, part), finding.experiments
    assert cause.id == finding.cause and cause.id.startswith(component) and not cause.known


def test_a_fault_that_onnxs_evaluator_shares_is_not_laid_on_the_exporter(run_cell, tmp_path):
    path = tmp_path / "test_sine.py"
    path.write_text(SPEC.format("frontend_and_evaluator"))
    result = run_cell(*catalogue.find(tmp_path, [path]), "torch.onnx.tvm", examples=1, explain=1e-9)
    assert not result.cell.error
    (finding,) = result.cell.findings
    assert any("evaluator: value" in line for line in finding.experiments), finding.experiments
    assert finding.component == "tvm", finding.experiments


def test_a_fault_that_shows_only_in_some_runs_is_laid_on_nobody(run_cell, tmp_path):
    path = tmp_path / "test_sine.py"
    path.write_text(SPEC.format("first_export_only"))
    result = run_cell(*catalogue.find(tmp_path, [path]), "torch.onnx.ort", examples=1, explain=1e-9)
    (finding,) = result.cell.findings
    assert finding.component == "undecided" and "only in some runs" in finding.experiments[-1]
    assert finding.intermittent and result.scripts[0].endswith(REPEAT)


def test_without_time_for_experiments_the_component_is_undecided(run_cell):
    (finding,) = run_cell(fault="wrong", budget=1e-9).cell.findings
    assert (finding.component, finding.experiments) == ("undecided", [])
