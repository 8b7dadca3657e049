"""A slice of the sensitivity benchmark, through the real engine and workers."""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from oracle.discovery.catalogue import built_in
from oracle.judge.error_models import MODELS

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "sensitivity.py"
# Faults that most cases can show, so that one seed is enough whatever the generator draws.
FAULTS = "Gain|HalfArithmetic|HalfPixelShift|AlignCornersFlipped|LastTermDropped|TracedBatchOnly"
FAULTS += "|fft.scaled|where.rotated"
# The modules of the how-tos, whose ops are those of other modules.
SCENARIOS = {
    *("conv2d_same", "depthwise_pattern", "grid_sample_ios14"),
    *("keras_upsample_conv", "nested_outputs"),
}

pytestmark = pytest.mark.skipif(not find_spec("torch"), reason="torch is the reference")


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    path = tmp_path_factory.mktemp("sensitivity") / "results.json"
    options = ["--seeds=1", "--dtypes=float32", f"--match={FAULTS}|Fused|Noisy", f"--json={path}"]
    run = subprocess.run([sys.executable, SCRIPT, *options], capture_output=True, text=True)
    assert path.exists(), run.stderr
    return json.loads(path.read_text())


def test_faults_are_caught(results):
    assert len(results["faults"]) >= 14
    assert [name for name, [failures] in results["faults"].items() if not failures] == []


def test_correct_imitations_raise_no_alarm(results):
    tally = results["correct"]["float32"]
    assert (tally["alarms"], tally["messages"], tally["unverified"]) == (0, [], {})
    assert tally["passed"] > 150
    # None is exact, so each op's bound was put to use.
    assert all(0 < worst <= 1 for worst in tally["worst"].values())


def test_faults_are_planted_under_every_error_model_and_in_every_module(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPT.with_name("faulty"))
    from imitations.families import FAMILIES

    modules = {entry.spec.name: entry.path.stem for entry in built_in()}
    assert set(FAMILIES.values()) == set(MODELS)
    # Faults are planted in generated graphs by `tests/graphs/test_hunt.py`.
    assert {modules[op] for op in FAMILIES} == set(modules.values()) - SCENARIOS - {"graph"}
