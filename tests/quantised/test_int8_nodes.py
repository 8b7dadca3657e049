"""The two questions, on graphs that are small enough to work out by hand."""

import numpy as np
import onnx_ir
import pytest

from oracle.core.quantisation import SATURATION, UNFAIR, Evidence
from oracle.core.verdict import Expected, Verdict
from oracle.judge.quantised import compare_quantised
from oracle.quantised import evidence, functions, onnx_graph, pair_sums, tflite_int16
from oracle.quantised.graph import Operand, QuantisedNode, Recording
from oracle.quantised.kernels import judge_node

onnx = pytest.importorskip("onnx")


def product(result, a=(255, 255), b=(127, 127)):
    """A QLinearMatMul whose exact result is 64,770 / 512 = 126.504 quanta."""
    constants = {
        **{name: np.float32([scale]) for name, scale in (("one", 1), ("step", 512))},
        **{"unsigned": np.uint8([0]), "signed": np.int8([0]), "b": np.int8(b)[:, None]},
    }
    inputs = ["a", "one", "unsigned", "b", "one", "signed", "step", "unsigned"]
    node = onnx.helper.make_node("QLinearMatMul", inputs, ["y"], "layer_token_7")
    graph = onnx.helper.make_graph([node], "g", [], [onnx.ValueInfoProto(name="y")])
    y = np.uint8([[result]])
    recording = onnx_graph.read(
        onnx.helper.make_model(graph), constants, {"a": np.uint8([a])}, {"y": y}, [y]
    )
    return judge_node(recording, recording.nodes[0]).verdict


@pytest.mark.parametrize(
    ("result", "passes"), [(125, False), (126, True), (127, True), (128, False)]
)
def test_a_kernel_may_round_either_way_and_no_further(result, passes):
    assert product(result).failed != passes


def test_saturation_is_claimed_only_where_it_gives_the_very_result():
    # 32,767 / 512 is 64.
    assert product(64).signature == SATURATION and "without VNNI" in product(64).message
    assert product(70).signature == "kernel QLinearMatMul"
    assert product(70).message.startswith("the node layer (QLinearMatMul), in quanta")


def test_pair_sums_match_a_plain_loop():
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 256, (2, 5, 9)), rng.integers(-128, 128, (9, 40))
    pairs = [a[..., k : k + 2] @ b[k : k + 2] for k in range(0, 9, 2)]
    saturated = sum(each.clip(-32768, 32767) for each in pairs)
    assert (saturated != a @ b).any()
    assert np.array_equal(a @ b + pair_sums.of_matmul(a, b), saturated)


def scaled(stored_weight):
    """x * w, where x is 10 and w is stored in steps of 0.1."""
    floats = np.dtype("float32")
    x, y, w = Operand("x", floats), Operand("y", floats), Operand("w", np.dtype("int8"), 0.1)
    values = {
        "x": np.float32([10]),
        "w": np.int8([stored_weight]),
        "y": np.float32([stored_weight]),
    }
    nodes = [QuantisedNode("mul", "Mul", "elementwise", np.multiply, [x, w], y)]
    return Recording(nodes, values, ["x"], ["y"], [values["y"]])


@pytest.mark.parametrize(("stored", "fair"), [(49, False), (50, True), (51, False)])
def test_a_weight_is_fair_within_half_a_quantum_of_the_sources(stored, fair):
    recording, source = scaled(stored), Expected("", "float32", np.array([50.4]), np.zeros(1))
    found = Evidence(Verdict("pass"), evidence.fair_bound(recording, 0))
    verdict = compare_quantised([source], recording.results, [found], {})
    assert (verdict.outcome, verdict.signature) == (("pass", "") if fair else ("value", UNFAIR))
    assert verdict.loss == (pytest.approx(0.4 / 50.4) if fair else None)


def test_an_op_between_a_dequantise_and_a_quantise_has_stayed_in_float():
    stored, real = Operand("q", np.dtype("int8"), 0.1), Operand("x", np.dtype("float32"))
    read = QuantisedNode("read", "DequantizeLinear", "convert", functions.identity, [stored], real)
    moved = QuantisedNode("move", "Transpose", "layout", np.transpose, [stored], stored)
    pool = QuantisedNode("pool", "MaxPool", "select", np.max, [real], real)
    assert evidence.stayed_in_float([moved, read, pool]) == "it stayed in float (MaxPool)"
    assert evidence.stayed_in_float([moved, read]) == ""


@pytest.mark.parametrize(
    ("given", "right", "wrong"),
    [
        (np.float32([2.7]), np.uint8([2]), np.uint8([3])),
        (np.float32([-2.7]), np.int8([-2]), np.int8([-3])),
        (np.int32([200]), np.int8([-56]), np.int8([127])),
        (np.float32([1000.3]), np.float16([1000.5]), np.float16([1001])),
    ],
)
def test_a_cast_truncates_wraps_or_rounds_as_onnx_defines(given, right, wrong):
    def verdict(result):
        to = onnx.helper.np_dtype_to_tensor_dtype(result.dtype)
        node = onnx.helper.make_node("Cast", ["x"], ["y"], to=to)
        graph = onnx.helper.make_graph([node], "g", [], [onnx.ValueInfoProto(name="y")])
        model = onnx.helper.make_model(graph)
        recording = onnx_graph.read(model, {}, {"x": given}, {"y": result}, [result])
        return judge_node(recording, recording.nodes[0]).verdict

    assert verdict(right).outcome == "pass" and verdict(wrong).failed


@pytest.mark.parametrize(
    ("op", "off_by", "outcome"),
    [("TANH", 15, "pass"), ("TANH", 18, "value"), ("EXP", 1, "pass"), ("EXP", 18, "unverified")],
)
def test_a_16_bit_kernel_is_a_bug_only_beyond_a_stated_accuracy(op, off_by, outcome):
    x, y = (Operand(name, np.dtype("int16"), 2.0**-15) for name in "xy")
    node = QuantisedNode("layer", op, "elementwise", functions.identity, [x], y)
    tflite_int16.set_accuracy(node)
    values = {"x": np.int16([100]), "y": np.int16([100 + off_by])}
    recording = Recording([node], values, ["x"], ["y"], [values["y"]], {"y": 0})
    assert judge_node(recording, node).verdict.outcome == outcome


def test_a_quantised_op_in_a_branch_makes_the_file_quantised():
    helper = onnx.helper
    branch = helper.make_graph([helper.make_node("MatMulNBits", ["x"], ["y"])], "b", [], [])
    node = helper.make_node("If", ["c"], ["y"], then_branch=branch, else_branch=branch)
    model = helper.make_model(helper.make_graph([node], "g", [], []))
    assert onnx_graph.precision_of(onnx_ir.from_proto(model)) == "int4"
