"""No false "equivalent", and no false blocker."""

import numpy as np
import onnx
import pytest
import torch
from checking import MISLEADING, blamed, findings
from onnx import TensorProto, helper, numpy_helper

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")


@pytest.fixture
def on_ort(check):
    return lambda model, *arguments: check(f"{MISLEADING}:{model}", *arguments, backends="ort")


@pytest.mark.parametrize("model", ["beside_a_mask", "in_a_dataclass", "with_a_changing_buffer"])
def test_a_wrong_pool_is_not_hidden(on_ort, model):
    assert on_ort(model) == 1
    assert blamed() == {"aten.avg_pool2d.default"}


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        ("all_nan", "output is all NaN"),
        ("one_output_is_nan", "output[1] is all NaN"),
        ("empty", "output is empty"),
        ("random", "the model is random"),
        ("only_rounding_errors", "bound is too wide"),
    ],
)
def test_outputs_that_prove_nothing_are_unverified(check, on_ort, model, reason):
    assert on_ort(model) == 1
    assert "NOT VERIFIED" in check.out and reason in check.out and not findings()


def test_a_branch_that_the_export_froze_is_caught(check, on_ort):
    assert on_ort("branch_at_one", "--dynamic=1") == 1
    assert "the export differs from the model itself at input0 [2, 1]" in check.out


def test_a_frozen_branch_passes_only_in_a_range_that_excludes_its_other_side(on_ort):
    assert on_ort("branch_above_16", "--dynamic=1") == 1
    assert on_ort("branch_above_16", "--dynamic=1=2..17") == 1
    assert on_ort("branch_above_16", "--dynamic=1=2..16") == 0


def test_a_module_that_only_traces_is_held_to_itself_on_each_set_of_inputs(check, on_ort):
    assert on_ort("branch_on_the_data") == 1 and "blocker: an `if` on a tensor" in check.out
    np.savez("up.npz", input0=np.ones(3, "float32"))
    np.savez("down.npz", input0=-np.ones(3, "float32"))
    traced = ["--routes=torch.onnx-legacy.ort", "--inputs=up.npz"]
    assert on_ort("branch_on_the_data", *traced) == 1 and "NOT VERIFIED" in check.out
    assert on_ort("branch_on_the_data", *traced, "--inputs=down.npz") == 1
    assert "NOT EQUIVALENT" in check.out and "the trace has frozen" in check.out


def test_float16_names_the_first_layer_that_overflows(check):
    assert check(f"{MISLEADING}:rms_norm", backends="coreml") == 0
    assert "float32: equivalent" in check.out and "--precision float16" in check.out
    assert check(f"{MISLEADING}:rms_norm", "--precision=float16", backends="coreml") == 1
    assert "float16: OVERFLOW" in check.out
    assert "the first layer that overflows float16 is pow_1" in check.out


def test_float16_passes_a_model_that_fits_in_it(check):
    assert check("blocks", "--precision=float16", backends="coreml") == 0


@pytest.mark.parametrize("model", ["tied_topk", "spectrum"])
def test_another_form_of_the_right_answer_passes(on_ort, model):
    assert on_ort(model) == 0


@pytest.mark.parametrize("layer", [torch.nn.Dropout(), torch.nn.BatchNorm1d(3)])
def test_a_program_that_was_exported_in_training_mode(check, layer):
    torch.export.save(torch.export.export(layer, (torch.randn(4, 3),)), "training.pt2")
    assert check("training.pt2", backends="ort") == 4 and "training mode" in check.complaint


@pytest.mark.parametrize("model", ["fault_in_the_branch_taken", "fault_in_the_other_branch"])
def test_a_fault_in_either_branch_is_named(on_ort, model):
    assert on_ort(model) == 1
    assert blamed() == {"aten.log_sigmoid.default"}
    assert "logsigmoid" in findings()[1].blocker.line


def test_a_branch_that_never_ran_is_not_verified(check, on_ort):
    assert on_ort("branch_that_no_probe_takes") == 1
    assert "NOT VERIFIED" in check.out and "takes the true branch of cond" in check.out


