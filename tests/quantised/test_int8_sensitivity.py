"""A slice of the int8 sensitivity benchmark, through the real engine and workers."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "int8_sensitivity.py"
VARIANTS = "ZeroPointOffByTwo|PadsWithZero|NoClamp|AddUsesOneScale|shifted|DoubleRounding"


@pytest.mark.slow
@pytest.mark.skipif(not (find_spec("torch") and find_spec("onnxruntime")), reason="they quantise")
def test_planted_faults_are_caught_and_a_correct_runtime_raises_no_alarm():
    options = ["--seeds=1", f"--match={VARIANTS}", "--ops=conv2d,add"]
    run = subprocess.run([sys.executable, SCRIPT, *options], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert run.stdout.count("caught on 1 of 1 seeds") == 5
    assert int(run.stdout.partition("'passed': ")[2].partition(",")[0]) >= 16
