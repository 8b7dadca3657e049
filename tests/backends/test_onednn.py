"""TensorFlow uses oneDNN on some CPUs. A verdict must mean the same with it and without."""

import json
import platform

import pytest

from oracle.frameworks.kernel_libraries import kernel_libraries


@pytest.mark.slow
@pytest.mark.parametrize("onednn", ["0", "1"])
def test_a_slice_passes_with_either_kernel_library(pytester, monkeypatch, onednn):
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", onednn)
    routes = ("--backends=tf,coreml,litert", "--oracle-routes=tf,tf.coreml,tf.tflite")
    result = pytester.runpytest_subprocess(*routes, "--oracle-ops=conv2d", "-k", "static")
    assert result.ret == 0
    matrix = json.loads((pytester.path / "reports/latest/matrix.json").read_text())
    assert all(cell["passed"] and not cell["fixed"] for cell in matrix["cells"])
    if platform.machine() == "x86_64":
        assert matrix["host"]["libraries"]["tensorflow"] == [("eigen", "onednn")[int(onednn)]]


def test_tensorflow_still_says_which_library_it_uses():
    assert kernel_libraries(["tensorflow"])["tensorflow"] in (["onednn"], ["eigen"])
