"""Rows that a threshold or a ranking chooses are judged as sets."""

import runpy

import numpy as np
import pytest
import torch

import oracle
from oracle.core.verdict import Expected, Rows
from oracle.judge.compare import compare
from oracle.judge.rows import moving_rows

pytestmark = pytest.mark.filterwarnings("ignore")
BOXES = np.arange(1, 21, dtype="float32").reshape(5, 4)
SCORES = np.array([0.9, 0.7, 0.7, 0.6, 0.5], "float32")
# Rounding swaps the two that tie, and may drop the one at the threshold.
ROWS = Rows(0, 0, np.array([[0, 2, 1, 3, 4], [0, 1, 2, 3, -1]]), 0)


def verdict(order, boxes=BOXES, scores_order=None):
    expected = [
        Expected(path, "float32", x.astype("float64"), np.full(x.shape, 1e-5), rows=ROWS)
        for path, x in ((".boxes", BOXES), (".scores", SCORES))
    ]
    return compare(expected, [boxes[order], SCORES[scores_order or order]], {})


@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4], [0, 2, 1, 3, 4], [0, 2, 1, 3]])
def test_a_tie_may_go_either_way(order):
    assert verdict(order).outcome == "pass"


@pytest.mark.parametrize(
    ("order", "words"),
    [
        ([0, 1, 2, 4], "missing"),
        ([3, 1, 2, 0, 4], "another order"),
        ([0, 0, 0, 1, 2, 3], "not among"),
    ],
)
def test_any_other_change_of_the_set_is_a_fault(order, words):
    assert verdict(order).failed and words in verdict(order).message


def test_a_row_is_still_held_to_its_bound_and_to_its_own_score():
    assert verdict([0, 2, 1, 3], BOXES * 1.0001).failed
    assert verdict([0, 1, 2, 3], scores_order=[3, 1, 2, 0]).failed


class Detector(torch.nn.Module):
    def __init__(self, threshold):
        super().__init__()
        self.threshold = threshold

    def forward(self, boxes, logits):
        # Each score comes twice, so the order of the result rests on ties.
        scores = logits.sigmoid().repeat(2)
        scores, order = scores.sort(descending=True)
        kept = scores > self.threshold
        return [{"boxes": boxes[order][kept] * 3, "scores": scores[kept]}]


def example():
    torch.manual_seed(0)
    return torch.rand(40, 4), torch.randn(20)


def test_detections_with_ties_ship(warm, tmp_path):
    result = oracle.fix(Detector(0.5), example(), backends="ort", output=tmp_path)
    assert result, str(result)


def test_an_empty_result_proves_nothing(warm):
    with pytest.raises(AssertionError, match="is empty, so no value was compared"):
        oracle.assert_equivalent(Detector(2.0), example(), backends="ort")


def test_a_trace_that_has_frozen_the_number_of_rows_is_not_verified(warm):
    class Fallback(Detector):
        def forward(self, boxes, logits):
            # That its author has thought of tracing does not make the branch safe.
            kept = (boxes + torch.jit.is_tracing() * 0.0)[logits.repeat(2) > -1e9]
            return boxes[:1] if kept.shape[0] == 0 else kept

    with pytest.raises(AssertionError, match=r"has frozen .* if kept\.shape\[0\] == 0"):
        oracle.assert_equivalent(Fallback(0), example(), routes="torch.onnx-legacy.ort")


def test_rows_that_are_alike_have_not_moved():
    rng = np.random.default_rng(0)
    padded = np.ones((1, 30, 8), "float32")
    results = [[padded + 1e-5 * rng.standard_normal(padded.shape)] for _ in range(8)]
    assert moving_rows([padded + 1e-6 * rng.standard_normal(padded.shape)], results, 0) is None


@torch.jit.script
def scripted_selection(x):
    return torch.nonzero(x[:, 0] > 0.3)[:, 0]


def spared_reshape(x):
    kept = x[scripted_selection(x)]
    count = kept.size(0)
    if count > 0:
        kept = kept.reshape(count, -1, 2)
    return kept.reshape(-1, 2)


def capped(x):
    kept = x[torch.where(x[:, 0] > -1e9)[0]]
    if kept.size(0) > 100 and not torch.jit.is_tracing():
        kept = kept * 2
    return kept


def fallback_of_a_script(x):
    kept = x[scripted_selection(x.abs() + 1)]
    return x[:1] if kept.size(0) == 0 else kept.sum(0, keepdim=True)


def two_ways(x):
    kept = x[torch.where(x[:, 0] > 0.3)[0]]
    unused = torch.zeros(len(kept))  # noqa: F841
    if kept.numel() > 4000 and not torch.jit.is_tracing():
        return kept + kept
    return kept * 2


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def traced(function, folder):
    module, boxes = Function(function), example()[0]
    return oracle.fix(module, boxes, routes="torch.onnx-legacy.ort", output=folder)


def test_a_reshape_that_a_branch_spares_is_mended_for_no_rows(warm, tmp_path):
    result = traced(spared_reshape, tmp_path)
    assert result, str(result)
    folder = result.folders["torch.onnx-legacy.ort"]
    assert "kept.numel() //" in (folder / "source.diff").read_text()
    model = runpy.run_path(str(folder / "run.py"))["load"]()
    assert model(np.zeros((40, 4), "float32")).shape == (0, 2)


def test_a_trace_may_take_one_of_two_ways_to_one_result(warm, tmp_path):
    assert (result := traced(two_ways, tmp_path)), str(result)


@pytest.mark.parametrize("function", [capped, fallback_of_a_script])
def test_a_side_that_no_input_takes_is_still_looked_at(warm, tmp_path, function):
    result = traced(function, tmp_path)
    assert not result and "has frozen" in str(result)
