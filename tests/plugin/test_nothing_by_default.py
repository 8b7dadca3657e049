"""Every exit status 0 rests on compared values, and nothing of the user's is lost."""

import json
import resource
import subprocess
import sys

import pytest

from oracle.cli import main

FEW = ("--oracle-examples", "4")
SPEC = """
from oracle import Spec, Tensor

mine = Spec("mine", inputs=lambda p: {{"x": Tensor((p.batch, 2))}}, error="exact",
            torch=lambda torch, p, x: {})
"""


def run_mine(project, call, *arguments):
    project.makepyfile(**{"cases/mine": SPEC.format(call)})
    return project.runpytest_subprocess("--oracle-ops=mine", *FEW, *arguments)


@pytest.mark.parametrize("call", ["x[:, :0]", "x * float('nan')"])
def test_outputs_without_values_verify_nothing(project, call, capsys):
    result = run_mine(project, call, "--backends=planted", "-k", "static")
    assert result.ret == 1 and "NOTHING WAS VERIFIED" in result.stdout.str()
    (cell,) = project.matrix()["cells"]
    assert cell["status"] == "unverified" and "no value was compared" in cell["notes"][0]
    assert main(["diff", "reports/latest", "reports/latest"]) == 4
    assert "verified nothing" in capsys.readouterr().err
    assert main(["merge", "reports/latest", "-o", "merged"]) == 1


def test_a_backend_with_no_call_to_run_checks_nothing(project):
    result = run_mine(project, "x", "--backends=litert")
    result.assert_outcomes(skipped=2)
    assert result.ret == 1


def test_the_gate_says_how_much_it_replayed_and_on_which_host(project, capsys):
    project.oracle(*FEW)
    path, matrix = project.path / "reports/latest/matrix.json", project.matrix()
    assert matrix["host"]["cpu"] and matrix["host"]["libraries"]["torch"]
    path.write_text(json.dumps(matrix | {"host": matrix["host"] | {"cpu": "Another"}}))
    result = project.oracle("--oracle-baseline=reports/latest", "-k", "static")
    assert result.ret == 0
    result.stdout.fnmatch_lines(["*replayed 1 of the baseline's 2 cells*", "*the hosts differ*"])
    main(["diff", "reports/latest", "reports/gate"])
    assert "the hosts differ" in capsys.readouterr().out
    result = project.oracle("--oracle-baseline=reports/latest", "-k", "nothing")
    assert result.ret != 0 and "replayed 0 of the baseline's 2" in result.stdout.str()


def test_shards_of_different_runs_are_not_merged(project, capsys):
    for shard, ops in ((1, "relu,tanh"), (2, "abs,neg")):
        project.oracle(
            *FEW, f"--oracle-ops={ops}", f"--oracle-shard={shard}/2", f"--oracle-report={shard}"
        )
    assert main(["merge", "1", "2"]) == 4
    assert "not shards of one run" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["index.html", "matrix.md", "matrix.json", "cases.zip"])
def test_a_file_of_the_users_stops_the_run_before_it_starts(project, name):
    path = project.mkdir("site") / name
    path.write_text("mine")
    result = project.oracle("--oracle-report=site")
    assert result.ret == 4 and f"{name} was not written by the oracle" in result.stderr.str()
    assert path.read_text() == "mine" and len(list(path.parent.iterdir())) == 1


def test_a_report_that_cannot_be_written_leaves_the_earlier_one(project):
    def files():
        return {p: p.read_bytes() for p in project.path.glob("reports/**/*") if p.is_file()}

    project.oracle(*FEW, fault="dynamic")
    before = files()
    # A write beyond this limit fails as one to a full disk does. Only the page is so large.
    done = subprocess.run(
        [sys.executable, "-B", "-m", "pytest", "--backends=planted", "--oracle-ops=toy", *FEW],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, 12_000)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 4 and "Traceback" not in done.stdout + done.stderr
    assert "cannot write to" in done.stdout and files() == before


def test_asking_for_more_cases_than_there_are_is_said(project):
    spec = SPEC.format("x").replace("error=", 'params={"batch": (1,), "values": ("ramp",)}, error=')
    project.makepyfile(**{"cases/mine": spec})
    result = project.oracle("--oracle-ops=mine", "--oracle-examples=600", "-k", "static")
    assert "fewer than the 600 cases asked for" in result.stdout.str()
