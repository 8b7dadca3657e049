"""The auditor catches files that are right on the example, and wrong elsewhere."""

import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.audit import records
from benchmarks.audit.records import NOT_AUDITED, RIGHT, WRONG, Audit, Axis, Pair, Result
from benchmarks.audit.tolerance import share_of_tolerance

ROOT = Path(__file__).parents[2]
MODELS = str(Path(__file__).with_name("audited_models.py"))
SEQUENCE = (Axis(0), Axis(1))
IMAGE = (Axis(0), Axis(2), Axis(3))

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture
def audit(driver, tmp_path):
    """Export a class with the source's weights, and audit that file as if it were the source's."""
    import audited_models
    import torch

    def run(source, exported_class, axes, exported_axes=None):
        is_text = source == "text"
        torch.manual_seed(0)
        make = audited_models.text if is_text else audited_models.image
        module, example = make(getattr(audited_models, exported_class))
        names = ["ids", "mask"] if is_text else ["x"]
        indices = [axis.index for axis in (axes if exported_axes is None else exported_axes)]
        torch.onnx.export(
            module,
            example,
            tmp_path / "model.onnx",
            input_names=names,
            dynamic_axes={name: {i: f"size{i}" for i in indices} for name in names},
            dynamo=False,
        )
        report = {"backend": "onnxruntime", "outputs": [], "state": []}
        (tmp_path / "report.json").write_text(json.dumps(report))
        return driver.auditor.audit(Pair(MODELS, source, "torch.onnx.ort", axes), tmp_path)

    return run


def test_sizes_that_the_source_rejects_are_skipped(audit):
    found = audit("image", "Image", IMAGE)
    assert (found.verdict, found.problems) == (RIGHT, [])
    assert found.skipped > 0 and found.tried > 20


@pytest.mark.parametrize(
    ("source", "impostor", "axes", "in_every_problem"),
    [
        ("text", "IgnoresTheMask", SEQUENCE, ("left padding", "right padding")),
        ("text", "AssumesRightPadding", SEQUENCE, ("left padding",)),
        ("text", "LacksTheLastId", SEQUENCE, ("padding",)),
        ("text", "CutsLongRows", SEQUENCE, (", 64]", ", 129]")),
        ("image", "SwapsHeightAndWidth", IMAGE, ("x [",)),
    ],
)
def test_a_file_that_is_right_on_the_example_is_caught(
    audit, source, impostor, axes, in_every_problem
):
    found = audit(source, impostor, axes)
    assert found.verdict == WRONG
    for problem in found.problems:
        assert any(words in problem for words in in_every_problem), problem


def test_an_error_of_a_thousandth_is_caught(audit):
    assert audit("text", "IsSlightlyOff", SEQUENCE).problems[0].startswith("the example: off by")


def test_a_file_that_lost_its_state_is_wrong_from_the_second_call(audit):
    found = audit("remembers", "Image", ())
    assert not found.problems[0].startswith("the example")
    assert found.problems[-1].startswith("the example, again")


def test_a_refusal_is_wrong_unless_it_is_beyond_the_range(audit):
    found = audit("text", "Text", SEQUENCE, exported_axes=[Axis(1)])
    assert found.verdict == WRONG and all("refused" in each for each in found.problems)
    fixed_batch = (Axis(0, (2, 2)), Axis(1))
    assert audit("text", "Text", fixed_batch, exported_axes=[Axis(1)]).verdict == RIGHT


def test_the_auditor_cannot_import_the_oracle(driver, tmp_path):
    (tmp_path / "report.json").write_text(json.dumps({"backend": "onnxruntime"}))
    (tmp_path / "net.py").write_text("import oracle.judge.compare")
    found = driver.auditor.audit(Pair(str(tmp_path / "net.py"), "net", "torch.onnx.ort"), tmp_path)
    assert found.verdict == NOT_AUDITED
    assert found.problems[0].startswith("ModuleNotFoundError") and "oracle" in found.problems[0]


def test_the_tolerance_follows_the_sources_own_error():
    double, got = np.array([1.0, 2.0]), np.float32([1.0, 2.001])
    assert share_of_tolerance(got, np.float32([1.0, 2.0]), double) > 1
    assert share_of_tolerance(got, np.float32([1.0001, 2.0]), double) < 1
    assert share_of_tolerance(np.float32([1.0, np.nan]), np.float32(double), double) == math.inf
    assert share_of_tolerance(np.array([3]), np.array([4]), np.array([4])) == math.inf


@pytest.mark.parametrize(("verdict", "status"), [(RIGHT, 0), (WRONG, 1), (NOT_AUDITED, 1)])
def test_a_resumed_run_counts_the_earlier_results(tmp_path, verdict, status):
    file = tmp_path / "results.jsonl"
    records.append(file, Result("bert", "torch.tvm", audit=Audit(verdict)))
    records.append(file, Result("gpt2", "torch.tvm", "it fails", "it still fails"))
    command = ["-m", "benchmarks.audit", "bert", "gpt2", "--routes=torch.tvm", "--output", tmp_path]
    done = subprocess.run([sys.executable, *command], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    assert "| `torch.tvm` | 2 | 1 | 1 |" in done.stdout
    assert len(file.read_text().splitlines()) == 2
