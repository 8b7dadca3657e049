"""`oracle check` on quantised files: a bug, bad calibration, or honest loss."""

from pathlib import Path

import numpy as np
import pytest
import quantised_models

from oracle.findings.verify import why_unconfirmed
from oracle.report.store import read

onnx = pytest.importorskip("onnx")
PLANTED = Path(__file__).parents[2] / "benchmarks" / "faulty_int8" / "planted_kernels.py"
TF_SOURCE = f"{quantised_models.__file__}:tf_model"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    pytest.importorskip("torch"), pytest.importorskip("onnxruntime")
    quantised_models.write_onnx(folder := tmp_path_factory.mktemp("onnx"))
    return folder


@pytest.fixture(scope="module")
def flatbuffers(tmp_path_factory):
    pytest.importorskip("tensorflow"), pytest.importorskip("ai_edge_litert")
    quantised_models.write_tflite(folder := tmp_path_factory.mktemp("tflite"))
    return folder


@pytest.fixture
def held(check, files):
    def run(file, *arguments, source="model.pt2"):
        return check(str(files / file), "--against", str(files / source), *arguments, backends="")

    return run


def cell():
    (only,) = read(Path("reports/check")).matrix.cells
    return only


@pytest.mark.parametrize("file", ["good.onnx", "dynamic.onnx"])
def test_honest_loss_passes_and_says_which_layers_cost_most(held, check, file):
    assert held(file) == 0
    found = cell().diagnosis
    assert (cell().dtype, found.answer, cell().findings) == ("int8", "honest loss", [])
    # The simulation, which never sees the runtime's results, predicts their error.
    assert 0.001 < found.error < 0.05 and 0.5 < found.error / found.rounding < 2
    assert {"/0/Conv", "/9/Gemm"} <= {each.node[:7] for each in found.costs}
    assert np.linalg.norm([each.error for each in found.costs]) == pytest.approx(
        found.rounding, 0.5
    )
    assert "int8: honest loss" in check.out and found.costs[0].node in check.out
    assert "The layers that cost most" in Path("reports/check/index.html").read_text()


def test_a_range_that_stands_for_a_clamp_is_not_bad_calibration(held):
    assert held("good.onnx") == 0
    assert "/3/Conv" not in [each.node for each in cell().diagnosis.clipped]


def test_calibration_on_inputs_that_are_too_small_names_the_tensors_that_clip(held, check):
    assert held("small.onnx") == 1
    found = cell().diagnosis
    assert found.answer == "bad calibration" and "BAD CALIBRATION" in check.out
    assert found.clipped[0].node.startswith("input") and found.clipped[0].share > 0.9


def test_calibration_on_inputs_that_are_too_large_is_bad_too(held, check):
    assert held("large.onnx") == 1
    assert cell().diagnosis.answer == "bad calibration" and "sixteenth of the range" in check.out


def test_a_wrong_kernel_is_named_and_has_a_repro(held, check):
    assert held("good.onnx", "--setup", f"ort={PLANTED}:in_onnxruntime") == 1
    (finding,) = cell().findings
    assert "A BUG in /5/Conv (QLinearConv)" in check.out
    assert (finding.blocker.nodes, finding.component) == (["/5/Conv"], "onnxruntime")
    assert why_unconfirmed(Path("reports/check", finding.repro), finding) == ""


