"""Faults from public reports: `oracle check` names each, and `oracle fix` ships the right value."""

import runpy

import numpy as np
import onnx.parser
import pytest
import sampled_models
import torch
from checking import findings

pytestmark = pytest.mark.filterwarnings("ignore")
MODELS = sampled_models.__file__
# The first two are those of kept graphs.
CAUSES = {
    "weight_on_the_left": "coremltools-matmul-bias-weight-on-the-left",
    "wrapping_bytes": "openvino-small-integers-saturate",
    "channels_last_norm": "executorch-layer-norm-channels-last",
    "one_channel_conv": "executorch-one-channel-dim-order",
    "exact_gelu": "tf2onnx-no-erfc",
}


@pytest.mark.parametrize(
    ("model", "route", "ops", "right"),
    [
        ("weight_on_the_left", "torch.coreml", "matmul add", [[17, 30], [25, 42]]),
        ("wrapping_bytes", "torch.openvino", "add", [14, 7]),
        (
            "channels_last_norm",
            "torch.executorch",
            "layer_norm",
            [[[[-1.2247, 0, 1.2247]] * 2] * 2],
        ),
        ("one_channel_conv", "torch.executorch", "conv2d", np.full((1, 1, 4, 3), 2)),
        ("exact_gelu", "tf.onnx.ort", "Erfc", [-0.15866, 0, 0.84134]),
    ],
)
def test_the_ops_are_named_and_the_shipped_file_is_right(check, model, route, ops, right):
    arguments = f"--routes={route}", "-o=ship", "--report=reports/check"
    assert check(f"{MODELS}:{model}", *arguments, backends="", command="fix") == 0
    ((blocker, cause),) = [(each.blocker, each.cause) for each in findings() if each.blocker]
    assert cause == CAUSES[model]
    assert [op.removeprefix("aten.").partition(".")[0] for op in blocker.ops] == ops.split()
    source, inputs = getattr(sampled_models, model)()
    inputs = inputs if isinstance(inputs, tuple) else (inputs,)
    # Only macOS can run a package, and there the final check has held it to the source.
    run = source if route == "torch.coreml" else runpy.run_path(f"ship/{route}/run.py")["load"]()
    with torch.no_grad():
        got = run(*(x if run is source else x.numpy() for x in inputs))
    np.testing.assert_allclose(got, right, atol=1e-4)


@pytest.mark.parametrize(
    ("model", "route", "given", "right"),
    [
        ("packed_nibbles", "torch.onnx.ort", [0x12345678, -1], [[*range(8, 0, -1)], [15] * 8]),
        ("padded_classes", "tf.onnx.ort", [-1, 3], np.zeros((2, 3))),
        ("buckets", "tf.onnx.ort", [-2147483148, -1], [-2147484, -1]),
    ],
)
def test_a_shipped_file_is_right_on_integers_unlike_the_example(check, model, route, given, right):
    arguments = f"--routes={route}", "-o=ship"
    assert check(f"{MODELS}:{model}", *arguments, backends="", command="fix") == 0
    run = runpy.run_path(f"ship/{route}/run.py")["load"]()
    np.testing.assert_array_equal(run(np.int32(given)), right)


@pytest.mark.parametrize("model", ["hashed_vocabulary", "bit_of_a_word", "packed_pair"])
def test_a_runtime_that_narrows_integers_fails_where_the_example_does_not_show_it(check, model):
    assert check(f"{MODELS}:{model}", backends="openvino") == 1


def test_a_known_cause_is_shown_where_nothing_mends_it(check):
    assert check(f"{MODELS}:large_quotient", backends="openvino") == 1
    assert "285714285" in check.out and findings()[-1].cause == "openvino-integers-in-float"


def test_an_op_of_a_trace_has_its_line(check):
    assert check(f"{MODELS}:scaled_by_size", "--routes=torch.coreml", backends="") == 1
    assert findings()[-1].blocker.line.endswith("x * (6 / x.shape[0])), torch.tensor([1.0, 2])")


def test_a_setting_mends_an_input_of_rank_0(check):
    assert check(f"{MODELS}:scalar_input", "-o=ship", backends="coreml", command="fix") == 0
    assert "setting: scalars=vectors" in check.out


def test_an_op_is_mended_where_its_form_in_place_becomes_another(check):
    assert check(f"{MODELS}:selu_in_place", "-o=ship", backends="tvm", command="fix") == 0
    run = runpy.run_path("ship/torch.tvm/run.py")["load"]()
    np.testing.assert_allclose(run(np.float32([0.5, -0.5])), [1.050701, -1.111331], 1e-5)


def test_a_rewrite_of_several_nodes_mends_a_model(check):
    assert check(f"{MODELS}:power_spectrum", "-o=ship", backends="litert", command="fix") == 0
    assert "fourier_by_matmul" in check.out
    run = runpy.run_path("ship/tf.tflite/run.py")["load"]()
    np.testing.assert_allclose(run(np.float32([[1, 2, 3, 4, 5, 6]])), [[441, 36, 12, 9]], 1e-5)


def mended_file(check, text, backend, **inputs):
    onnx.save(onnx.parser.parse_model(text), "model.onnx")
    np.savez("inputs.npz", **inputs)
    arguments = "--inputs=inputs.npz", "-o=ship", "--report=reports/check"
    assert check("model.onnx", *arguments, backends=backend, command="fix") == 0
    return runpy.run_path(f"ship/onnx.{backend}/run.py")["load"]()


def test_a_cause_is_known_by_the_op_that_its_error_names(check):
    x = np.float32([1, 2, 3, 4])
    run = mended_file(check, sampled_models.COMPUTED_K, "tvm", x=x, k=np.array([2]))
    assert findings()[-1].cause == "tvm-onnx-topk-computed-k"
    assert [run(x, np.array([k]))[0].tolist() for k in (2, 3)] == [[4, 3], [4, 3, 2]]


def test_a_node_inside_a_branch_is_named_and_mended(check):
    x = np.float32([[[1, 5], [2, 7]]])
    run = mended_file(check, sampled_models.IN_A_BRANCH, "openvino", x=x, doubled=np.array(True))
    assert findings()[-1].blocker.module.startswith("inside")
    assert [run(x, np.array(each)).item() for each in (True, False)] == [6, 7]
