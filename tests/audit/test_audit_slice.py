"""What `oracle fix` verifies is right on each plain runtime."""

from pathlib import Path

import pytest

from benchmarks.audit.records import RIGHT, Axis, Pair

MODELS = str(Path(__file__).with_name("audited_models.py"))
SEQUENCE = (Axis(0), Axis(1))
IMAGE = (Axis(0), Axis(2), Axis(3))
PAIRS = [
    Pair(MODELS, "text", "torch.onnx.ort", SEQUENCE),
    Pair(MODELS, "image", "torch.onnx.ort", IMAGE),
    Pair(MODELS, "text", "torch.tvm", SEQUENCE),
    Pair(MODELS, "image", "torch.openvino", IMAGE),
    Pair(MODELS, "text", "torch.executorch", (Axis(0, (1, 4)), Axis(1, (1, 40)))),
    Pair(MODELS, "keras_text", "tf.tflite", SEQUENCE),
]


@pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: f"{pair.name}-{pair.route}")
def test_a_verified_file_is_right(driver, pair):
    result = driver.run(pair)
    assert result.audit, result.problem
    assert result.audit.tried > 20, result.audit
    if result.audit.hinted_verdict == RIGHT:
        pytest.xfail("on this CPU, OpenVINO's file is right only with a hint to compute in float32")
    assert result.audit.verdict == RIGHT, result.audit
