"""One judge for every lossy precision: a bug with its node, a bad range, or honest loss."""

import runpy
import tempfile
from pathlib import Path

import lossy_models
import numpy as np
import onnx
import pytest
import torch
from checking import MISLEADING

import oracle
import oracle.mil
from oracle.backends import onnxruntime_lossy
from oracle.core.case import Case
from oracle.report import fix_folder
from oracle.report.store import read
from oracle.route import Job

pytestmark = pytest.mark.filterwarnings("ignore")
MODELS = lossy_models.__file__


@pytest.fixture
def lowered(check):
    def call(name, precision, *arguments, backends="ort", command="check"):
        more = ["-o=ship"] if command == "fix" else []
        model = name if ":" in name else f"{MODELS}:{name}"
        arguments = f"--precision={precision}", *arguments, *more
        return check(model, *arguments, backends=backends, command=command)

    return call


@pytest.fixture(scope="module")
def faults_of_a_transformer(tmp_path_factory):
    pytest.importorskip("transformers")
    from benchmarks.lossy import faults

    faults.write(folder := tmp_path_factory.mktemp("transformer"), layers=3, seed=0)
    return faults, folder


def diagnosis():
    return read(Path("reports/check")).matrix.cells[-1].diagnosis


def shipped(route="torch.onnx.ort"):
    return runpy.run_path(f"ship/{route}/run.py")["load"]()


def example_of(name):
    torch.manual_seed(0)
    return getattr(lossy_models, name)()


@pytest.mark.parametrize("precision", ["float16", "int4"])
def test_an_honest_transformer_passes(check, faults_of_a_transformer, precision):
    _, folder = faults_of_a_transformer
    assert check(f"{folder}/{precision}.onnx", f"--against={folder}/source.pt2", backends="") == 0
    assert f"{precision}: honest loss" in check.out and diagnosis().costs


@pytest.mark.parametrize(
    "name", ["scaled_weights", "noisy_weights", "shifted_scales", "one_misplaced_scale"]
)
def test_a_small_fault_in_one_layers_weights_is_named(check, faults_of_a_transformer, name):
    faults, folder = faults_of_a_transformer
    file, node = getattr(faults, name)(folder, np.random.default_rng(1))
    assert check(str(file), f"--against={folder}/source.pt2", backends="") == 1
    assert diagnosis().answer == "bug" and diagnosis().node.startswith(node)


def test_a_kernel_that_is_one_percent_off_is_named(check, faults_of_a_transformer, monkeypatch):
    faults, folder = faults_of_a_transformer
    monkeypatch.setenv(faults.NODE_FILE, str(folder / "node"))
    file, node = faults.scaled_kernel(folder, np.random.default_rng(1))
    # Its worker is a new one, so that it has that variable.
    arguments = f"--setup=ort={faults.__file__}:wrong_kernel", "--python=ort=python"
    assert check(str(file), f"--against={folder}/source.pt2", *arguments, backends="") == 1
    assert diagnosis().answer == "bug" and diagnosis().node.startswith(node)


@pytest.mark.parametrize(
    ("name", "precision", "backend", "scheme"),
    [
        ("picks", "float16", "ort", ""),
        ("picks", "float16", "coreml", ""),
        ("attends", "float16", "coreml", ""),
        ("convolutions", "float16", "ort", ""),
        ("convolutions", "int8", "coreml", ""),
        ("convolutions", "int4", "coreml", "blocks_s4"),
        ("padded", "int4", "coreml", "palette"),
        ("padded", "int4", "ort", "blocks_level4"),
        ("recurrent", "float16", "litert", ""),
        ("loop", "float16", "coreml", ""),
        ("dense", "int8", "litert", "static_s16s8"),
        ("normalised", "int8", "litert", "static_s8s8"),
        ("normalised", "int4", "litert", ""),
        ("odd_width", "int4", "litert", ""),
        ("picks", "bfloat16", "ort", ""),
        ("convolutions", "float16", "openvino", ""),
        ("picks", "bfloat16", "iree", ""),
    ],
)
def test_an_honest_lowering_passes(lowered, name, precision, backend, scheme):
    setting = [f"--set={backend}.scheme={scheme}"] if scheme else []
    assert lowered(name, precision, "--budget=1", *setting, backends=backend) == 0
    assert diagnosis().answer == "honest loss"


