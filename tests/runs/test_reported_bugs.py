"""Faults from public reports: the check fails on the route, and names the op."""

from pathlib import Path

import pytest
from checking import REPORTED, blamed, findings

from oracle.findings.verify import why_unconfirmed

TRACED, LEGACY, ORT = "torch.coreml", "torch.onnx-legacy.ort", "torch.onnx.ort"


@pytest.mark.parametrize(
    ("model", "route", "kind", "op"),
    [
        ("put_a_column", TRACED, "value", "index_put_"),
        ("add_through_a_row", TRACED, "value", "add_"),
        ("read_a_stale_row", TRACED, "value", "copy_"),
        ("read_a_stale_row", LEGACY, "value", "copy_"),
        ("copy_through_narrow", LEGACY, "value", "copy_"),
        ("accumulate_twice", LEGACY, "value", "index_put"),
        ("put_under_a_mask", TRACED, "value", "index_put_"),
        ("put_under_a_mask", LEGACY, "error", "index_put_"),
        ("shift_negatives", LEGACY, "value", "__rshift__"),
        ("longer_inverse_transform", ORT, "unsupported", "fft_irfft"),
        ("almost_a_layer_norm", LEGACY, "value", "mean"),
        ("almost_an_rms_norm", LEGACY, "error", "mean"),
        ("small_epsilon", ORT, "value", "add"),
    ],
)
def test_the_op_is_named(check, model, route, kind, op):
    assert check(f"{REPORTED}:{model}", f"--routes={route}", backends="") == 1
    assert findings()[0].kind == kind
    assert op in {name.split(".")[1] for name in blamed()}


@pytest.mark.parametrize("model", ["almost_a_layer_norm", "almost_an_rms_norm"])
def test_a_wrong_fusion_is_seen_after_the_other_exporter_too(check, model):
    assert check(f"{REPORTED}:{model}", "--budget=0", backends="ort") == 1
    assert "NOT EQUIVALENT" in check.out


def test_the_verdict_names_the_routes_that_it_did_not_try(check):
    assert check(f"{REPORTED}:put_a_column", backends="coreml") == 0
    assert check.out.splitlines()[-1].startswith("not tried: torch.coreml.")


def test_the_repro_of_a_module_on_the_legacy_exporter(check):
    assert check(f"{REPORTED}:shift_negatives", f"--routes={LEGACY}", backends="ort") == 1
    assert why_unconfirmed(Path("reports/check", findings()[0].repro), findings()[0]) == ""
