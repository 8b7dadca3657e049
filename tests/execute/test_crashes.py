"""Workers that die or hang, and runs that are cut short."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from oracle.backends import routes
from oracle.execute.pool import Pool
from oracle.findings.known import Known


@pytest.mark.parametrize(
    ("fault", "kind", "words"),
    [
        ("segfault", "crash", "SIGSEGV"),
        ("abort", "crash", "SIGABRT"),
        # What the kernel does when memory runs out.
        ("killed", "crash", "SIGKILL"),
        ("hang", "timeout", "no answer in 3 s"),
    ],
)
def test_a_death_is_a_finding_and_the_cell_goes_on(run_cell, fault, kind, words):
    cell = run_cell(fault=fault, examples=4, pack=1, timeout=3, budget=1e-9).cell
    (finding,) = cell.findings
    assert (finding.kind, finding.stage, finding.case.params["gain"]) == (kind, "load", 3)
    assert words in finding.message
    assert "backend.py:7] last words of the backend" in finding.message.splitlines()
    assert (cell.cases, cell.passed) == (4, 3)


def test_an_output_that_is_no_tensor_is_the_backends_fault(run_cell):
    cell = run_cell(fault="no_tensor", examples=2, budget=1e-9).cell
    assert not cell.error
    assert [(each.kind, each.message) for each in cell.findings] == [
        ("structure", "an output is a NoneType, and not a tensor")
    ]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("number", "extra"), [(signal.SIGINT, []), (signal.SIGINT, ["-n", "1"]), (signal.SIGKILL, [])]
)
def test_a_run_that_is_cut_short_leaves_nothing_behind(project, number, extra):
    marker, temporary = project.path / "hanging", project.mkdir("temporary")
    arguments = ["--backends=planted", "--oracle-ops=toy", "--oracle-set=planted.fault=hang"]
    with subprocess.Popen(
        [sys.executable, "-m", "pytest", *arguments, *extra, f"--basetemp={project.path / 'base'}"],
        env=os.environ | {"PLANTED_MARKER": str(marker), "TMPDIR": str(temporary)},
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_for(marker.exists)
        children = psutil.Process(process.pid).children(recursive=True)
        assert len(children) >= 2
        os.killpg(process.pid, number)
    wait_for(lambda: all(map(is_gone, children)))
    assert not list(temporary.iterdir())
    if number == signal.SIGINT:
        matrix = project.matrix()
        assert process.returncode == 2
        assert not matrix["complete"] and "toy[planted-static]" in matrix["missing"]


def test_a_worker_that_is_told_to_end_while_it_cleans_up_still_ends():
    pool, before = Pool({}), psutil.Process().children()
    pool.prepare(*routes()["planted"])
    (worker,) = (each for each in psutil.Process().children() if each not in before)
    processes, folder = [worker, *worker.children()], Path(worker.cmdline()[-1])
    # So many that the second signal comes while they are being removed.
    for number in range(5000):
        (folder / str(number)).touch()
    worker.terminate()
    with suppress(FileNotFoundError, psutil.NoSuchProcess):
        while len(os.listdir(folder)) > 4990 and not is_gone(worker):
            pass
        worker.terminate()
    wait_for(lambda: all(map(is_gone, processes)))
    assert len(processes) == 2 and not folder.exists()
    pool.close()


def test_a_crash_costs_a_fork_and_not_the_imports(run_cell):
    def workers():
        return {each.pid for each in psutil.Process().children() if not is_gone(each)}

    run_cell(examples=1)
    before = workers()
    assert run_cell(fault="abort", examples=4, pack=1, budget=1e-9).cell.findings
    assert before == workers() != set()


def test_explaining_stops_at_its_budget_of_crashes_and_says_so(run_cell, monkeypatch):
    monkeypatch.setattr("oracle.findings.budget.CRASHES", 6)
    cell = run_cell("conv2d", fault="width:abort", examples=24).cell
    (finding,) = cell.findings
    assert finding.kind == "crash" and "ran out of its budget of 6 crashes" in finding.condition
    assert cell.cases == 24 == cell.passed + finding.count and cell.probes < 60


def test_a_known_hang_is_waited_for_in_full_only_once(run_cell):
    three = {"condition": [{"gain": {"in": [3]}}], "params": {"gain": 3}}
    known = Known(op="toy", route="planted", kind="timeout", reason="it hangs", **three)
    cell = run_cell(fault="hang", examples=8, timeout=2.5, known=[known]).cell
    assert [(each.kind, each.known, each.count) for each in cell.findings] == [("timeout", True, 1)]
    assert cell.unverified and cell.passed + cell.unverified + 1 == cell.cases


def test_a_cell_that_keeps_hanging_still_runs_its_other_cases(run_cell):
    cell = run_cell(fault="hang", examples=32, timeout=2.5).cell
    (finding,) = cell.findings
    assert finding.kind == "timeout" and "ran out of its budget" in finding.condition
    assert cell.passed > 16 and cell.passed + cell.unverified + finding.count == cell.cases
    assert any("after other cases had hung" in note for note in cell.notes)
