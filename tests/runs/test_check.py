"""`oracle check`, on real backends and on one with planted faults."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from check_models import Rolls, blocks

from oracle import assert_equivalent
from oracle.cli import main
from oracle.execute.pool import Pool
from oracle.findings.verify import why_unconfirmed
from oracle.judge import model_bound as bound
from oracle.judge.compare import compare
from oracle.report.store import read
from oracle.runs import check as run

MODELS = Path(__file__).with_name("check_models.py")
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")


@pytest.fixture(scope="module")
def warm(planted, tmp_path_factory):
    """One worker for all tests, since importing the frameworks takes longer than a check."""
    faults = tmp_path_factory.mktemp("planted") / "faults"
    faults.touch()
    pool = Pool({})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PLANTED_OPS", str(faults))
        patch.setattr(run, "Pool", lambda commands: pool)
        patch.setattr(pool, "close", lambda: None)
        yield faults
    pool.close()


@pytest.fixture
def check(warm, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(model, *arguments, backends="planted", faults=""):
        warm.write_text(faults)
        model = model if "." in model or ":" in model else f"{MODELS}:{model}"
        capsys.readouterr()
        status = main(["check", model, "--backends", backends, *arguments])
        call.out, call.err = capsys.readouterr()
        return status

    return call


def findings():
    return read(Path("reports/check")).matrix.cells[-1].findings


def blockers():
    return {tuple(f.blocker.ops): f.blocker.confirmed for f in findings() if f.blocker}


def test_a_spatial_transformer_on_tvm_blames_grid_sample_and_not_cat(check):
    assert check("transformer", backends="ort,tvm") == 1
    whole, found = findings()
    assert "Concat" in whole.message and blockers() == {("aten.grid_sampler.default",): True}
    assert "check_models.py" in found.blocker.line and "grid_sample" in found.blocker.line
    assert found.known and [(w.rewrite, w.passed) for w in found.workarounds] == [("gathers", 1)]
    assert "torch.onnx.ort, ONNX Runtime" in check.out and ": equivalent" in check.out
    assert why_unconfirmed(Path("reports/check", found.repro), found) == ""


def test_a_right_model_passes_and_is_not_taken_apart(check):
    assert check("blocks", "--dynamic", "x:0", faults="alone:gelu") == 0
    assert read(Path("reports/check")).matrix.cells[0].probes == 0


def test_every_blocker_is_listed_and_one_that_fails_only_alone_is_unconfirmed(check):
    assert check("blocks", "--dynamic", "x:0", faults="gelu cos alone:tanh") == 1
    assert blockers() == {
        ("aten.gelu.default",): True,
        # Its only input is a weight.
        ("aten.cos.default",): True,
        ("aten.tanh.default",): False,
    }
    gelu = findings()[1]
    assert (gelu.count, gelu.blocker.module, gelu.blocker.static_helps) == (2, "body.2", False)
    assert "the rest of the model is equivalent" in check.out


def test_nodes_that_fail_only_together_are_found_by_bisection(check):
    assert check("blocks", faults="after:relu:gelu") == 1
    assert blockers() == {("aten.relu.default", "aten.gelu.default"): True}
    assert "the rest of the model is equivalent" in check.out


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my models é")
    batch = ({0: torch.export.Dim.DYNAMIC},)
    program = torch.export.export(Rolls(), (torch.randn(3, 2),), dynamic_shapes=batch)
    torch.export.save(program, folder / "rolls.pt2")
    torch.onnx.export(program, input_names=["x"], verbose=False).save(folder / "rolls.onnx")
    model, inputs = blocks()
    torch.onnx.export(model, (), folder / "outside.onnx", kwargs=inputs, dynamo=False)
    graph = onnx.load(folder / "outside.onnx")
    onnx.save(
        graph,
        folder / "outside.onnx",
        save_as_external_data=True,
        size_threshold=0,
        location="weights.data",
    )
    (folder / "weights.data").unlink()
    for suffix, other in ((".pt2", ".onnx"), (".onnx", ".pt2")):
        data = (folder / f"rolls{suffix}").read_bytes()
        (folder / f"cut{suffix}").write_bytes(data[: len(data) // 2])
        (folder / f"renamed{other}").write_bytes(data)
        (folder / f"empty{suffix}").touch()
    torch.save({"w": torch.ones(1)}, folder / "state.pt2")
    (folder / "model.h5").touch()
    return folder


def test_an_onnx_file_with_a_dynamic_batch(check, files):
    assert check(str(files / "rolls.onnx"), backends="ort,coreml,tvm") == 1
    assert "onnx.ort, ONNX Runtime" in check.out and "coreml has no route" in check.out
    found = findings()[1]
    assert found.blocker.confirmed and "torch.roll" in found.blocker.line
    assert why_unconfirmed(Path("reports/check", found.repro), found) == ""


def test_a_pt2_file_with_real_inputs(check, files):
    np.savez("real.npz", x=np.ones((1, 2), "float32"))
    assert check(str(files / "rolls.pt2"), "--inputs=real.npz", faults="exp") == 1
    assert findings()[0].case.inputs[0].shape == [1, 2]
    assert blockers() == {("aten.exp.default",): True}


@pytest.mark.parametrize(
    ("model", "arguments", "words"),
    [
        ("absent.pt2", [], "no such file"),
        ("model.h5", [], "a model is a .pt2 or .onnx file"),
        *((f"{name}.pt2", [], "is truncated, or was not") for name in ("cut", "empty", "renamed")),
        ("state.pt2", [], "as a torch.export program"),
        *((f"{name}.onnx", [], "an ONNX model") for name in ("cut", "empty", "renamed")),
        ("outside.onnx", [], "weights.data"),
        ("rolls.onnx", ["--backends=coreml"], "coreml has no route for an ONNX model"),
        ("rolls.pt2", ["--dynamic=x:1"], "a fixed axis 1"),
        ("rolls.pt2", ["--dynamic=batch"], "AXIS or INPUT:AXIS"),
        ("rolls.pt2", ["--inputs=absent.npz"], "No such file"),
        ("rolls.pt2", [f"--inputs={MODELS}"], "is not an .npz file"),
        ("rolls.pt2", {"xx": np.ones((3, 2), "float32")}, "Did you mean x?"),
        ("rolls.pt2", {}, "'x' is missing"),
        ("rolls.onnx", {"x": np.ones((3, 5), "float32")}, "is float32[3, 5], and the model takes"),
        ("rolls.onnx", {"x": np.ones((3, 2))}, "is float64[3, 2], and the model takes float32"),
        ("nowhere:make", [], "No module named 'nowhere'"),
        ("block", [], "Did you mean blocks"),
        ("no_inputs", [], "must return (module, inputs)"),
        ("training", [], "call .eval()"),
    ],
)
def test_bad_input_gets_one_line(check, files, model, arguments, words):
    if isinstance(arguments, dict):
        np.savez("inputs.npz", **arguments)
        arguments = ["--inputs=inputs.npz"]
    assert check(str(files / model) if "." in model else model, *arguments, backends="ort") == 4
    (line,) = [each for each in check.err.splitlines() if " s  " not in each]
    assert words in line and not check.out


def test_the_assertion(check, warm, files):
    model, inputs = blocks()
    warm.write_text("layer_norm")
    assert_equivalent(model, inputs, backends=["ort"], dynamic="x:0")
    with pytest.raises(AssertionError, match=r"confirmed blocker: aten\.layer_norm"):
        assert_equivalent(model, tuple(inputs.values()), backends="planted")
    with pytest.raises(ValueError, match="unknown backend 'tmv'"):
        assert_equivalent(files / "rolls.pt2", backends="tmv")
    with pytest.warns(UserWarning, match="coreml has no route"):
        assert_equivalent(files / "rolls.onnx", backends="ort,coreml")


def test_importing_the_assertion_imports_no_numpy():
    code = "import sys, oracle; oracle.assert_equivalent; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("own_error", "error", "outcome"),
    [(1e-5, 3.1e-4, "pass"), (1e-5, 3.3e-4, "value"), (0, 3.7e-6, "pass"), (0, 4e-6, "value")],
)
def test_the_bound_is_32_times_the_sources_error_with_a_floor(own_error, error, outcome):
    # The last element is a mask's, and must not widen the bound of the others.
    wide = np.array([1, 0, np.finfo("float32").min], "float64")
    native, got = ((wide + np.array([0, n, 0])).astype("float32") for n in (own_error, error))
    assert compare(bound.expect([native], [wide]), [got], {}).outcome == outcome