def test_a_runtime_that_shows_no_node_is_held_to_one_that_does(lowered):
    assert lowered("dense", "float16", "--routes=tf.tflite.tvm", backends="tvm") == 0
    assert 0 < diagnosis().error < 0.01


def test_sums_that_a_runtime_keeps_in_float16_are_honest_loss(lowered, check):
    assert lowered("wide", "float16", "--budget=1", backends="tvm") == 0
    assert "each partial sum" in check.out and diagnosis().error > 3 * diagnosis().rounding


def test_weights_that_bfloat16_holds_ship_in_half_the_size_with_no_loss(lowered):
    assert lowered("wide", "bfloat16", command="fix") == 0
    model, x = example_of("wide")
    assert Path("ship/torch.onnx.ort/model.onnx").stat().st_size < 2.2 * model.weight.numel()
    np.testing.assert_allclose(shipped()(x), model(x).detach(), atol=1e-5)


def test_a_misplaced_scale_in_a_block_of_litert_is_named(lowered, check):
    from ai_edge_litert.tools import flatbuffer_utils

    assert lowered("dense", "int4", backends="litert", command="fix") == 0
    against = "--against=ship/tf.tflite/model.pb"
    assert check("ship/tf.tflite/model.tflite", against, backends="") == 0
    assert "int4: honest loss" in check.out
    model = flatbuffer_utils.read_model("ship/tf.tflite/model.tflite")
    scales = next(each for each in model.subgraphs[0].tensors if each.name.endswith(b"_scales"))
    values = np.frombuffer(bytes(model.buffers[scales.buffer].data), np.float16).copy()
    values[[values.argmin(), values.argmax()]] = values.max(), values.min()
    model.buffers[scales.buffer].data = values.view(np.uint8)
    flatbuffer_utils.write_model(model, "wrong.tflite")
    assert check("wrong.tflite", against, backends="") == 1
    assert (diagnosis().answer, diagnosis().op) == ("bug", "FULLY_CONNECTED")


def test_the_loss_leaves_out_padding_and_is_what_the_plain_runtime_gives(lowered):
    assert lowered("padded", "int4", command="fix") == 0
    (loss,) = fix_folder.read(Path("ship/torch.onnx.ort")).diagnosis.outputs
    model, inputs = example_of("padded")
    kept = inputs["attention_mask"].numpy() > 0
    right, got = model(**inputs).detach().numpy(), shipped()(**inputs)
    assert np.linalg.norm(got - right) > 0.5 * np.linalg.norm(right)
    right, got = right[kept].ravel(), got[kept].ravel()
    assert loss.error == pytest.approx(np.linalg.norm(got - right) / np.linalg.norm(right), 1e-3)
    assert loss.cosine == pytest.approx(got @ right / np.linalg.norm(got) / np.linalg.norm(right))


def test_ruined_outputs_fail_whatever_the_limit(lowered, check):
    assert lowered("classifier", "int4", "--max-loss=5") == 1
    assert "TOO LOSSY" in check.out and "ruined" in check.out
    assert diagnosis().costs[0].node.startswith("node_linear_1")


def test_fix_keeps_the_fewest_layers_that_meet_the_limit(lowered, check):
    assert lowered("classifier", "int4", "--max-loss=0.15", command="fix") == 0
    assert "float32 for the 1 layer that cost" in check.out and "with none kept" in check.out
    ops = [each.op_type for each in onnx.load("ship/torch.onnx.ort/model.onnx").graph.node]
    assert ops.count("MatMulNBits") == 3
    model, x = example_of("classifier")
    right, got = model(x)["logits"].detach().numpy(), shipped()(x)["logits"]
    assert np.linalg.norm(got - right) < 0.15 * np.linalg.norm(right)
    assert f"top-1 agreement {(got.argmax(1) == right.argmax(1)).mean():.1%} of 16" in check.out
    runpy.run_path("ship/torch.onnx.ort/convert.py")
    assert Path("model.onnx").read_bytes() == Path("ship/torch.onnx.ort/model.onnx").read_bytes()


