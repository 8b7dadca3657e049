"""The interpreter against Core ML's own `predict` on macOS, and against torch everywhere."""

import sys

import numpy as np
import pytest

from oracle import mil

X = np.random.default_rng(0).standard_normal((2, 3, 6, 8)).astype("float32")


@pytest.fixture(scope="module")
def converted(ct, tmp_path_factory):
    """The Core ML model, what torch gives for `X`, and what the interpreter does."""
    torch = pytest.importorskip("torch")
    functional = torch.nn.functional

    class Model(torch.nn.Module):
        def forward(self, x):
            weight = torch.tensor(X[:, :, :3, :3].copy())
            return (
                functional.conv2d(x, weight, stride=2, padding=1),
                functional.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
                functional.max_pool2d(x, 2),
                functional.interpolate(x, scale_factor=2, mode="bilinear"),
                functional.grid_sample(x, x[..., :2].tanh(), align_corners=False),
                functional.pad(x, (1, 2, 0, 1), "reflect"),
                functional.layer_norm(x, (8,)),
                functional.gelu(x),
                (x @ x.transpose(2, 3)).softmax(-1),
                x[:, 1:, ::2].cumsum(-1).mean(1),
            )

    traced = torch.jit.trace(Model().eval(), torch.tensor(X))
    model = ct.convert(
        traced,
        inputs=[ct.TensorType("x", X.shape)],
        compute_precision=ct.precision.FLOAT32,
        compute_units=ct.ComputeUnit.CPU_ONLY,
        minimum_deployment_target=ct.target.iOS17,
        package_dir=str(tmp_path_factory.mktemp("coreml") / "model.mlpackage"),
    )
    in_torch = [each.numpy() for each in traced(torch.tensor(X))]
    return model, in_torch, mil.interpret(mil.load(model.package_path), {"x": X})


def assert_close(interpreted, others):
    for place, (ours, theirs) in enumerate(zip(interpreted, others, strict=True)):
        assert ours.shape == theirs.shape
        np.testing.assert_allclose(ours, theirs, 1e-4, 1e-4, err_msg=f"output {place}")


def test_the_interpreter_agrees_with_torch(converted):
    _, in_torch, interpreted = converted
    assert_close(interpreted, in_torch)


@pytest.mark.skipif(sys.platform != "darwin", reason="only macOS has Core ML's runtime")
def test_the_interpreter_agrees_with_predict(converted):
    model, _, interpreted = converted
    results = model.predict({"x": X})
    assert_close(interpreted, [results[each.name] for each in model.get_spec().description.output])
