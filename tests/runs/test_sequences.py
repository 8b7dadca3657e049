"""State is checked step by step, and `oracle fix` ships it."""

import json
import runpy
from pathlib import Path

import numpy as np
import onnx
import pytest
import stateful_models
import torch

import oracle
from oracle.frameworks import torch_export

pytestmark = pytest.mark.filterwarnings("ignore")
MODELS = stateful_models.__file__


@pytest.fixture
def fix(check):
    def call(name, *arguments, backends="ort"):
        return check(f"{MODELS}:{name}", "-o=ship", *arguments, backends=backends, command="fix")

    return call


def state_in(route):
    return json.loads(Path(f"ship/{route}/report.json").read_text())["state"]


def assert_follows(name, route, length=None):
    torch.manual_seed(0)
    model, example = getattr(stateful_models, name)()
    shipped = runpy.run_path(f"ship/{route}/run.py")["load"]()
    for _ in range(15):
        x = torch.randn(*example.shape[:-1], length or example.shape[-1])
        np.testing.assert_allclose(shipped(x.numpy()), model(x).detach(), atol=1e-5)


@pytest.mark.parametrize("name", ["stream_from_one", "ring", "delay"])
def test_buffers_become_further_inputs_and_outputs(fix, name):
    assert fix(name) == 0
    assert_follows(name, "torch.onnx.ort")
    graph, state = onnx.load("ship/torch.onnx.ort/model.onnx").graph, state_in("torch.onnx.ort")
    assert [each.name for each in graph.input] == ["x", *(each["input"] for each in state)]
    assert [each.name for each in graph.output[1:]] == [each["file"] for each in state]
    assert len(state) == 2


def test_a_runtime_with_state_keeps_it_beside_one_that_has_none(fix, check):
    assert fix("stream", "--dynamic=2", backends="ort,openvino,executorch") == 0
    for route in ("torch.onnx.ort", "torch.openvino", "torch.executorch"):
        assert_follows("stream", route, length=4)
    assert state_in("torch.openvino") == [{"model": x, "file": None} for x in ("last", "mean")]
    assert "load the program again" in check.out


def test_state_that_does_not_start_at_zero_is_passed(fix):
    assert fix("stream_from_one", backends="openvino") == 0
    assert_follows("stream_from_one", "torch.openvino")
    assert [each["file"] is None for each in state_in("torch.openvino")] == [True, False]


@pytest.mark.parametrize(
    ("arguments", "states"),
    [
        (["--precision=float16"], 2),
        (["--precision=float16", "--set=coreml.target=iOS17"], 0),
        ([], 0),
    ],
)
def test_core_ml_keeps_state_in_float16_unless_the_target_is_too_old(fix, check, arguments, states):
    import coremltools as ct

    assert fix("stream", "--steps=4", *arguments, backends="coreml") == 0
    description = ct.utils.load_spec("ship/torch.export.coreml/model.mlpackage").description
    assert (len(description.state), len(description.input)) == (states, 3 - states)
    assert ("raised to iOS18" in check.out) == bool(states)


def test_a_traced_core_ml_model_keeps_state_and_its_script_converts_it_again(fix):
    route = "--routes=torch.coreml"
    assert fix("stream", "--steps=4", "--precision=float16", "--dynamic=2", route, backends="") == 0
    assert [each["file"] for each in state_in("torch.coreml")] == [None, None]
    runpy.run_path("ship/torch.coreml/convert.py")
    assert Path("model.mlpackage").exists()


def test_a_stateful_keras_layer_is_checked_and_ships(warm, tmp_path):
    model, x = stateful_models.gru()
    with pytest.raises(AssertionError, match="keeps state in"):
        oracle.assert_equivalent(model, x, backends="ort", steps=3)
    result = oracle.fix(model, x, backends="ort,litert", output=tmp_path, steps=5)
    assert result, str(result)
    assert not model.layers[0].states[0].numpy().any()
    assert [each.state[0].input is None for each in result.routes] == [False, True]
    files = [runpy.run_path(str(each / "run.py"))["load"]() for each in result.folders.values()]
    for step in range(4):
        right = model(x + step)
        for each in files:
            np.testing.assert_allclose(each(x + step), right, atol=1e-5)


def test_a_mask_grows_with_a_cache_that_is_carried(check):
    model, carry = f"{MODELS}:grows", ["--carry=present=past", "--steps=5"]
    assert check(model, *carry, "--dynamic=past:1,mask:1", backends="ort") == 0
    assert "a sequence of 5 calls" in check.out
    assert check(model, *carry, backends="ort") == 4 and "--dynamic" in check.complaint
    assert check(model, "--carry=presnt=past", backends="ort") == 4 and "present" in check.complaint
    assert check(model, "--carry=y=past", backends="ort") == 4 and "[1, 3]" in check.complaint


def test_a_fault_that_only_a_sequence_reaches_names_its_step(check):
    torch.manual_seed(0)
    model, example = stateful_models.cell()
    torch.onnx.export(model, example, "right.onnx", dynamo=False)
    # From 21 up it counts in twos.
    model.forward = lambda x, h, count: (model.cell(x, h), count + 1 + (count.abs() / 20.5).long())
    torch.onnx.export(model, example, "wrong.onnx", dynamo=False)
    arguments = "--against", f"{MODELS}:cell", "--carry=0=h,1=count", "--budget=0"
    assert check("right.onnx", *arguments, backends="") == 0
    assert check("wrong.onnx", *arguments, backends="") == 1
    assert "on step 22 of a sequence" in check.out


def test_the_static_cache_of_transformers_ships(fix):
    pytest.importorskip("transformers")
    assert fix("static_cache") == 0 and len(state_in("torch.onnx.ort")) >= 2


def test_a_cache_of_transformers_may_be_an_argument(fix):
    pytest.importorskip("transformers")
    assert fix("dynamic_cache") == 0
    torch.manual_seed(0)
    model, inputs = stateful_models.dynamic_cache()
    got = runpy.run_path("ship/torch.onnx.ort/run.py")["load"]()(**inputs)
    np.testing.assert_allclose(got["logits"], model(**inputs).logits.detach(), atol=1e-5)


@pytest.mark.parametrize("option", ["--carry=h", "--carry=0=h,1=h", "--steps=1", "--steps=9999"])
def test_a_bad_option_is_refused_before_any_work(check, option):
    assert check("absent:model", option, backends="ort") == 4
    assert option.partition("=")[0] in check.complaint


@pytest.mark.parametrize("name", ["written_in_a_branch", "growing_buffer"])
def test_state_that_cannot_ship_gets_a_verdict(fix, name):
    assert fix(name, "--budget=5") == 1


def test_core_ml_takes_a_mask_as_long_as_the_past_and_the_new_tokens(check):
    class Joins(torch.nn.Module):
        def forward(self, past, new, mask):
            torch._check(mask.shape[0] == past.shape[0] + new.shape[0])
            return torch.cat([past, new]) * mask

    example = torch.randn(5), torch.randn(3), torch.randn(8)
    sizes = [{0: torch.export.Dim.DYNAMIC}] * 3
    program = torch.export.export(Joins(), example, dynamic_shapes=sizes)
    torch_export.save(program, "joins.pt2", ["past", "new", "mask"])
    assert check("joins.pt2", "--routes=torch.export.coreml", backends="") == 0