def test_a_quantiser_is_calibrated_on_all_the_inputs_and_so_is_its_script(lowered):
    for name, gain in (("small", 0.2), ("large", 3)):
        np.save(name, gain * np.random.default_rng(0).standard_normal((1, 3, 8, 8), "float32"))
    inputs = "--inputs=small.npy", "--inputs=large.npy"
    assert lowered("convolutions", "int8", *inputs, command="fix") == 0
    model, _ = example_of("convolutions")
    right, got = model(torch.tensor(np.load("large.npy"))).detach(), shipped()(np.load("large.npy"))
    assert np.linalg.norm(got - right.numpy()) < 0.05 * right.norm()
    runpy.run_path("ship/torch.onnx.ort/convert.py")
    assert Path("model.onnx").read_bytes() == Path("ship/torch.onnx.ort/model.onnx").read_bytes()


def test_a_range_that_loses_a_mask_is_bad_calibration(lowered, check):
    assert lowered("pools", "int8", "--set=ort.scheme=static_u8u8") == 1
    assert diagnosis().answer == "bad calibration" and "ignores the mask" in check.out
    assert lowered("pools", "int8") == 0


def test_a_quantised_file_that_has_dropped_its_mask_is_found(check):
    from onnxruntime.quantization import QuantType, quantize_dynamic

    model, example = example_of("pools")
    model.forward = lambda x, mask: lossy_models.Pools.forward(model, x, mask, fill=1e-9)
    torch.onnx.export(model, example, "f.onnx", dynamo=False, input_names=["x", "attention_mask"])
    quantize_dynamic("f.onnx", "q.onnx", weight_type=QuantType.QUInt8)
    assert check("q.onnx", f"--against={MODELS}:pools", backends="") == 1
    assert diagnosis().answer == "bug"


def test_core_ml_keeps_a_layer_in_float32_too(lowered, check):
    assert lowered("equal_biases", "int4", "--max-loss=0.15", backends="coreml", command="fix") == 0
    assert "float32 for the 1 layer that cost" in check.out


def test_the_users_own_metric_gates(lowered, check, warm):
    metric = f"--metric={MODELS}:disagreement"
    assert lowered("classifier", "float16", metric, "--max-loss=0.5") == 0
    assert "your metric: 0" in check.out
    model, x = example_of("classifier")
    options = {"backends": "ort", "precision": "float16", "budget": 0}
    with pytest.raises(AssertionError, match="your metric is 64, and --max-loss 1"):
        oracle.assert_equivalent(
            model, x, metric=lambda right, got, inputs: inputs["x"].shape[1], max_loss=1, **options
        )
    with pytest.raises(ValueError, match="it returns one number"):
        oracle.assert_equivalent(model, x, metric=lambda right, got: got, **options)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--max-loss=0.1"], "pass --precision"),
        (["--precision=int8", "--max-loss=nan"], "takes a number"),
        (["--precision=int8", "--metric=loss"], "FILE.py:FUNCTION"),
        (["--precision=int8", "--set=ort.scheme=dinamic_u8"], "dynamic_u8"),
    ],
)
def test_a_bad_option_names_its_cause(check, arguments, words):
    assert check(f"{MODELS}:picks", *arguments, backends="ort") == 4 and words in check.complaint


def test_a_model_with_nothing_to_quantise_is_not_called_quantised(lowered, check):
    assert lowered("convolutions", "int4") == 1 and "no weight was lowered" in check.out


@pytest.mark.parametrize("name", ["masked", f"{MISLEADING}:rms_norm"])
def test_what_float16_cannot_hold_is_found_and_kept_in_float32(lowered, check, name):
    import coremltools as ct

    assert lowered(name, "float16", backends="coreml", command="fix") == 0
    (setting,) = fix_folder.read(Path("ship/torch.export.coreml")).settings
    assert "that float16 cannot hold" in setting and "before: " in check.out
    runpy.run_path("ship/torch.export.coreml/convert.py")
    program = oracle.mil.load("model.mlpackage")
    (given,) = ct.utils.load_spec("model.mlpackage").description.input
    silence = np.zeros(given.type.multiArrayType.shape, "float32")
    assert np.isfinite(oracle.mil.interpret(program, {given.name: silence})).all()


