"""Cells in bfloat16, whose graphs take and give float32."""

import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

from oracle.core import wire
from oracle.core.case import Case
from oracle.core.casting import rounded_to


def test_rounding_keeps_finite_values_finite():
    values = np.array([np.finfo("float32").max, -np.inf, 257, 1.5], "float32")
    largest = float(ml_dtypes.finfo("bfloat16").max)
    assert rounded_to("bfloat16", values).tolist() == [largest, -np.inf, 256, 1.5]


@pytest.mark.parametrize("route", ["torch", "tf", "torch.tvm"])
def test_a_right_backend_passes_and_really_computes_in_it(run_cell, route):
    result = run_cell("exp", route, dtype="bfloat16", examples=6)
    assert result.cell.status == "pass" and result.cell.worst > 1e-3
    for case in (wire.decode(each, Case) for each in result.cases.values()):
        x = case.runs[0]["x"]
        assert x.dtype != "float32" or np.array_equal(x, x.astype("bfloat16").astype("float32"))


def test_a_missing_kernel_is_a_refusal_whose_repro_shows_it(run_cell, tmp_path):
    result = run_cell("exp", "torch.onnx.ort", dtype="bfloat16", examples=2, explain=0.01)
    assert result.cell.findings[0].kind == "unsupported"
    (tmp_path / "repro.py").write_text(result.scripts[0])
    ran = subprocess.run([sys.executable, tmp_path / "repro.py"], capture_output=True, text=True)
    assert "Could not find an implementation for Exp" in ran.stderr