def test_bfloat16_inside_a_model_gets_one_line(check, on_ort):
    assert on_ort("bfloat16_inside") == 4 and "bfloat16 cannot be checked" in check.complaint


def value(name, shape=None, dtype=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, dtype, shape)


def save(opset, shape, nodes, weights):
    """A model from `x` to `y`. A weight that is given as a shape is random."""
    random = np.random.default_rng(0)
    arrays = {
        name: random.uniform(0.5, 1, each).astype("float32") if isinstance(each, list) else each
        for name, each in weights.items()
    }
    stored = [numpy_helper.from_array(np.asarray(a), name) for name, a in arrays.items()]
    graph = helper.make_graph(nodes, "model", [value("x", shape)], [value("y")], stored)
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), "model.onnx")
    return "model.onnx"


def node(op, inputs, outputs="y", **attributes):
    return helper.make_node(op, inputs.split(","), outputs.split(","), **attributes)


BODY = helper.make_graph(
    [node("Identity", "go", "again"), node("Mul", "carried,x", "next")],
    "body",
    [value("i", [], TensorProto.INT64), value("go", [], TensorProto.BOOL), value("carried", [3])],
    [value("again", [], TensorProto.BOOL), value("next", [3])],
)
THEN, ELSE = (
    helper.make_graph([node(op, "x", op)], op, [], [value(op, [3])]) for op in ("Sin", "Cos")
)
RIGHT = {
    "old softmax": (11, [2, 3, 4], [node("Softmax", "x", axis=1)], {}),
    "old batch norm": (
        11,
        [2, 3, 4],
        [node("BatchNormalization", "x,g,b,m,v", momentum=0.9)],
        {name: [3] for name in "gbmv"},
    ),
    "quantise": (
        17,
        [2, 30],
        [node("QuantizeLinear", "x,s,z", "q"), node("DequantizeLinear", "q,s,z")],
        {"s": np.float32(0.05), "z": np.uint8(128)},
    ),
    "transposed convolution": (
        13,
        [1, 1, 3, 3],
        [node("ConvTranspose", "x,w", strides=[2, 2], output_shape=[6, 6])],
        {"w": [1, 1, 3, 3]},
    ),
    "grouped transposed convolution": (
        13,
        [2, 4, 5],
        [node("ConvTranspose", "x,w,b", strides=[3], group=2, pads=[1, 2], dilations=[2])],
        {"w": [4, 3, 2], "b": [6]},
    ),
    "loop": (17, [3], [node("Loop", "n,c,x", body=BODY)], {"n": np.int64(3), "c": np.True_}),
    "if": (17, [3], [node("If", "c", then_branch=THEN, else_branch=ELSE)], {"c": np.True_}),
}
GATES = ["HardSigmoid", "Tanh", "Tanh"]
BEYOND_THE_EVALUATOR = {
    "LSTM": (
        17,
        [3, 1, 2],
        [node("LSTM", "x,w,r", hidden_size=2, activations=GATES)],
        {"w": [1, 8, 2], "r": [1, 8, 2]},
    ),
    "BiasSoftmax": (
        17,
        [3],
        [node("BiasSoftmax", "x,x", domain="com.microsoft", axis=0, is_inner_broadcast=0)],
        {},
    ),
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_onnx_model_passes(check, name):
    assert check(save(*RIGHT[name]), backends="ort") == 0


@pytest.mark.parametrize("op", BEYOND_THE_EVALUATOR)
def test_no_backend_is_blamed_on_the_evaluators_word_alone(check, op):
    assert check(save(*BEYOND_THE_EVALUATOR[op]), backends="ort") == 1
    assert "NOT VERIFIED" in check.out and op in check.out and not findings()


def test_an_opset_that_the_backend_lacks_is_not_laid_on_a_node(check):
    assert check(save(99, [3], [node("Relu", "x")], {}), backends="ort") == 1
    assert "fails on any model of opset 99" in check.out and len(findings()) == 1
