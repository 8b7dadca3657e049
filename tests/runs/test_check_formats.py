"""Keras, SavedModel, `tf.function` and TorchScript as sources, and converted files against them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from check_models import blocks
from checking import MODELS, TENSORFLOW, blamed, findings
from reported_models import add_through_a_row

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    import coremltools as ct
    import keras
    import tensorflow as tf
    from tensorflow_models import same_conv, two_heads, upsample_conv

    folder = tmp_path_factory.mktemp("models")
    keras.utils.set_random_seed(0)
    upsample_conv().save(folder / "upsample.keras")
    same_conv().save(folder / "same.h5")
    two_heads().save(folder / "retrained.keras")
    (heads := two_heads()).save(folder / "heads.keras")
    heads.export(folder / "heads.saved", verbose=False)
    converter = tf.lite.TFLiteConverter.from_saved_model(str(folder / "heads.saved"))
    (folder / "heads.tflite").write_bytes(converter.convert())
    doubles = tf.function(lambda x: x * 2).get_concrete_function(tf.TensorSpec((1, 6, 6, 3)))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([doubles])
    (folder / "unsigned.tflite").write_bytes(converter.convert())

    torch.manual_seed(0)
    module, inputs = blocks()
    torch.onnx.export(module, (), folder / "blocks.onnx", kwargs=inputs, dynamo=False)
    torch.jit.script(module).save(folder / "blocks.pt")
    np.savez(folder / "blocks.npz", **inputs)
    traced = torch.jit.trace(module.body, inputs["x"])
    torch.jit.script(module.body).save(folder / "scripted.pt")
    traced.save(folder / "body.pt")
    np.savez(folder / "body.npz", input=inputs["x"])
    ct.convert(traced, inputs=[ct.TensorType("x", (3, 4))]).save(str(folder / "body.mlpackage"))
    torch.jit.trace(*add_through_a_row()).save(folder / "row.pt")

    for name in ("heads.keras", "same.h5", "heads.tflite", "blocks.pt"):
        data, suffix = (folder / name).read_bytes(), Path(name).suffix
        (folder / f"cut{suffix}").write_bytes(data[: len(data) // 2])
        (folder / f"other{suffix}").write_bytes((folder / "blocks.npz").read_bytes())
    for name, inner in (("heads.saved", "saved_model.pb"), ("body.mlpackage", "model.mlmodel")):
        (file,) = shutil.copytree(folder / name, folder / f"cut{Path(name).suffix}").rglob(inner)
        file.write_bytes(file.read_bytes()[:200])
        (folder / f"other{Path(name).suffix}").mkdir()
    return folder


@pytest.fixture
def run(check, files):
    """Names with a dot in them are those of `files`."""

    def call(command, backends=""):
        words = [f"{files}/{w}" if "." in w and w[0] not in "-/" else w for w in command.split()]
        return check(*words, backends=backends)

    return call


def test_the_culprit_in_keras_upsampling_is_named(check, run):
    assert run("upsample.keras", "ort,tvm") == 1
    assert "dynamic shapes, float32: equivalent" in check.out
    assert all("upsample" in each.blocker.module for each in findings()[1:]) and blamed()


def test_keras_upsampling_is_mended_and_so_is_its_onnx_file(check, files):
    import runpy

    import keras

    def fix(model, route):
        return check(str(model), "--output=out", f"--routes={route}", backends="", command="fix")

    assert fix(files / "upsample.keras", "tf.onnx.tvm,tf.onnx.ort") == 0
    assert "fold_reshape_sizes" in check.out and "upsample/Repeat" in check.out
    model, x = keras.saving.load_model(files / "upsample.keras"), np.ones((3, 1, 8, 1), "float32")
    np.testing.assert_allclose(
        runpy.run_path("out/tf.onnx.tvm/fix.py")["fix"](model)(x), model(x), 1e-4, 1e-5
    )
    assert fix("out/tf.onnx.ort/model.onnx", "onnx.tvm") == 0 and "fold_reshape_shape" in check.out


def test_strided_same_padding_is_mended_for_dynamic_sizes(check):
    import keras

    layers = [keras.Input((None, None, 3), name="x"), keras.layers.Conv2D(2, 3, 2, "same")]
    keras.Sequential(layers).save("same.keras")
    assert check("same.keras", "--output=out", backends="tvm", command="fix") == 0
    assert "select_same_padding" in check.out and "x [5, 11, 11, 3]" in check.out


def test_the_culprit_in_a_same_convolution_is_named(check, run):
    assert run("same.h5 --routes=tf.onnx.ort,tf.tflite.tvm", "ort,tvm") == 1
    assert "dynamic shapes, float32: equivalent" in check.out
    assert blamed() == {"Conv2D"} and findings()[1].blocker.static_helps


@pytest.mark.parametrize(
    ("command", "backends"),
    [
        ("heads.saved", "ort,coreml"),
        ("same.h5 --routes=tf.tflite.tvm --dynamic=0=3..3", "tvm"),
        (f"{TENSORFLOW}:live_keras --dynamic=0", "litert"),
        (f"{TENSORFLOW}:live_function", "ort"),
        ("scripted.pt --inputs body.npz", "ort"),
        ("body.pt --inputs body.npz --dynamic=0", "coreml"),
        ("heads.tflite --against heads.keras", ""),
        ("heads.tflite --against heads.saved", ""),
        (f"blocks.onnx --against {MODELS}:blocks", ""),
        ("body.mlpackage --against body.pt --inputs body.npz --precision=float16", ""),
    ],
)
def test_a_right_model_passes(run, command, backends):
    assert run(command, backends) == 0


def test_the_op_at_fault_in_torchscript_is_named(run):
    np.savez("x.npz", x=np.ones((2, 3), "float32"))
    assert run("row.pt --inputs=x.npz", "coreml") == 1
    assert "aten.add_.Tensor" in blamed()


def test_a_stale_file_is_caught(check, run):
    assert run("heads.tflite --against retrained.keras") == 1
    assert "a fresh conversion, on tf.tflite, passes: the file is stale" in check.out


def test_a_file_without_a_signature_is_run(check, run):
    assert run(f"unsigned.tflite --against {TENSORFLOW}:doubles") == 0


def test_a_file_says_its_own_precision(check, run):
    assert run("body.mlpackage --against body.pt --inputs body.npz") == 0
    assert "float16: honest loss" in check.out


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("absent.keras", "no such file"),
        ("cut.keras", "is truncated"),
        *((name, "as a Keras model") for name in ("other.keras", "cut.h5", "other.h5")),
        ("cut.saved", "as a SavedModel"),
        ("other.saved", "without saved_model.pb"),
        ("heads.saved/saved_model.pb", "pass its folder"),
        *((name, "written by torch.jit.save") for name in ("cut.pt", "other.pt")),
        ("blocks.pt", "pass --inputs, with arrays named x, gain"),
        ("heads.tflite", "with --against"),
        ("heads.keras --against heads.keras", "the model is a converted file"),
        ("blocks.onnx --against heads.tflite", "takes a source model"),
        ("heads.tflite --against absent.keras", "no such file"),
        *(
            (f"{name}.tflite --against heads.keras", "as a TFLite model")
            for name in ("cut", "other")
        ),
        ("cut.mlpackage --against heads.keras", "as a Core ML package"),
        ("other.mlpackage --against heads.keras", "without Manifest.json"),
        ("heads.tflite --against same.h5", "the inputs do not match"),
        ("unsigned.tflite --against same.h5", "the outputs do not match"),
    ],
)
def test_bad_input_gets_one_line(check, run, command, words):
    assert run(command, "" if "--against" in command else "ort") == 4
    assert words in check.complaint
