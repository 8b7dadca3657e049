"""A seeded sample of Apple's op tests, and the comparison that judges them."""

import importlib.util
import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from oracle.mil import Invalid, Unverified

ROOT = Path(__file__).parents[2]

# The failures that docs/coreml-interpreter.md explains: each test, and how it may fail.
EXCEPTIONS = {
    "TestCropResize::test_builder_to_backend_ios16": "7.9 for 7.899",
    "TestFill::test_builder_to_backend_symbolic": "Variadic dimensions",
    "TestGeLU::test_builder_to_backend_smoke": "1.9545 for 1.954102",
    "TestNormalizationBatchNorm::test_builder_to_backend_smoke": "must have the same data type",
    "TestNormalizationLocalResponseNorm::test_builder_to_backend_smoke": "no reading fits",
    "TestScatter::test_builder_to_backend_programmatic": "inf for 1.137142e+08",
    # Its values are checked against float64 in test_mil_uncovered.py.
    "TestUpsampleBilinear::test_builder_to_backend_stress": "values differ",
}


def is_explained(name, detail):
    return any(f"{test}[" in name and how in detail for test, how in EXCEPTIONS.items())


@pytest.mark.slow
@pytest.mark.skipif(not importlib.util.find_spec("coremltools"), reason="needs coremltools")
def test_a_sample_of_apples_tests_passes(tmp_path):
    results = tmp_path / "cases.json"
    command = [sys.executable, ROOT / "benchmarks/apple_mil.py", "--sample=200", "--json", results]
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"}
    finished = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert results.exists(), finished.stderr
    cases = json.loads(results.read_text())
    unexplained = {
        name: case["detail"]
        for name, case in cases.items()
        if case["verdict"] == "failed" and not is_explained(name, case["detail"])
    }
    assert not unexplained
    passed = [case for case in cases.values() if case["verdict"] == "passed"]
    assert len(passed) >= 120
    assert len({op for case in passed for op in case["ops"]}) >= 70


@pytest.mark.parametrize(
    ("output", "verdict"),
    [
        (np.array([1.0, 2.0]), "passed"),
        (np.array([1.0, 2.001]), "failed"),
        (np.array([[1.0, 2.0]]), "failed"),
        (Invalid("broken"), "failed"),
        (Unverified("no kernel"), "unverified"),
        (Unverified("vague", [np.array([1.0, 2.0]), np.zeros(2)]), "unverified"),
        (Unverified("vague", [np.ones(2), np.zeros(2)]), "failed"),
    ],
)
def test_only_equal_values_pass(output, verdict):
    judge = runpy.run_path(str(ROOT / "benchmarks/apple_mil_plugin.py"))["judge"]
    assert judge(output, np.array([1.0, 2.0]), atol=1e-4, rtol=1e-5)[0] == verdict
