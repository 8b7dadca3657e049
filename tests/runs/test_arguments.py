"""A model is called with the tree of arguments that its example has."""

import dataclasses
import runpy
import subprocess
import sys

import keras
import numpy as np
import onnxruntime
import pytest
import torch

import oracle

pytestmark = pytest.mark.filterwarnings("ignore")


class Step(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = torch.nn.LSTMCell(3, 4)

    def forward(self, x, state, scale=1.0, bias=None, mode="plain"):
        hidden, _ = self.cell(x, state)
        return hidden * scale if mode == "scaled" and bias is None else hidden


class Appends(torch.nn.Module):
    def forward(self, x, cache):
        cache.append(x * 2)
        return torch.cat(cache)


def test_nested_tensors_are_inputs_and_other_arguments_are_constants(warm, tmp_path):
    model, x, state = Step().eval(), torch.randn(2, 3), (torch.randn(2, 4), torch.randn(2, 4))
    call = {"x": x, "state": state, "scale": 3.0, "bias": None, "mode": "scaled"}
    assert oracle.fix(model, call, backends="ort", dynamic=0, output=tmp_path)
    session = onnxruntime.InferenceSession(tmp_path / "torch.onnx.ort" / "model.onnx")
    feeds = {"x": x.numpy(), "state_0": state[0].numpy(), "state_1": state[1].numpy()}
    np.testing.assert_allclose(session.run(None, feeds)[0], model(**call).detach(), atol=1e-5)
    shipped = runpy.run_path(str(tmp_path / "torch.onnx.ort" / "run.py"))["load"]()
    assert shipped(x, state, 3.0, mode="scaled").shape == (2, 4)
    # Left out, it would be 1.0 for the model, and 3.0 for the file.
    with pytest.raises(TypeError, match="scale is missing"):
        shipped(x, state, mode="scaled")


def test_a_list_that_the_model_appends_to_is_state(warm):
    with pytest.raises(AssertionError, match="writes to its input cache"):
        oracle.assert_equivalent(Appends(), (torch.ones(2), [torch.ones(2)]), backends="ort")


@dataclasses.dataclass(frozen=True)
class Batch:
    images: list
    gain: float


class Heads(torch.nn.Module):
    def forward(self, batch, unused, *, shift):
        one, other = batch.images
        return {"scores": one * batch.gain - shift, "boxes": [other.sum(0), None, one + 1]}


USER = """
import gc, sys, types
import numpy as np, pytest

sys.modules["oracle"] = None
import run

one, other, shift = np.random.default_rng(0).random((2, 3)), np.ones((4, 3)), np.arange(3.0)
model = run.load()
got = model(types.SimpleNamespace(images=[one, other], gain=2.0), np.ones(1), shift=shift)
assert got["boxes"][1] is None
np.testing.assert_allclose(got["scores"], one * 2 - shift, atol=1e-6)
np.testing.assert_allclose(got["boxes"][0], [4, 4, 4])
np.testing.assert_allclose(got["boxes"][2], one + 1, atol=1e-6)
with pytest.raises(ValueError, match="holds batch.gain as the constant 2.0"):
    model({"images": [one, other], "gain": 3.0}, np.ones(1), shift=shift)
with pytest.raises(ValueError, match="takes 2 items in batch.images"):
    model({"images": [one] * 3, "gain": 2.0}, np.ones(1), shift=shift)
del model
gc.collect()
np.testing.assert_allclose(got["scores"], one * 2 - shift, atol=1e-6)
"""


@pytest.mark.parametrize("backend", ["ort", "tvm", "openvino", "executorch", "coreai", "iree"])
def test_run_py_takes_the_models_own_arguments(warm, tmp_path, backend):
    args = Batch([torch.randn(2, 3), torch.randn(4, 3)], 2.0), torch.randn(1)
    kwargs = {"shift": torch.randn(3)}
    result = oracle.fix(Heads(), args, kwargs=kwargs, backends=backend, output=tmp_path)
    assert result, str(result)
    (record,) = result.routes
    paths = ["batch['images'][0]", "batch['images'][1]", "unused", "shift"]
    assert [each.model for each in record.inputs] == paths
    subprocess.run([sys.executable, "-c", USER], cwd=tmp_path / record.route, check=True)


@pytest.mark.parametrize(
    "route", ["torch.onnx.ort", "torch.onnx-legacy.ort", "torch.export.coreml"]
)
def test_the_file_has_the_users_names(warm, tmp_path, route):
    class Named(torch.nn.Module):
        def forward(self, pixels, gain=1.0):
            return {"scores": pixels.sin() * gain, "boxes": pixels.cos()}

    (record,) = oracle.fix(Named(), (torch.rand(2, 3), 2.0), routes=route, output=tmp_path).routes
    assert [each.file for each in (*record.inputs, *record.outputs)] == [
        "pixels",
        "scores",
        "boxes",
    ]


@pytest.mark.parametrize("backend", ["litert", "ort"])
def test_a_keras_model_keeps_its_names_and_its_call(warm, tmp_path, backend):
    inputs = {name: keras.Input((3,), name=name) for name in ("user", "item")}
    joined = inputs["user"] - 2 * inputs["item"]
    model = keras.Model(inputs, {"score": keras.layers.Dense(1)(joined), "gap": joined})
    example = {
        name: np.random.default_rng(n).random((2, 3), "float32") for n, name in enumerate(inputs)
    }
    (record,) = oracle.fix(model, example, backends=backend, output=tmp_path).routes
    assert [each.file for each in record.outputs] == ["gap", "score"]
    got = runpy.run_path(str(tmp_path / record.route / "run.py"))["load"]()(example)
    for name, expected in model(example).items():
        np.testing.assert_allclose(got[name], expected, atol=1e-6)


def test_a_written_input_and_a_computed_number_become_outputs(warm, tmp_path):
    class Writes(torch.nn.Module):
        def forward(self, cache, x):
            cache[:1] += x.sum(0)
            return x * 2, x.shape[0] + 1

    example = torch.zeros(3, 2), torch.rand(4, 2)
    assert oracle.fix(Writes(), example, backends="ort", dynamic="x:0", output=tmp_path)
    cache = np.ones((3, 2), "float32")
    shipped = runpy.run_path(str(tmp_path / "torch.onnx.ort" / "run.py"))["load"]()
    _, count = shipped(cache, np.ones((5, 2), "float32"))
    assert count == 6 and cache[:, 0].tolist() == [6, 1, 1]


def test_bfloat16_is_upcast_and_the_module_keeps_it(warm, tmp_path):
    model = torch.nn.Linear(3, 2).bfloat16()
    result = oracle.fix(model, torch.rand(2, 3).bfloat16(), backends="ort", output=tmp_path)
    assert result and "bfloat16 was upcast to float32" in str(result)
    assert model.weight.dtype is torch.bfloat16


def test_a_list_is_one_argument_where_the_model_takes_a_list(warm):
    class Images(torch.nn.Module):
        def forward(self, images: list[torch.Tensor], targets=None):
            return [{"mean": each.mean()} for each in images]

    oracle.assert_equivalent(Images(), [torch.rand(3, 4), torch.rand(3, 5)], backends="ort")


def test_a_keras_model_takes_a_dict_inside_its_list(warm):
    class Sum(keras.Model):
        def call(self, inputs):
            return inputs[0] - 2 * inputs[1]["other"]

    x = np.ones((2, 3), "float32")
    oracle.assert_equivalent(Sum(), (x, {"other": 3 * x}), backends="litert")


def test_a_model_that_asks_whether_two_arguments_are_one_tensor_is_refused(warm):
    class Attends(torch.nn.Module):
        def forward(self, query, key):
            return (query @ key.T).tril() if query is key else query @ key.T

    x = torch.randn(3, 4)
    with pytest.raises(ValueError, match="query and key are one tensor"):
        oracle.assert_equivalent(Attends(), (x, x), backends="ort")


def test_the_order_of_a_dict_is_held_to_where_it_matters(warm, tmp_path):
    class Joins(torch.nn.Module):
        def forward(self, features):
            return torch.cat([*features.values()])

    features = {"a": torch.randn(2), "b": torch.randn(2)}
    assert oracle.fix(Joins(), (features,), backends="ort", output=tmp_path)
    shipped = runpy.run_path(str(tmp_path / "torch.onnx.ort/run.py"))["load"]()
    assert shipped(features).tolist() == Joins()(features).tolist()
    with pytest.raises(ValueError, match="in the order"):
        shipped(dict(reversed(features.items())))


def test_a_fallback_for_unknown_ids_is_a_branch(warm):
    class Falls(torch.nn.Embedding):
        def forward(self, ids):
            try:
                return super().forward(ids)
            except IndexError:
                return super().forward(ids * 0)

    with pytest.raises(AssertionError, match="an id beyond the table"):
        oracle.assert_equivalent(Falls(9, 4), torch.tensor([1, 5]), backends="ort", budget=0)


def test_a_length_that_an_export_fixes_is_still_varied_in_a_file(warm, tmp_path):
    class Pools(torch.nn.LSTM):
        def forward(self, x):
            return super().forward(x)[0].sum(0) / len(x)

    model, x, file = Pools(4, 6).eval(), torch.randn(3, 2, 4), tmp_path / "model.onnx"
    torch.onnx.export(model, (x,), file, dynamo=False, input_names=["x"], dynamic_axes={"x": [0]})
    with pytest.raises(AssertionError, match="NOT EQUIVALENT"):
        oracle.assert_equivalent(file, x, against=model, budget=0)


def test_a_choice_between_two_numbers_is_mended(warm, tmp_path):
    class Halves(torch.nn.Module):
        def forward(self, x):
            return x * (0.5 if x.sum() > 0 else -1)

    assert oracle.fix(Halves(), torch.ones(3), backends="ort", output=tmp_path)
    shipped = runpy.run_path(str(tmp_path / "torch.onnx.ort/run.py"))["load"]()
    assert [shipped(torch.full([3], each))[0] for each in (2.0, -2.0)] == [1, 2]
