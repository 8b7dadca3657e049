"""Rows that a threshold or a ranking chooses are judged as sets."""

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
