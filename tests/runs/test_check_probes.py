"""A check looks for the values and the sizes that break a converted model."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import slipping_models
import torch
from checking import MODELS, blamed, findings
from onnx import TensorProto, helper, numpy_helper

from oracle.report.fix_folder import read as read_fix
from oracle.report.store import read

pytestmark = pytest.mark.filterwarnings("ignore")
SLIPPING = MODELS.with_name("slipping_models.py")


@pytest.fixture
def run(check):
    def call(model, *arguments, backends="ort", **options):
        model = model if "." in model else f"{SLIPPING}:{model}"
        return check(model, *arguments, backends=backends, **options)

    return call


@pytest.mark.parametrize(
    ("model", "axes", "size", "line"),
    [
        ("pads_to_16", "2", "[1, 2, 16]", "if x.shape[2] % 16"),
        ("halves_when_long", "2", "[1, 2, ", "if x.shape[2] > 64"),
        ("cuts_when_long", "1", "[1, 1", "x.shape[1] > 64"),
        ("branches_on_a_square", "0,1", "[6, 7]", "x.shape[0] == x.shape[1]"),
    ],
)
def test_the_other_side_of_a_guard_is_run(check, run, model, axes, size, line):
    assert run(model, f"--dynamic={axes}") == 1
    assert "NOT EQUIVALENT" in check.out and line in check.out
    assert f"the export differs from the model itself at input0 {size}" in check.out


def test_a_branch_inside_the_other_side_of_a_branch_is_found(check, run):
    assert run("branches_inside_a_branch", "--dynamic=0,1") == 1
    assert "NOT EQUIVALENT" in check.out and "x.shape[0] >= 96" in check.out


def test_a_stride_inside_the_model_meets_each_remainder(run):
    import keras

    stem, late = keras.layers.Conv2D(2, 16, 16, "same"), keras.layers.Conv2D(2, 1, 4, "same")
    keras.Sequential([keras.Input((None, None, 1), name="x"), stem, late]).save("strided.keras")
    np.savez("x.npz", x=np.ones((1, 80, 80, 1), "float32"))
    assert run("strided.keras", "--inputs=x.npz", "--budget=0") == 1
    assert findings()[0].kind == "value"


def test_fix_ships_no_frozen_branch_unless_the_range_excludes_it(check, run):
    assert run("halves_when_long", "--dynamic=2", "-o=out", command="fix") == 1
    assert not Path("out/torch.onnx.ort/model.onnx").exists()
    assert run("halves_when_long", "--dynamic=2=1..64", "-o=out", command="fix") == 0
    assert "from 1 to 64 on axis 2" in check.out


def test_a_branch_that_is_too_large_to_run_is_not_verified(check, run):
    assert run("branches_beyond_reach", "--dynamic=2") == 1
    assert "NOT VERIFIED" in check.out and "5_000_000" in check.out
    assert run("branches_beyond_reach", "--dynamic=2=1..100") == 0


def test_a_size_that_the_model_refuses_is_no_branch(check, run):
    assert run("checks_its_length", "--dynamic=1") == 0
    assert "sizes from 4 to " in check.out


def test_a_saved_program_with_a_frozen_branch_is_not_verified(check, run):
    for name, model in (("frozen", "pads_to_16"), ("plain", "doubles_channels_last")):
        module, x = getattr(slipping_models, model)()
        shapes = (({2: torch.export.Dim.DYNAMIC},),)
        torch.export.save(torch.export.export(module, (x,), dynamic_shapes=shapes), f"{name}.pt2")
    assert run("frozen.pt2") == 1 and "NOT VERIFIED" in check.out and "% 16" in check.out
    assert run("frozen.pt2", "--dynamic=2=49..63") == 0
    assert run("plain.pt2") == 0


@pytest.mark.parametrize("command", [["check"], ["fix", "-o=out"]])
def test_a_branch_that_a_trace_froze_is_not_verified(check, run, command):
    traced = ["--routes=torch.onnx-legacy.ort", *command[1:]]
    assert run("scales_pixels", *traced, command=command[0]) == 1
    assert "VERIFIED" in check.out and "if x.max() > 1.5" in check.out
    assert run("checks_its_values", *traced, command=command[0]) == 0


@pytest.mark.parametrize(
    ("model", "kind", "op"),
    [
        ("pools_zeros", "dense values", "aten.avg_pool2d.default"),
        ("attends_without_padding", "left padding", "aten.scaled_dot_product_attention.default"),
        ("takes_angles", "zeros and ties", "aten.atan2.default"),
        ("pools_above_a_threshold", "its thresholds", "aten.avg_pool2d.default"),
    ],
)
def test_values_of_other_kinds_find_what_the_example_hides(run, model, kind, op):
    assert run(model) == 1
    assert kind in findings()[0].message and blamed() == {op}


def test_the_probes_run_beside_the_users_own_inputs(run):
    np.savez("zeros.npz", input0=np.zeros((1, 1, 4, 4), "float32"))
    assert run("pools_zeros", "--inputs=zeros.npz", "--budget=0") == 1


@pytest.mark.parametrize("model", ["pools_zeros", "attends_without_padding", "takes_angles"])
def test_what_a_probe_finds_is_mended_in_a_default_session(run, model):
    assert run(model, "-o=out", command="fix") == 0
    module, inputs = getattr(slipping_models, model)()
    inputs = [inputs] if torch.is_tensor(inputs) else [*inputs]
    inputs[0] = torch.randint(-2, 3, inputs[0].shape) / 2
    if model == "attends_without_padding":
        inputs[1][:, :2] = 0
    session = onnxruntime.InferenceSession("out/torch.onnx.ort/model.onnx")
    feeds = {each.name: x.numpy() for each, x in zip(session.get_inputs(), inputs, strict=True)}
    np.testing.assert_allclose(session.run(None, feeds)[0], module(*inputs), atol=1e-5)


def test_an_antialiased_resize_of_zeros_is_mended_for_tvm(run):
    assert run("shrinks_zeros", "-o=out", backends="tvm", command="fix") == 0
    assert "dense values" in read_fix(Path("out/torch.tvm")).before


def test_a_value_that_the_source_cannot_take_is_not_run(run):
    assert run("needs_positive_values", backends="ort,tvm") == 0


@pytest.mark.parametrize("model", ["decodes", "decodes_with_any_mask", "decodes_one_token"])
def test_a_mask_covers_the_cache_and_the_new_tokens(check, run, model):
    assert run(model, "--dynamic=0,1") == 0
    assert "0 to " in check.out.partition("on axis 1 of past")[0].rpartition(",")[2]


def test_check_and_fix_agree_on_a_route_that_traces(check, run):
    traced = "--routes=torch.coreml"
    assert run("flattens_an_image", traced, backends="") == 1
    assert "the search for blockers failed" not in check.out
    problem = findings()[0].message
    assert run("flattens_an_image", traced, "-o=out", backends="", command="fix") == 0
    assert problem in check.out and "changed: the module is exported" in check.out


def test_a_trace_that_is_right_is_shipped_as_it_is(check, run):
    assert (
        run("needs_positive_values", "--routes=torch.onnx-legacy.ort", "-o=out", command="fix") == 0
    )
    assert "equivalent as it is" in check.out and "changed" not in check.out
    assert {"model.onnx", "model.pt2"} <= {*read_fix(Path("out/torch.onnx-legacy.ort")).files}


def test_a_package_that_takes_an_image_is_fed_pixels(run):
    import coremltools as ct

    torch.manual_seed(0)
    model, x = slipping_models.sees_an_image()
    image = ct.ImageType("x", x.shape, scale=1 / 255, bias=[0, -0.25, 0.5])
    for name, each in (("right", model), ("wrong", torch.nn.Sequential(model, torch.nn.ReLU()))):
        options = {"inputs": [image], "compute_precision": ct.precision.FLOAT32}
        ct.convert(torch.jit.trace(each, x), **options).save(f"{name}.mlpackage")
    against = f"--against={SLIPPING}:sees_an_image"
    assert run("right.mlpackage", against, backends="") == 0
    assert run("wrong.mlpackage", against, "--budget=0", backends="") == 1


def test_a_dilated_keras_convolution_of_any_length_gets_a_verdict(run):
    import keras

    layer = keras.layers.Conv1D(2, 3, dilation_rate=2, padding="causal")
    keras.Sequential([keras.Input((None, 3)), layer]).save("causal.keras")
    assert run("causal.keras", backends="litert") == 0


def test_inputs_keep_their_layout(run):
    assert run("normalises_channels_last", "--budget=0", backends="executorch") == 1
    assert findings()[0].kind == "value"
    assert run("doubles_channels_last", backends="executorch,ort,tvm") == 0


def save(file, nodes, shape, weights=None, dtype=TensorProto.FLOAT):
    stored = [numpy_helper.from_array(np.asarray(x), name) for name, x in (weights or {}).items()]
    inputs = [helper.make_tensor_value_info("x", dtype, shape)]
    outputs = [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)]
    graph = helper.make_graph(nodes, "model", inputs, outputs, stored)
    opsets = [helper.make_opsetid("", 18)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), file)
    return file


def convolution(file, **attributes):
    weights = {"w": np.random.default_rng(0).standard_normal((2, 1, 3, 3), "float32")}
    node = helper.make_node("Conv", ["x", "w"], ["y"], **attributes)
    return save(file, [node], ["n", 1, "h", "w"], weights)


@pytest.mark.parametrize("strides", [[1, 1], [2, 2]])
def test_an_image_that_is_smaller_than_the_kernel_is_not_run(check, run, strides):
    assert run(convolution("valid.onnx", strides=strides)) == 0
    assert "3 to " in check.out


def test_a_keras_model_of_any_image_size_is_not_run_below_its_pools(run):
    import keras

    layers = [keras.layers.Conv2D(2, 3), keras.layers.MaxPool2D(), keras.layers.Conv2D(2, 3)]
    keras.Sequential([keras.Input((None, None, 3)), *layers]).save("any.keras")
    assert run("any.keras", backends="ort,litert") == 0


@pytest.mark.parametrize("dilation", [6, 24])
def test_generated_sizes_go_past_the_reach_of_a_kernel(run, dilation):
    files = [
        convolution(f"{each}.onnx", dilations=[each] * 2, pads=[each] * 4)
        for each in (dilation, 2 * dilation)
    ]
    assert run(files[1], f"--against={files[0]}", "--budget=0") == 1
    assert run(files[0], f"--against={files[0]}") == 0


@pytest.mark.parametrize("arguments", [["--dynamic=2", "--dynamic=3"], []])
def test_height_and_width_move_apart(run, arguments):
    def swapped(x):
        n, c, h, w = x.shape
        return x.flatten(2).softmax(-1).view(n, c, w, h)

    axes = {"x": {2: "h", 3: "w"}}
    model, x = slipping_models.pools_by_columns()
    for file, each in (("right.onnx", model), ("wrong.onnx", type(model)(swapped))):
        torch.onnx.export(each, (x,), file, input_names=["x"], dynamic_axes=axes, dynamo=False)
    against = f"--against={SLIPPING}:pools_by_columns"
    assert run("right.onnx", against, *arguments) == 0
    assert run("wrong.onnx", against, *arguments) == 1 and findings()[0].kind == "shape"


@pytest.mark.parametrize("row", [0, 37, 49])
def test_generated_ids_cover_the_table(run, row):
    table = np.random.default_rng(0).standard_normal((50, 3), "float32")
    changed = table + np.float32(np.arange(50) == row)[:, None]
    node = helper.make_node("Gather", ["t", "x"], ["y"])
    for file, each in (("source.onnx", table), ("other.onnx", changed)):
        save(file, [node], [1, 4], {"t": each}, TensorProto.INT64)
    assert run("other.onnx", "--against=source.onnx") == 1
    assert run("source.onnx", "--against=source.onnx") == 0


@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_a_lost_mask_of_padded_ids_is_caught(run, dtype):
    import keras
    import tensorflow as tf

    for name, mask_zero in (("masked", True), ("plain", False)):
        keras.utils.set_random_seed(0)
        layers = [keras.layers.Embedding(5000, 3, mask_zero=mask_zero)]
        layers += [keras.layers.GlobalAveragePooling1D()]
        model = keras.Sequential([keras.Input((6,), dtype=dtype), *layers])
        model.save(f"{name}.keras")
        Path(f"{name}.tflite").write_bytes(
            tf.lite.TFLiteConverter.from_keras_model(model).convert()
        )
    assert run("masked.tflite", "--against=masked.keras", backends="") == 0
    assert run("plain.tflite", "--against=masked.keras", backends="") == 1


def test_float16_does_not_hide_an_error_of_two_percent(check, run):
    import coremltools as ct

    for name, gain in (("right", 1.0), ("wrong", 1.02)):
        torch.manual_seed(0)
        traced = torch.jit.trace(slipping_models.Deep(gain).eval(), torch.randn(4, 32))
        ct.convert(traced, inputs=[ct.TensorType("x", (4, 32))]).save(f"{name}.mlpackage")
    arguments = f"--against={SLIPPING}:deep", "--precision=float16", "--budget=0"
    assert run("right.mlpackage", *arguments, backends="") == 0
    assert run("wrong.mlpackage", *arguments, backends="") == 1


def test_the_verdict_says_what_was_tried(check, run):
    assert run("doubles_channels_last", "--dynamic=0") == 0
    (cell,) = read(Path("reports/check")).matrix.cells
    assert f"\n  tried {cell.tried}\n" in check.out
    assert cell.tried.startswith("your input and ") and "zeros and ties" in cell.tried
    assert "sizes from 1 to 8 on axis 0 of input0" in cell.tried


def test_a_program_with_a_sum_of_sizes_is_shipped_so_that_it_loads_and_converts(run):
    assert run("decodes", "--dynamic=1", "-o=out", command="fix") == 0
    torch.export.load("out/torch.onnx.ort/model.pt2").run_decompositions({})


def test_the_range_of_a_saved_program_is_the_limit_of_its_file(check, run):
    shapes = ({0: torch.export.Dim("batch", max=40)},)
    program = torch.export.export(torch.nn.Tanh(), (torch.randn(2, 3),), dynamic_shapes=shapes)
    torch.export.save(program, "ranged.pt2")
    assert run("ranged.pt2", "-o=out", backends="executorch", command="fix") == 0
    from executorch.runtime import Runtime

    method = Runtime.get().load_program("out/torch.executorch/model.pte").load_method("forward")
    assert method.execute([torch.zeros(40, 3)])[0].shape == (40, 3)


def test_an_encoder_is_held_to_the_path_that_it_was_trained_on(run):
    assert run("encoder_with_a_fast_path") == 0


def test_a_route_that_narrows_integers_gets_those_that_fit_and_says_so(check, run):
    # OpenVINO takes a remainder in float32.
    assert run("hashes", "--budget=0", backends="openvino") == 1
    assert "on 32-bit integers" in check.out
    Path("net.py").write_text(
        "import torch\ndef make(): return torch.nn.Embedding(9, 2), torch.tensor([1])"
    )
    assert run("net.py:make", backends="openvino") == 0
    assert "holds input as int32" in check.out
