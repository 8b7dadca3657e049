"""Cells in int8, on the real backends. Nothing here depends on whether the CPU has VNNI."""

import dataclasses
import importlib.util

import pytest

from oracle.backends import routes
from oracle.discovery import catalogue
from oracle.errors import UsageError
from oracle.execute.options import Options
from oracle.findings import known_files
from oracle.findings.verify import why_unconfirmed
from oracle.generate.build import build
from oracle.generate.space import Space
from oracle.runs import plan
from oracle.runs.matrix import Engine

ENTRIES = {entry.spec.name: entry for entry in catalogue.built_in()}
KNOWN = known_files.load(catalogue.BUILT_IN.parent, list(ENTRIES.values()))
ORT = "torch.onnx-legacy.ort"


@pytest.fixture(scope="module")
def run():
    engine = Engine(Options(), KNOWN)

    def call(op, route, precision="int8", **options):
        if plan.missing_modules(routes()[route][1]):
            pytest.skip(f"{route} is not installed")
        engine.options = Options(
            **{"examples": 8, "explain": 0.001, "workarounds": False} | options
        )
        (task,) = plan.tasks([ENTRIES[op]], [route], [precision])
        result = engine.run(task)
        assert not result.cell.error
        return result

    call.engine = engine
    yield call
    engine.close()


def test_only_specs_and_routes_that_ask_for_int8_have_cells():
    entries, names = [ENTRIES["conv2d"], ENTRIES["lstm"]], [ORT, "torch.tvm"]
    assert [task.name for task in plan.tasks(entries, names, ["int8"])] == [
        f"conv2d[{ORT}-static-int8]"
    ]
    notes = " ".join(plan.without_cells(entries, names, "int8", True, True))
    assert "lstm" in notes and "torch.tvm" in notes
    with pytest.raises(UsageError, match="int8=True"):
        plan.without_cells(entries[1:], names, "int8", True, True)
    with pytest.raises(UsageError, match="onnxruntime, coreml, litert"):
        plan.without_cells(entries, names[1:], "int8", True, True)
    assert sum(bool(entry.spec.int8) for entry in ENTRIES.values()) >= 30


def test_a_float_cell_never_varies_into_int8():
    spec = ENTRIES["conv2d"].spec
    floats, plain = Space(spec, "torch"), Space(dataclasses.replace(spec, int8=False), "torch")
    assert floats.declared["precision"] == ("float32", "float16")
    assert [*floats.declared] == [*plain.declared] and floats.declared["filters"] == (1, 3)


@pytest.mark.parametrize("route", [ORT, "tf.tflite", "torch.coreml"])
def test_honest_loss_is_a_figure_and_not_a_finding(run, route):
    cell = run("conv2d", route, replay=False).cell
    assert cell.passed >= 3 and 0 < cell.loss < 0.05
    assert all(finding.known for finding in cell.findings)


@pytest.mark.parametrize("route", [ORT, "torch.coreml", "tf.tflite"])
def test_weights_of_four_bits_have_cells(run, route):
    cell = run("linear", route, "int4", replay=False).cell
    assert cell.passed >= 3 and 0 < cell.loss < 0.2 and all(each.known for each in cell.findings)


@pytest.mark.parametrize("scheme", ["static_s8s8", "static_s16s8"])
def test_a_result_of_rank_0_is_judged_in_quanta(run, scheme):
    (task,) = plan.tasks([ENTRIES["mean"]], ["tf.tflite"], ["int8"])
    space = Space(task.entry.spec, "tf", False, "int8", task.route.schemes("int8"))
    point = {"batch": 2, "rank": 2, "dim": (0, -1), "width": 2, "values": "integers"}
    case = build(space, space.pinned(point | {"int8_scheme": scheme}))
    verdict = run.engine.runner(task).verdict(case)
    assert verdict.outcome == "pass" and verdict.loss is not None


def test_an_op_that_stays_in_float_is_not_a_pass(run):
    cell = run("tanh", ORT).cell
    assert (cell.status, cell.passed) == ("unverified", 0)
    assert "8 unverified: it stayed in float (Tanh)" in cell.notes


def test_a_kernel_bug_of_onnx_runtime_names_its_node_and_has_a_repro(run, tmp_path):
    result = run("avg_pool1d", ORT)
    pairs = zip(result.cell.findings, result.scripts, strict=True)
    finding, script = next(each for each in pairs if each[0].signature.startswith("kernel"))
    assert finding.cause == "onnxruntime-qlinear-pool-overhang"
    assert "(QLinearAveragePool), in quanta" in finding.message and "oracle" not in script
    (tmp_path / "repro.py").write_text(script)
    assert why_unconfirmed(tmp_path / "repro.py", finding) == ""


@pytest.mark.skipif(not importlib.util.find_spec("tensorflow"), reason="it has the converter")
def test_the_converter_still_has_its_private_switch_for_one_scale():
    import tensorflow as tf

    converter = tf.lite.TFLiteConverter.from_concrete_functions([], tf.Module())
    assert converter._experimental_disable_per_channel is False
