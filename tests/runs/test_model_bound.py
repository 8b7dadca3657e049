"""A model's bound: no false alarm on a right backend, and no error hidden."""

import numpy as np
import pytest
import torch
from check_models import Function

from oracle.core.model import InputPlan, Piece
from oracle.core.verdict import Reference
from oracle.frameworks.formats.torchscript import FORMAT
from oracle.frameworks.model_reference import add_references
from oracle.frameworks.observe import Observation
from oracle.generate.model_inputs import declared_by
from oracle.judge.compare import compare

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize(
    ("model", "op"),
    [("attention", "gelu"), ("convolutional", "instance_norm"), ("recurrent", "linear")],
)
def test_a_right_backend_passes_and_an_error_of_a_thousandth_does_not(check, model, op):
    routes = "--routes=torch.onnx-legacy.ort,planted.export"
    assert check(model, routes, "--budget=0", backends="ort,planted", faults=op) == 1
    right, wrong = [line for line in check.out.splitlines() if "static shapes" in line]
    assert ": equivalent" in right and "NOT EQUIVALENT" in wrong


@pytest.fixture
def outcome(tmp_path):
    """The verdict on some outputs for `function(x)`."""

    def judge(function, x, *outputs):
        torch.jit.trace(Function(function), torch.tensor(x)).save(tmp_path / "model.pt")
        model = FORMAT.open(str(tmp_path / "model.pt"))
        observed = Observation(model, declared_by({"x": x}, []), InputPlan([{"x": x}])).observed
        piece = Piece(observed.case, Reference())
        assert [*add_references(piece, model, observed)] == [0]
        return compare(piece.reference.runs[0], outputs, {}).outcome

    return judge


def test_large_elements_do_not_widen_the_bound_of_small_ones(outcome):
    x = np.array([1e6, 3e6, 2e6, 1e-3], "float32")
    assert outcome(lambda x: x * 1.1, x, x * np.float32(1.1)) == "pass"
    assert outcome(lambda x: x * 1.1, x, x * np.float32([1.1, 1.1, 1.1, 1.1001])) == "value"


def test_a_sum_may_be_taken_one_term_at_a_time(outcome):
    x = np.random.default_rng(0).uniform(0, 1, (50, 20_000)).astype("float32")
    assert outcome(lambda x: x.sum(1), x, x.cumsum(1)[:, -1]) == "pass"
    assert outcome(lambda x: x.sum(1), x, x.sum(1) * np.float32(1.001)) == "value"


def test_a_rounding_error_may_cross_the_kink_of_a_relu(outcome):
    x = np.array([0.29999998] * 500 + [1.3] * 600, "float32")
    got = np.maximum(x - np.float32(0.3), np.float32(3e-8))
    assert outcome(lambda x: torch.relu(x - 0.3), x, got) == "pass"


@pytest.mark.parametrize(
    ("indices", "expected"),
    [([3, 1], "pass"), ([0, 3], "pass"), ([0, 2], "value"), ([1, 1], "value"), ([0, 4], "value")],
)
def test_tied_indices_are_judged_by_the_values_that_they_select(outcome, indices, expected):
    x = np.array([5, 5, 4, 5], "float32")
    assert outcome(lambda x: x.topk(2)[1], x, np.array(indices)) == expected
