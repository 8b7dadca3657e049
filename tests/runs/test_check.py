"""`oracle check`, on real backends and on one with planted faults."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from check_models import Rolls, blocks
from checking import MODELS, REPORTED, blockers, findings

from oracle import assert_equivalent
from oracle.findings.verify import why_unconfirmed
from oracle.report.store import read

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")


@pytest.mark.slow
def test_a_spatial_transformer_on_tvm_blames_grid_sample_and_not_cat(check):
    assert check("transformer", backends="ort,tvm") == 1
    whole, found = findings()
    assert "Concat" in whole.message and blockers() == {("aten.grid_sampler.default",): True}
    assert "check_models.py" in found.blocker.line and "grid_sample" in found.blocker.line
    assert found.known and [(w.rewrite, w.passed) for w in found.workarounds] == [("gathers", 1)]
    assert "torch.onnx.ort, ONNX Runtime" in check.out and ": equivalent" in check.out
    assert why_unconfirmed(Path("reports/check", found.repro), found) == ""


def test_a_right_model_passes_and_is_not_taken_apart(check):
    assert check("blocks", "--dynamic", "x:0", faults="returned:gelu") == 0
    assert read(Path("reports/check")).matrix.cells[0].probes == 0


def test_every_blocker_is_listed_and_one_that_fails_only_alone_is_unconfirmed(check):
    assert check("blocks", "--dynamic", "x:0", faults="gelu cos returned:tanh") == 1
    assert blockers() == {
        ("aten.gelu.default",): True,
        # Its only input is a weight.
        ("aten.cos.default",): True,
        ("aten.tanh.default",): False,
    }
    gelu = findings()[1]
    assert (gelu.count, gelu.blocker.module, gelu.blocker.static_helps) == (2, "body.2", False)
    assert "the rest of the model is equivalent" in check.out
    assert "the first layer that diverges is gelu" in check.out
    page = Path("reports/check/index.html").read_text()
    assert page.count("<rect") == 11 and "<footer>Made by pytest-op-oracle" in page
    assert f'href="{gelu.repro}"' in page and "confirmed blocker: aten.gelu.default" in page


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
    (folder / "model.txt").touch()
    return folder


def test_an_onnx_file_with_a_dynamic_batch(check, files):
    assert check(str(files / "rolls.onnx"), backends="ort,tvm") == 1
    assert "onnx.ort, ONNX Runtime" in check.out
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
        ("model.txt", [], "or ends in one of .keras, .mlpackage, .onnx"),
        *((f"{name}.pt2", [], "is truncated, or was not") for name in ("cut", "empty", "renamed")),
        ("state.pt2", [], "as a torch.export program"),
        *((f"{name}.onnx", [], "an ONNX model") for name in ("cut", "empty", "renamed")),
        ("outside.onnx", [], "weights.data"),
        ("rolls.onnx", ["--backends=coreml"], "coreml has no route for an ONNX model"),
        ("rolls.pt2", ["--dynamic=x:1"], "a fixed axis 1"),
        ("rolls.pt2", ["--dynamic=batch"], "AXIS or INPUT:AXIS"),
        ("rolls.pt2", ["--dynamic=0=9..4"], "a range of sizes, such as"),
        ("rolls.pt2", ["--dynamic=0=4..9"], "the inputs have size 3, outside 4..9"),
        ("rolls.pt2", ["--backends=tvm", "--precision=int4"], "a torch.export program in int4"),
        ("rolls.pt2", ["--set=ort.level=0"], "unknown onnxruntime setting 'level'"),
        ("rolls.pt2", ["--setup=ort=absent.py:f"], "absent.py: no such file"),
        ("rolls.pt2", ["--python=ort=/absent/python"], "cannot start `/absent/python`"),
        ("rolls.pt2", ["--inputs=absent.npz"], "No such file"),
        ("rolls.pt2", [f"--inputs={MODELS}"], "is not an .npz or .npy file"),
        ("rolls.pt2", {"xx": np.ones((3, 2), "float32")}, "Did you mean x?"),
        ("rolls.pt2", {}, "'x' is missing"),
        ("rolls.onnx", {"x": np.ones((3, 5), "float32")}, "is float32[3, 5], and the model takes"),
        ("rolls.onnx", {"x": np.ones((3, 2), int)}, "is int64[3, 2], and the model takes float32"),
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
    assert words in check.complaint


def test_the_assertion(check, faults, files):
    model, inputs = blocks()
    faults.write_text("layer_norm")
    assert_equivalent(model, inputs, backends=["ort"], dynamic="x:0")
    with pytest.raises(AssertionError, match=r"confirmed blocker: aten\.layer_norm"):
        assert_equivalent(model, tuple(inputs.values()), backends="planted")
    with pytest.raises(ValueError, match="unknown backend 'tmv'"):
        assert_equivalent(files / "rolls.pt2", backends="tmv")
    with pytest.raises(ValueError, match="coreml has no route"):
        assert_equivalent(files / "rolls.onnx", backends="ort,coreml")


def test_the_assertion_takes_a_source_sets_of_inputs_and_settings(warm, files):
    sets = [{"x": torch.randn(3, 2)}, {"x": torch.randn(5, 2)}]
    assert_equivalent(files / "rolls.onnx", sets, against=Rolls(), dynamic=0)
    with pytest.raises(AssertionError, match="the file is stale"):
        assert_equivalent(files / "rolls.onnx", torch.randn(3, 2), against=torch.nn.Tanh())
    with pytest.raises(ValueError, match="only `setup` may be a function"):
        assert_equivalent(files / "rolls.onnx", backends="tvm", settings={"tvm": {"claim": print}})


def test_importing_the_assertion_imports_no_numpy():
    code = "import sys, oracle; oracle.assert_equivalent; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_source_line_is_that_of_the_op_and_not_of_its_caller(check):
    assert check("with_helper", faults="exp") == 1
    assert findings()[1].blocker.line.endswith("return x.exp()")


def test_a_range_of_sizes_and_several_sets_of_inputs(check):
    np.savez("a.npz", x=np.ones((3, 2), "float32"))
    np.savez("b.npz", x=np.zeros((4, 2), "float32"))
    arguments = ["--inputs=a.npz", "--inputs=b.npz", "--dynamic=x:0=2..7"]
    assert check("with_helper", *arguments, faults="exp") == 1
    case = read(Path("reports/check")).case(findings()[0].case.id)
    sizes = [len(run["x"]) for run in case.runs]
    assert sizes[:2] == [3, 4] and (min(sizes), max(sizes)) == (2, 7)


def test_a_search_that_is_out_of_budget_keeps_the_verdict(check):
    assert check("with_helper", "--budget=0", faults="exp") == 1
    assert "stopped at its budget of 0 s" in check.out and not blockers()


def test_the_verdict_comes_first_and_ctrl_c_keeps_what_was_found(check, ctrl_c_at):
    said = ctrl_c_at("fails alone")
    assert check("blocks", faults="gelu cos") == 2
    searching = ["trying each node" in each for each in said].index(True)
    assert any("NOT EQUIVALENT" in each for each in said[:searching])
    _, found = read(Path("reports/check"), finished=False).matrix.cells[0].findings
    assert (found.blocker.ops, found.blocker.confirmed) == (["aten.gelu.default"], False)


def test_a_bisection_that_is_stopped_says_how_far_it_got(check, ctrl_c_at):
    ctrl_c_at("bisecting", nth=3)
    assert check("blocks", faults="after:relu:gelu") == 2
    assert "the failure was narrowed to" in check.out


def test_the_projects_cases_are_run_only_if_asked_for(check):
    Path("cases").mkdir()
    Path("cases/mine.py").write_text("open('ran', 'w').close()")
    assert check("with_helper", faults="exp") == 1 and not Path("ran").exists()
    assert check("with_helper", "--cases", faults="exp") == 1 and Path("ran").exists()


def test_a_worker_that_is_killed_from_outside_is_no_finding(check):
    Path("killer.py").write_text("import os\ndef kill():\n    os.kill(os.getpid(), 9)\n")
    torch.export.save(torch.export.export(torch.nn.ReLU(), (torch.ones(2),)), "relu.pt2")
    assert check("relu.pt2", "--setup=planted=killer.py:kill") == 1
    assert "NOT VERIFIED" in check.out and "killed from outside" in check.out and not findings()


def test_a_setting_reaches_the_route_and_the_repro(check):
    arguments = ["--routes=torch.coreml", "--set=coreml.target=iOS16"]
    assert check(f"{REPORTED}:add_through_a_row", *arguments, "--budget=0", backends="coreml") == 1
    assert "iOS16" in Path("reports/check", findings()[0].repro).read_text()


def test_a_backend_gets_a_modules_keyword_inputs_by_position(check):
    assert check(f"{MODELS.with_name('fix_models.py')}:masked") == 0
