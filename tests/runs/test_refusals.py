"""What torch.export refuses is a blocker with its line, and `oracle fix` mends the common kinds."""

import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from checking import findings

from oracle.core import refusal
from oracle.frameworks.torch_libraries import import_library

pytestmark = pytest.mark.filterwarnings("ignore")
MODELS = Path(__file__).with_name("refused_models.py")
RNG = np.random.default_rng(5)


@pytest.fixture
def fix(check):
    def call(name, *arguments, file=MODELS, backends="ort"):
        return check(f"{file}:{name}", "-o", "ship", *arguments, backends=backends, command="fix")

    return call


def built(name):
    torch.manual_seed(0)
    return runpy.run_path(str(MODELS))[name]()


def assert_ships_right(name, calls, route="torch.onnx.ort"):
    model, shipped = built(name)[0], runpy.run_path(f"ship/{route}/run.py")["load"]()
    for arrays in calls:
        expected = model(*map(torch.tensor, arrays))
        expected = [*expected] if isinstance(expected, tuple) else expected
        torch.testing.assert_close(tensors(shipped(*arrays)), expected)


def tensors(result):
    return [*map(tensors, result)] if isinstance(result, list) else torch.tensor(result)


def normal(*shape, scale=1.0):
    return (scale * RNG.standard_normal(shape)).astype("float32")


def test_check_names_each_line_and_its_kind(check):
    assert check(f"{MODELS}:gate", backends="ort") == 1
    found = [(x.condition, x.blocker.line.split(": ", 1)[1]) for x in findings() if x.blocker]
    assert found == [
        (
            f"confirmed blocker: {refusal.CHECK}",
            'assert not torch.isnan(x).any(), "the input has a NaN"',
        ),
        (f"confirmed blocker: {refusal.BRANCH}", "if mask is not None and mask.any()"),
        (f"confirmed blocker: {refusal.BRANCH}", "if x.sum() > 0"),
        (f"confirmed blocker: {refusal.BRANCH}", "elif float(x.min()) < -3"),
    ]
    assert "`oracle fix` mends it" in check.out


def test_every_path_ships_and_the_diff_makes_the_source_export(fix):
    shutil.copy(MODELS, "net.py")
    assert fix("gate", file="net.py") == 0
    assert Path("net.py").read_bytes() == MODELS.read_bytes()
    calls = [(normal(2, 4, scale=s), RNG.random((2, 4)) < p) for s in (1, 5) * 6 for p in (0, 0.7)]
    assert_ships_right("gate", calls)

    diff = Path("ship/torch.onnx.ort/source.diff").read_bytes()
    subprocess.run(["patch", "-d", "/", "-p1"], input=diff, check=True)
    torch.manual_seed(0)
    model, example = import_library(str(Path("net.py").absolute())).gate()
    original = built("gate")[0]
    exported = torch.export.export(model, example).module()
    for arrays in calls:
        inputs = [*map(torch.tensor, arrays)]
        torch.testing.assert_close(exported(*inputs), original(*inputs))


@pytest.mark.parametrize(("backend", "route"), [("ort", "torch.onnx.ort"), ("tvm", "torch.tvm")])
def test_an_early_return_and_a_conditional_expression(fix, backend, route):
    assert fix("early", backends=backend) == 0
    assert_ships_right("early", [(normal(2, 3, scale=s),) for s in (1e-5, 1) * 4], route)


def test_tensors_that_are_read_as_numbers(fix):
    assert fix("numbers") == 0
    assert_ships_right("numbers", [(normal(2, 9), np.array([n, 2])) for n in (1, 7, 9)])


@pytest.mark.parametrize("name", ["sizes", "halves"])
def test_guards_and_branches_on_sizes(fix, name):
    assert fix(name, "--dynamic", "0,1") == 0
    assert_ships_right(name, [(normal(rows, n),) for rows in (1, 5) for n in (3, 8, 12, 13)])


def test_a_strict_export(fix, check):
    assert fix("through_numpy") == 0 and "a strict export" in check.out
    assert_ships_right("through_numpy", [(normal(2, 3),)])


def test_a_trace_that_has_frozen_a_loop_does_not_ship(fix, check):
    assert fix("loop") == 1 and not list(Path("ship").glob("*/model.onnx"))
    assert f"NOT MENDED: {refusal.LOOP}" in check.out and "while x.abs().max() > 1" in check.out
    assert "torch.onnx-legacy.ort" in check.out and "the trace has frozen" in check.out


def test_a_share_of_a_size_is_rounded_as_python_rounds_it(fix):
    # In float32, 90 * 0.7 is 63, and in Python it is just below.
    assert fix("share", "--dynamic", "1") == 0
    assert_ships_right("share", [(normal(2, n),) for n in (10, 90, 170)])


def test_a_size_that_float32_rounds_otherwise_is_probed(check):
    assert check(f"{MODELS}:floored_share", "--dynamic", "1", "--budget", "0", backends="ort") == 1


def test_a_branch_on_a_number_that_was_read_earlier(fix):
    assert fix("peak") == 0
    assert_ships_right("peak", [(normal(2, 3, scale=s),) for s in (0.1, 5)])


def test_an_exception_that_the_model_catches_is_no_assertion(fix, check):
    assert fix("catches") == 1 and "skips the check" not in check.out


def test_a_module_that_becomes_no_file_still_gets_its_line(fix, check):
    assert fix("untraceable") == 1 and 'raise RuntimeError("only in eager mode")' in check.out
    assert check(f"{MODELS}:untraceable", "--routes", "all", backends="ort") == 1


def test_a_program_that_torch_cannot_save_blames_no_route(check):
    assert check(f"{MODELS}:windows", "--dynamic", "1", backends="ort") == 1
    assert "NOT VERIFIED" in check.out and "torch cannot save it" in check.out