@pytest.mark.parametrize(
    ("node", "place", "part", "change"),
    [
        ("/3/Conv", 1, 1, np.flip),
        ("/3/Conv", 1, 2, lambda zero: zero + 3),
        ("/0/Conv", 2, 0, lambda bias: bias // 2),
        ("/9/Gemm", 2, 0, lambda bias: bias * 40),
        ("/5/Conv", 0, 2, lambda zero: zero + 3),
    ],
    ids=[
        "scales reversed",
        "weights' zero point",
        "bias at half",
        "bias that clips",
        "input's zero point",
    ],
)
def test_a_wrong_quantiser_is_named(held, files, node, place, part, change):
    model = onnx.load(files / "good.onnx")
    layer = next(each for each in model.graph.node if each.name == node)
    reader = next(each for each in model.graph.node if each.output == [layer.input[place]])
    old = next(each for each in model.graph.initializer if each.name == reader.input[part])
    new = np.asarray(change(onnx.numpy_helper.to_array(old)))
    model.graph.initializer.append(onnx.numpy_helper.from_array(new, "changed"))
    reader.input[part] = "changed"
    onnx.save(model, files / "changed.onnx")
    assert held("changed.onnx") == 1
    assert (cell().diagnosis.answer, cell().diagnosis.node) == ("bug", node)
    assert "not a fair quantisation" in cell().findings[0].message


def test_a_file_of_another_model_does_not_pass(held):
    assert held("good.onnx", source="other.pt2") == 1
    assert (cell().diagnosis.answer, cell().diagnosis.node) == ("bug", "/0/Conv")


def test_a_qdq_file_opens_without_its_source_and_says_what_was_not_checked(check, files):
    assert check(str(files / "small.onnx"), backends="ort") == 1
    assert cell().diagnosis.answer == "bad calibration"
    assert check(str(files / "dynamic.onnx"), backends="ort") == 0
    assert "the quantiser was not checked" in check.out


def test_an_op_without_a_definition_is_not_a_pass(check, files):
    model = onnx.load(files / "good.onnx")
    result = model.graph.output[0]
    last = onnx.helper.make_node("Trilu", [result.name], ["top"], "last", domain="com.microsoft")
    model.graph.node.append(last)
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    result.name = "top"
    onnx.save(model, files / "unknown.onnx")
    assert check(str(files / "unknown.onnx"), backends="ort") == 1
    assert "NOT VERIFIED" in check.out and "the node last (Trilu)" in check.out


@pytest.mark.parametrize(
    ("file", "planted", "status", "answer", "node"),
    [
        ("good", False, 0, "honest loss", ""),
        ("small", False, 1, "bad calibration", ""),
        ("good", True, 1, "bug", "#2"),
    ],
)
def test_tflite_has_the_same_three_answers(check, flatbuffers, file, planted, status, answer, node):
    setup = ["--setup", f"litert={PLANTED}:in_litert"] * planted
    model = str(flatbuffers / f"{file}.tflite")
    assert check(model, "--against", TF_SOURCE, *setup, backends="") == status
    assert (cell().diagnosis.answer, cell().diagnosis.node[:2]) == (answer, node)


@pytest.mark.parametrize(
    ("dtype", "back_to_float"),
    [("uint8", False), ("float16", False), ("int32", True), ("bool", True)],
)
def test_a_cast_is_right_by_its_definition(check, tmp_path, dtype, back_to_float):
    pytest.importorskip("torch"), pytest.importorskip("onnxruntime")
    quantised_models.write_with_cast(tmp_path, dtype, back_to_float)
    assert check("cast.onnx", "--against", "model.pt2", backends="") == 0
    assert check("cast.onnx", backends="ort") == 0


@pytest.mark.parametrize(
    ("nodes", "reason"),
    [
        ("a = Cast<to=2>(h)", "beyond uint8's range"),
        ("g = Abs(h) i = Cast<to=2>(g) a = Sub(i, three)", "(Sub)"),
        ("a = Cast<to=17>(h)", "a type that NumPy lacks"),
        ("a = Cast<to=22>(h)", "a type that NumPy lacks"),
    ],
    ids=["out of range", "uint8 sums", "float8", "int4"],
)
def test_a_cast_that_cannot_be_judged_is_not_blamed(check, tmp_path, nodes, reason):
    pytest.importorskip("onnxruntime")
    quantised_models.write_product_and(tmp_path, f"{nodes} y = Cast<to=1>(a)")
    np.savez("inputs.npz", x=quantised_models.images(1, 0, (64, 16))[0])
    assert check("int8.onnx", "--against", "float.onnx", "--inputs", "inputs.npz", backends="") == 1
    assert cell().diagnosis.answer == "not verified" and reason in check.out


@pytest.mark.parametrize(
    ("nodes", "answer"),
    [
        ("i = Cast<to=6>(h) a = Add(i, i)", "honest loss"),
        ("a = Hardmax(h)", "honest loss"),
        ("g = Mul(h, large) a = Cast<to=10>(g)", "overflow"),
    ],
)
def test_what_rounded_values_decide_is_followed(check, tmp_path, nodes, answer):
    pytest.importorskip("onnxruntime")
    quantised_models.write_product_and(tmp_path, f"{nodes} y = Cast<to=1>(a)")
    np.savez("inputs.npz", x=quantised_models.images(1, 0, (64, 16))[0])
    check("int8.onnx", "--against", "float.onnx", "--inputs", "inputs.npz", backends="")
    assert cell().diagnosis.answer == answer


@pytest.mark.parametrize(
    ("op", "form"), [("MatMul", "QOperator"), ("MatMul", "QDQ"), ("Gather", "QOperator")]
)
def test_weights_in_blocks_are_honest_loss(check, tmp_path, op, form):
    pytest.importorskip("onnxruntime")
    quantised_models.write_in_blocks(tmp_path, op, form)
    for options in (["--against", "float.onnx"], []):
        assert check("blocks.onnx", *options, backends="ort") == 0
        assert (cell().dtype, cell().diagnosis.answer) == ("int4", "honest loss")


@pytest.mark.parametrize(
    ("activation", "status", "words"),
    [("tanh", 0, "honest loss"), ("softmax", 0, "honest loss"), ("exponential", 1, "16-bit")],
)
def test_tflites_16_bit_kernels_are_not_bugs(check, tmp_path, activation, status, words):
    pytest.importorskip("tensorflow"), pytest.importorskip("ai_edge_litert")
    quantised_models.write_16x8(tmp_path, activation)
    options = ["--against", "model.keras", "--inputs", "inputs.npz"]
    assert check("model.tflite", *options, backends="") == status
    assert words in check.out and not cell().findings
