"""What the docs of release 0.1.0 offer, and what it stored, must work in every later release."""

import importlib
import inspect
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from oracle.cli import main

STORED = Path(__file__).parents[1] / "stored" / "release-0.1.0"
# Each name with its parameters. Those before the star may be passed by position.
SIGNATURES = {
    "oracle:Spec": "name * inputs error params torch tf numpy dynamic traits examples rewrites "
    "settings aliases",
    "oracle:Tensor": "shape dtype * weight fill",
    "oracle:Call": "function * only label",
    "oracle:assert_equivalent": "model inputs * backends routes dynamic report",
    "oracle.mil:register_kernel": "*",
    "oracle.mil:interpret": "program feeds *",
    "oracle.mil:load": "package_path *",
    "oracle.route:Stage": "name run script * needs shared",
    "oracle.route:Route": "name source stages * tier eager narrows dynamic_note inspection",
    "oracle.route:Backend": "name routes * module requirement label aliases settings",
    "oracle.route:Feed": "name example symbols *",
    "oracle.route:Fault": "kind message *",
    "oracle.route:NoOutput": "outcome message *",
}
NAMES = {
    "oracle": "Params given",
    "oracle.spec": "Spec Tensor Call Params given",
    "oracle.values": "Draw",
    "oracle.mil": "Unverified Invalid",
    "oracle.route": "MODULES",
    "oracle.backends.iree": "BACKEND",
    "oracle.backends.onnxruntime": "LOAD",
    "oracle.stages.torch_model": "MODULE EXPORT TRACE runner tensors",
    "oracle.stages.tf_model": "FUNCTION TRACE TO_TFLITE runner signature",
    "oracle.stages.to_onnx": "FROM_PROGRAM FROM_TF LEGACY",
}
OPTIONS = """ops routes dtypes profile seed examples no-replay nan timeout budget pack report
baseline python set shard"""
COMMANDS = {
    "list": "",
    "check": "--backends --routes --inputs --dynamic --report --timeout",
    "accept": "--python",
    "verify": "--python",
    "diff": "",
    "merge": "--output -o",
}


@pytest.mark.parametrize(("name", "parameters"), SIGNATURES.items(), ids=list(SIGNATURES))
def test_signatures(name, parameters):
    module, _, attribute = name.partition(":")
    now = list(inspect.signature(getattr(importlib.import_module(module), attribute)).parameters)
    positional, keywords = map(str.split, parameters.split("*"))
    assert now[: len(positional)] == positional and set(keywords) <= set(now)


@pytest.mark.parametrize("module", NAMES)
def test_names(module):
    assert set(NAMES[module].split()) <= set(dir(importlib.import_module(module)))


def test_a_job_keeps_its_fields():
    from oracle.route import Job

    names = "cases function settings folder emitted output_names rejects half feeds "
    names += "constants arrays call"
    assert set(names.split()) <= set(dir(Job([], print, {})))


def test_options_and_commands(pytester, capsys):
    offered = set(re.findall(r"--oracle-([\w-]+)", pytester.runpytest("--help").stdout.str()))
    assert set(OPTIONS.split()) <= offered
    for command, options in COMMANDS.items():
        with pytest.raises(SystemExit, match="0"):
            main([command, "--help"])
        assert set(options.split()) <= set(re.findall(r"-[\w-]+", capsys.readouterr().out))


@pytest.fixture
def stored(pytester):
    """A user's project as that release left it: a spec, a known finding, a baseline and shards."""
    shutil.copytree(STORED, pytester.path, dirs_exist_ok=True)
    # Under its own name, a run in this checkout would collect it.
    (pytester.path / "specs").rename(pytester.path / "cases")
    return pytester


def is_within(old, new):
    if isinstance(old, dict):
        return all(key in new and is_within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


def test_its_baseline_gates_a_run_and_its_known_finding_is_known(stored):
    result = stored.runpytest_subprocess("--backends=torch,ort", "--oracle-baseline=baseline")
    result.assert_outcomes(passed=1, xfailed=1)
    assert result.ret == 0 and main(["diff", "baseline", "reports/latest"]) == 0
    cells = json.loads(Path("reports/latest/matrix.json").read_text())["cells"]
    assert [finding["known"] for cell in cells for finding in cell["findings"]] == [True]
    assert main(["verify", "baseline"]) == 0


def test_its_reports_merge_and_keep_every_field(stored):
    assert main(["merge", "shard-1", "shard-2", "-o", "both"]) == 0
    old = json.loads(Path("baseline/matrix.json").read_text())
    # Into its own folder, whose files must be recognised as a report's.
    assert main(["merge", "baseline", "-o", "baseline"]) == 1
    new = json.loads(Path("baseline/matrix.json").read_text())
    assert is_within(old | {"run": new["run"]}, new)


def test_the_backend_and_the_spec_of_its_docs_run_and_give_a_working_repro(stored, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(stored.path / "plugin"), prepend=os.pathsep)
    # The changelog's upgrade step.
    plugin = stored.path / "plugin" / "onnx_reference.py"
    plugin.write_text(plugin.read_text().replace("to_onnx.names(job)", "job.names"))
    arguments = ("--backends=evaluator", "--oracle-ops=leaky,mine", "--oracle-examples=4")
    result = stored.runpytest_subprocess(*arguments, "--oracle-budget=0.001", "-k", "static")
    # The exporter drops `divisor_override`, whichever runtime follows it.
    result.assert_outcomes(passed=1, failed=1)
    assert main(["verify"]) == 0


def test_the_plugin_loads_by_its_module(stored):
    command = [sys.executable, "-m", "pytest", "-p", "pytest_op_oracle", "--backends=torch", "--co"]
    done = subprocess.run(command, env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    assert done.returncode == 0
