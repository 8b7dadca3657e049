"""A model is called with the tree of arguments that its example has."""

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


def test_a_list_that_the_model_appends_to_is_state(warm):
    with pytest.raises(AssertionError, match="writes to its input cache"):
        oracle.assert_equivalent(Appends(), (torch.ones(2), [torch.ones(2)]), backends="ort")


def test_any_other_object_is_refused_by_its_path(warm):
    with pytest.raises(ValueError, match="the input 'state_1' is a range"):
        oracle.assert_equivalent(
            Step(), (torch.ones(2, 3), (torch.ones(2), range(2))), backends="ort"
        )


def test_a_keras_model_takes_a_dict_inside_its_list(warm):
    class Sum(keras.Model):
        def call(self, inputs):
            return inputs[0] - 2 * inputs[1]["other"]

    x = np.ones((2, 3), "float32")
    oracle.assert_equivalent(Sum(), (x, {"other": 3 * x}), backends="litert")