@pytest.mark.parametrize("backend", ["tvm", "iree"])
def test_what_is_kept_in_float32_stays_so_on_a_runtime_that_obeys_casts(lowered, check, backend):
    assert lowered(f"{MISLEADING}:rms_norm", "float16", backends=backend, command="fix") == 0
    assert "that float16 cannot hold" in check.out


def test_a_runtime_that_computes_in_float32_does_not_overflow(lowered):
    assert lowered(f"{MISLEADING}:rms_norm", "float16", "--budget=1", backends="openvino") == 0


def test_the_mean_of_a_flat_image_may_be_added_up_one_by_one(check):
    assert check(f"{MODELS}:pools_an_image", backends="tvm") == 0


def test_weights_in_bfloat16_are_held_to_their_source(check):
    model, x = example_of("classifier")
    torch.onnx.export(model, (x,), "float.onnx", dynamo=False, input_names=["x"])
    for name, gain in (("right", 1), ("wrong", 1.1)):
        file = onnx.load("float.onnx")
        for place, each in enumerate(file.graph.initializer):
            array = onnx.numpy_helper.to_array(each) * (gain if place == 4 else 1)
            cast = onnx.helper.make_node("Cast", [f"{each.name}.16"], [each.name], to=1)
            each.CopyFrom(onnx.numpy_helper.from_array(array.astype("bfloat16"), cast.input[0]))
            file.graph.node.insert(0, cast)
        onnx.save(file, f"{name}.onnx")
    assert check("right.onnx", "--against=float.onnx", backends="") == 0
    assert "bfloat16: honest loss" in check.out
    assert check("wrong.onnx", "--against=float.onnx", backends="") == 1
    assert "A BUG in /layers.2/Gemm" in check.out


@pytest.mark.parametrize("precision", ["int8", "int4"])
def test_external_data_is_lowered_and_read(check, tmp_path, precision):
    model, x = example_of("classifier")
    torch.onnx.export(model, (x,), "float.onnx", dynamo=False, input_names=["x"])
    external = {"save_as_external_data": True, "size_threshold": 256}
    onnx.save(onnx.load("float.onnx"), "source.onnx", location="source.data", **external)
    params = {
        "precision": precision,
        f"{precision}_scheme": onnxruntime_lossy.SCHEMES[precision][1],
    }
    job = Job(
        [Case(params, {}, [{"x": x.numpy()}])], None, {}, folder=tempfile.mkdtemp(dir=tmp_path)
    )
    lowered = onnx.load(onnxruntime_lossy.LOWER.run("source.onnx", job))
    onnx.save(lowered, "lowered.onnx", location="lowered.data", **external)
    check("lowered.onnx", "--against=float.onnx", "--budget=0", backends="")
    assert diagnosis().answer in ("honest loss", "too lossy") and diagnosis().weights == 4


@pytest.mark.parametrize(("precision", "least"), [("int8", 1e-4), ("float16", 1e-9)])
def test_channels_that_a_batch_norm_has_nearly_silenced_are_no_bug(check, precision, least):
    from onnxruntime import quantization
    from onnxruntime.transformers import float16, onnx_model

    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Conv2d(512, 64, 1), torch.nn.BatchNorm2d(64)).eval()
    model[0].weight.data.normal_(0, 0.05)
    model[1].weight.data[:12] = torch.tensor(np.geomspace(least, 1e-2, 12))
    x = torch.randn(1, 512, 4, 4)
    torch.export.save(torch.export.export(model, (x,)), "source.pt2")
    torch.onnx.export(model, (x,), "float.onnx", dynamo=False, input_names=["input"])
    if precision == "float16":
        half = onnx_model.OnnxModel(
            float16.convert_float_to_float16("float.onnx", keep_io_types=True)
        )
        half.save_model_to_file("lowered.onnx")
    else:
        quantization.quantize_dynamic(
            "float.onnx", "lowered.onnx", weight_type=quantization.QuantType.QUInt8
        )
    assert check("lowered.onnx", "--against=source.pt2", backends="") == 0
