"""Whole runs of pytest, with the planted backend."""

import json
import socket
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from oracle.cli import main
from oracle.report.store import read

FEW = ("--oracle-examples", "8")


def test_a_new_finding_fails_and_explains_itself(project):
    result = project.oracle(*FEW, "--junitxml=junit.xml", fault="dynamic")
    result.assert_outcomes(passed=1, failed=1)
    assert result.ret == 1
    result.stdout.fnmatch_lines(
        [
            "new: value at stage run on Planted, in * of 8 cases",
            "  when     dynamic batch only*",
            "  call     x * 1",
            "  inputs   x: float32[[]2*, 1] (* dynamic)",
            "*expected output*| got",
            "* 1 *| 3*",
            "toy static*pass 8/8",
            "toy dynamic*WRONG! 0/8",
        ]
    )
    matrix = project.matrix()
    assert (matrix["format"], matrix["seed"], matrix["profile"]) == (1, 0, "quick")
    assert matrix["complete"] and matrix["environment"]["planted"]["version"].startswith("2.")
    (finding,) = matrix["cells"][1]["findings"]
    assert (finding["origin"], finding["known"]) == ("generated", False)
    assert finding["repro"] == "repro/toy-planted-1.py"
    for name in ("matrix.md", "index.html", finding["repro"], "repro/toy-planted-1.md"):
        assert "toy" in (project.path / "reports/latest" / name).read_text()
    names = [each.get("name") for each in ElementTree.parse("junit.xml").iter("testcase")]
    assert names == ["toy[planted-static]", "toy[planted-dynamic]"]

    # The planted route's script shows nothing, so its finding must not be recorded.
    assert main(["accept"]) == 1 and not (project.path / "cases/known").exists()

    project.oracle(*FEW, "--lf").assert_outcomes(passed=1, deselected=1)
    assert not list((project.path / "reports/latest/repro").iterdir())


def test_stopping_at_the_first_failure_leaves_an_incomplete_report(project):
    project.oracle(*FEW, "-x", fault="wrong").assert_outcomes(failed=1)
    assert project.matrix()["missing"] == ["toy[planted-dynamic]"]
    result = project.oracle("--oracle-baseline=reports/latest")
    assert result.ret == 4 and "incomplete" in result.stderr.str()


def test_the_gate(project, capsys):
    assert project.oracle(*FEW, fault="error").ret == 1
    before = (project.path / "reports/latest/matrix.json").read_bytes()
    assert project.oracle("--oracle-baseline", "reports/latest", fault="error").ret == 0
    assert main(["diff", "reports/latest", "reports/gate"]) == 0

    result = project.oracle("--oracle-baseline=reports/latest", "-n", "1", fault="wrong")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["regression: toy*went from error to value, when gain=3"])
    assert main(["diff", "reports/latest", "reports/gate"]) == 1
    assert "error to value" in capsys.readouterr().out

    for arguments, words in [
        (["--oracle-report=reports/latest"], "would overwrite the baseline"),
        (["--oracle-ops", "toy,conv2d"], "the baseline has no cell for conv2d"),
        (["--backends", "planted,tvm"], "the baseline has no cell for tvm"),
    ]:
        result = project.oracle("--oracle-baseline=reports/latest", *arguments)
        assert result.ret == 4 and words in result.stderr.str()
    assert (project.path / "reports/latest/matrix.json").read_bytes() == before

    (project.path / "cases/toy.py").unlink()
    result = project.runpytest_subprocess("--backends=planted", "--oracle-baseline=reports/latest")
    assert result.ret == 4


@pytest.mark.slow
def test_verdicts_are_the_same_alone_remote_and_sharded(project, capsys):
    def run(folder, *arguments):
        both = ("--backends", "planted,torch", f"--oracle-report={folder}")
        project.oracle(*FEW, *both, *arguments, fault="dynamic")
        return read(project.path / folder, with_cases=True)

    def verdicts(report):
        cells = report.matrix.cells
        return report.records, {c.name: [f.condition for f in c.findings] for c in cells}

    expected = verdicts(run("plain"))
    assert len(expected[0]) == 4

    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    serve = [sys.executable, "-u", "-m", "execnet.script.socketserver", address]
    with subprocess.Popen(serve, stdout=subprocess.PIPE) as server:
        try:
            assert b"Entering Accept loop" in server.stdout.readline()
            remote = f"socket={address}//chdir={project.path}"
            assert verdicts(run("remote", "--dist", "load", "--tx", remote)) == expected
        finally:
            server.kill()

    run("one", "--oracle-shard", "1/2"), run("two", "--oracle-shard", "2/2")
    assert main(["merge", "two", "one", "-o", "merged"]) == 1
    merged = read(project.path / "merged", with_cases=True)
    assert verdicts(merged) == expected

    assert main(["merge", "one", "-o", "half"]) == 1
    assert "Shard 2/2 is missing" in capsys.readouterr().out
    assert not json.loads((project.path / "half/matrix.json").read_text())["complete"]
    assert main(["merge", "one", "one"]) == main(["merge", "one", "plain"]) == 4


def test_the_ops_of_a_model_are_selected(pytester):
    pytester.makepyfile(
        net="""
        import torch
        class Net(torch.nn.Module):
            def forward(self, x): return torch.special.i1(x).tanh_()
        def make(): return Net().eval(), torch.randn(2, 3)
        """
    )
    arguments = ["--backends=torch", "--oracle-ops-from=net:make", "--oracle-examples=2"]
    assert pytester.runpytest_subprocess(*arguments).ret == 0
    matrix = json.loads((pytester.path / "reports/latest/matrix.json").read_text())
    ops = {cell["op"] for cell in matrix["cells"]}
    assert "tanh" in ops and "relu" not in ops
    assert "No spec covers these ops of the model: aten.special_i1.default." in matrix["notes"]
