"""The order of cells under a time budget, its deadline, and the replay of earlier passes."""

import time
from pathlib import Path

import pytest

from oracle.backends import routes
from oracle.core.cell import CellHistory
from oracle.discovery import catalogue
from oracle.execute.options import Options
from oracle.execute.process import OutOfTime
from oracle.findings.known import Known
from oracle.judge.gate import failing
from oracle.runs.matrix import Engine
from oracle.runs.plan import Task
from oracle.runs.schedule import Past, priorities

PLANTED = Path(__file__).parents[1] / "planted"
OLD, NEW = {"runtime": "1"}, {"runtime": "2"}


def test_changed_versions_come_first_then_cells_never_run_then_the_oldest():
    histories = {
        "yesterday": CellHistory("2026-01-02", NEW, ["a"]),
        "long ago": CellHistory("2026-01-01", NEW, ["a"]),
        "upgraded": CellHistory("2026-01-03", OLD, ["a"]),
        "upgraded, with nothing to lose": CellHistory("2026-01-03", OLD, []),
    }
    cells = {name: ("route", name) for name in [*histories, "never"]}
    order = priorities(cells, Past({"route": NEW}, histories), seed=0)
    expected = ["upgraded", "never", "long ago", "yesterday", "upgraded, with nothing to lose"]
    assert sorted(cells, key=order.get) == expected


@pytest.fixture(scope="module")
def night(planted):
    """Run the toy cell with a fault, after an earlier result."""
    (entry,) = (e for e in catalogue.find(PLANTED, [PLANTED / "toy.py"]) if e.spec.name == "toy")
    task, engine = Task(entry, *routes()["planted"], "static", "float32"), Engine(Options())

    def run(fault, seed, before=None, versions=OLD, known=()):
        settings = {"planted": {"fault": fault}}
        engine.options = Options(seed, 8, workarounds=False, settings=settings)
        engine.known = known
        passed = [each.case for each in before.records if each.outcome == "pass"] if before else []
        histories = {task.name: CellHistory("", OLD, passed)}
        engine.past = Past({"planted": versions}, histories, before.cases if before else {})
        return engine.run(task)

    run.engine = engine
    yield run
    engine.close()


def test_an_old_fault_on_fresh_cases_is_a_discovery(night):
    cell = night("error", 2, night("error", 1)).cell
    assert failing(cell, "any") == failing(cell, "ordinary") == cell.findings != []
    assert failing(cell, "regression") == cell.changes == []


def test_earlier_passes_are_replayed_only_if_something_may_have_changed(night):
    before = night("", 1)
    assert night("", 2, before).cell.cases == 8
    assert night("", 2, before, NEW).cell.cases > 8


def test_a_new_refusal_after_an_upgrade_is_a_regression(night):
    cell = night("refuse", 2, night("", 1), NEW).cell
    (finding,) = failing(cell, "regression")
    assert (finding.kind, finding.condition) == ("unsupported", "gain=3")
    assert "from pass to unsupported" in cell.changes[0].detail


def test_a_failure_that_comes_and_goes_is_a_regression_only_after_an_upgrade(night):
    before = night("", 1)
    cell = night("twice:same versions", 1, before).cell
    assert failing(cell, "any") and failing(cell, "regression") == cell.changes == []
    assert failing(night("twice:upgraded", 1, before, NEW).cell, "regression")


@pytest.mark.parametrize("intermittent", [False, True])
def test_an_upgrade_is_not_blamed_for_a_known_intermittent_fault(night, intermittent):
    known = Known(
        op="toy",
        route="planted",
        kind="value",
        condition=[{"gain": {"in": [3]}}],
        params={"gain": 3},
        intermittent=intermittent,
    )
    cell = night("wrong", 2, night("", 1), NEW, [known]).cell
    assert cell.findings and bool(failing(cell, "regression")) != intermittent


def test_a_finding_on_edge_cases_does_not_fail_on_ordinary(run_cell):
    cell = run_cell("relu", fault="limits", budget=1e-9).cell
    assert failing(cell, "any") and not failing(cell, "ordinary")


def test_a_hang_at_the_end_of_the_budget_is_no_finding(night):
    night("", 1)
    night.engine.pool.deadline = time.monotonic() + 1
    with pytest.raises(OutOfTime):
        night("hang", 1)
