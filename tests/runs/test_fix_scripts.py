"""What `oracle fix` writes works in any folder, where the weights were external data too."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from checking import MODELS

from oracle.stages.onnx_files import EXTERNAL_ABOVE

pytestmark = pytest.mark.filterwarnings("ignore")
X = np.linspace(-1, 1, 6, dtype="float32").reshape(2, 3)


def on_onnxruntime(file, x):
    session = onnxruntime.InferenceSession(file)
    return session.run(None, {session.get_inputs()[0].name: x})[0]


@pytest.fixture
def linear(check):
    """The right output of given/net.onnx, whose weights are in a file beside it."""
    torch.manual_seed(0)
    module, file = torch.nn.Linear(3, 2), Path("given/net.onnx")
    file.parent.mkdir()
    torch.onnx.export(module, (torch.tensor(X),), file, dynamo=False)
    onnx.save(onnx.load(file), file, save_as_external_data=True, size_threshold=0, location="data")
    return module(torch.tensor(X)).detach().numpy()


@pytest.mark.parametrize(("backend", "file"), [("ort", "model.onnx"), ("tvm", "model.so")])
def test_an_onnx_file_with_external_data(check, linear, monkeypatch, tmp_path, backend, file):
    assert check("given/net.onnx", "--output=out", backends=backend, command="fix") == 0
    shutil.rmtree("given")
    folder = tmp_path / f"out/onnx.{backend}"
    source = folder / "model.onnx"
    np.testing.assert_allclose(on_onnxruntime(source, X), linear, atol=1e-6)
    written = source.stat().st_mtime_ns
    for place in (tmp_path, folder):
        monkeypatch.chdir(place)
        run = runpy.run_path(str(folder / "convert.py"))["run"]
        np.testing.assert_allclose(run([X])[0], linear, atol=1e-6)
        assert Path(file).is_file() and source.stat().st_mtime_ns == written


def test_a_module_is_converted_by_the_legacy_exporter(check):
    model = f"{MODELS.with_name('fix_models.py')}:positive_tanh"
    arguments = ["--output=out", "--routes=torch.onnx-legacy.ort"]
    assert check(model, *arguments, backends="", command="fix") == 0
    runpy.run_path("out/torch.onnx-legacy.ort/convert.py")
    program = torch.export.load("out/torch.onnx-legacy.ort/model.pt2")
    (x,), _ = program.example_inputs
    right = program.module()(x).detach()
    np.testing.assert_allclose(on_onnxruntime("model.onnx", x.numpy()), right, rtol=1e-5)


def test_a_large_module_is_converted_with_external_data(check):
    Path("net.py").write_text(
        "import torch\n"
        "def make():\n"
        "    torch.manual_seed(0)\n"
        f"    table = torch.nn.Embedding({EXTERNAL_ABOVE // 4096 + 1}, 1024)\n"
        "    return table.eval(), torch.tensor([5, 9])\n"
    )
    assert check("net.py:make", "--output=out", backends="ort", command="fix") == 0
    runpy.run_path("out/torch.onnx.ort/convert.py")
    ids = np.array([7, 30000])
    right = torch.export.load("out/torch.onnx.ort/model.pt2").module()(torch.tensor(ids))
    for folder in (Path(), Path("out/torch.onnx.ort")):
        assert (folder / "model.onnx.data").stat().st_size > EXTERNAL_ABOVE
        np.testing.assert_array_equal(on_onnxruntime(folder / "model.onnx", ids), right.detach())


def test_a_large_onnx_file_is_mended_and_written_with_its_data(check):
    rows = EXTERNAL_ABOVE // 4096 + 1
    table = np.repeat(np.arange(rows, dtype="float32"), 1024).reshape(rows, 1024)
    model = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["" : 18]>'
        "g (int64[2] ids) => (float[2, 1024] y) { y = Gather(table, ids) }"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
    onnx.save(model, "table.onnx", save_as_external_data=True, location="weights.bin")
    assert check("table.onnx", "--output=out", backends="ort", command="fix") == 0
    Path("weights.bin").unlink()
    script = [sys.executable, "out/onnx.ort/fix.py", "out/onnx.ort/model.onnx", "again.onnx"]
    subprocess.run(script, check=True)
    for file in ("out/onnx.ort/model.onnx", "again.onnx"):
        assert Path(file).stat().st_size < 1000
        np.testing.assert_array_equal(on_onnxruntime(file, np.array([7, 30000])), table[[7, 30000]])
