"""A model may return one tensor twice, or an input as it is."""

import numpy as np
import pytest
from calling import case_of, numbers

from oracle.backends import routes
from oracle.route import Job

X, Y = numbers(2, 3), numbers(4)


def repeats(framework, p, x, y):
    doubled = x + x
    return y, doubled, x, -x, doubled, x


@pytest.mark.parametrize(
    "route",
    [
        "torch.onnx.ort",
        "tf.onnx.tvm",
        "torch.coreml",
        "tf.tflite",
        "torch.openvino",
        "tf.openvino",
        "torch.executorch",
        "torch.coreai",
        "tf.onnx.iree",
    ],
)
def test_each_output_is_read_from_the_file_that_is_written(tmp_path, route):
    (output := tmp_path / "output").mkdir()
    job = Job([case_of({"x": X, "y": Y})], repeats, {}, folder=str(tmp_path), output=str(output))
    product = None
    for stage in routes()[route][1].stages:
        product = stage.run(product, job)
    for got, want in zip(product([X, Y]), repeats(None, None, X, Y), strict=True):
        np.testing.assert_array_equal(got, want, strict=True)
    assert any(output.iterdir())
