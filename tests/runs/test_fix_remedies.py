"""What `oracle fix` mends is right on the plain runtime, with its default options."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import remedy_models
import torch

from oracle.report.fix_folder import read

pytestmark = pytest.mark.filterwarnings("ignore")
MODELS = remedy_models.__file__


def rewrites_in(folder):
    return {change.rewrite for each in read(folder).mended for change in each.changes}


def assert_right_in_a_default_session(file, model, inputs):
    session = onnxruntime.InferenceSession(file)
    feeds = {each.name: x.numpy() for each, x in zip(session.get_inputs(), inputs, strict=True)}
    np.testing.assert_allclose(session.run(None, feeds)[0], model(*inputs), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "dynamic", "rewrite"),
    [
        ("flipped_norm", [], "break_pattern"),
        ("angles", [], "atan2_by_quadrant"),
        ("left_padded_attention", [], "attention_by_matmul"),
        ("window_sums", ["--dynamic=2", "--dynamic=3"], "avg_pool_padded"),
        pytest.param("disjoint_clamps", [], "break_pattern", marks=pytest.mark.slow),
    ],
)
def test_a_module_is_mended_for_onnx_runtime(check, name, dynamic, rewrite):
    arguments = ("--routes=torch.onnx.ort", "--output=out", *dynamic)
    assert check(f"{MODELS}:{name}", *arguments, backends="", command="fix") == 0
    folder = Path("out/torch.onnx.ort")
    assert rewrite in rewrites_in(folder) and not read(folder).settings
    model, inputs = getattr(remedy_models, name)()
    inputs = inputs if isinstance(inputs, tuple) else (inputs,)
    assert_right_in_a_default_session(folder / "model.onnx", model, inputs)


def test_a_wrong_fusion_is_broken_in_an_onnx_file(check):
    model, x = remedy_models.fourth_power_norm()
    torch.onnx.export(model.eval(), (x,), "norm.onnx", dynamo=False)
    assert check("norm.onnx", "--output=out", backends="ort", command="fix") == 0
    assert rewrites_in(Path("out/onnx.ort")) == {"break_onnx_pattern"}
    assert_right_in_a_default_session("out/onnx.ort/model.onnx", model, (x,))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dynamic", "rewrite"),
    [([], "resize_by_axis"), (["--dynamic=2", "--dynamic=3"], "antialias_by_windows")],
)
def test_an_antialiased_resize_is_mended_for_tvm(check, dynamic, rewrite):
    arguments = ("--routes=torch.tvm", "--output=out", *dynamic)
    assert check(f"{MODELS}:antialiased", *arguments, backends="", command="fix") == 0
    assert rewrites_in(Path("out/torch.tvm")) == {rewrite}
