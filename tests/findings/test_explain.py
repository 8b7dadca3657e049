"""Findings from planted faults: their conditions, their number, and whose fault they are."""

import pytest
from msgspec.structs import replace

from oracle.discovery import catalogue
from oracle.execute.executor import Executor
from oracle.judge.ordinary import why_edge_data
from oracle.report.records import Matrix
from oracle.report.store import Report
from oracle.runs.accept import as_known


def report_of(result):
    report = Report(Matrix(seed=0, profile="quick", complete=True, cells=[]))
    report.add(result)
    return report


def known_from(result):
    return [as_known(report_of(result), result.cell, each) for each in result.cell.findings]


def summary(result):
    return sorted((each.kind, each.condition, each.known) for each in result.cell.findings)


def test_a_right_backend_passes_every_case(run_cell):
    cell = run_cell(shapes="dynamic").cell
    assert (cell.status, cell.cases, cell.passed) == ("pass", 32, 32)
    assert cell.reference == "torch in float64" and 0 < cell.worst <= 1


@pytest.mark.parametrize("seed", [0, 1])
def test_a_four_way_fault_comes_back_as_its_condition(run_cell, seed):
    cell = run_cell("conv2d", shapes="dynamic", fault="same_even", examples=200, seed=seed).cell
    (finding,) = cell.findings
    assert finding.condition == "dynamic batch and stride[0]=2 and padding=same and height is even"
    assert finding.count == cell.cases - cell.passed > 0
    assert finding.checked[0] == finding.checked[1] > 0
    assert [each.shape for each in finding.case.inputs] == [[2, 1, 2, 1], [1, 1, 1, 1]]


def test_one_fault_does_not_hide_another(run_cell):
    assert summary(run_cell(fault="two")) == [
        ("value", "gain=3", False),
        ("value", "mode=add and width is even", False),
    ]


def test_a_dynamic_fault_says_so(run_cell):
    result = run_cell(shapes="dynamic", fault="dynamic")
    assert summary(result) == [("value", "dynamic batch only", False)]
    assert result.cell.status == "fail"


@pytest.mark.parametrize(
    ("fault", "kind"), [("refuse", "unsupported"), ("error", "error"), ("internal", "error")]
)
def test_a_loud_case_does_not_spoil_its_pack(run_cell, fault, kind):
    result = run_cell(fault=fault)
    (finding,) = result.cell.findings
    assert (finding.kind, finding.stage, finding.condition) == (kind, "load", "gain=3")
    assert finding.fails_run == (kind == "error")
    assert result.records == run_cell(fault=fault, pack=1).records


def test_a_failure_counts_only_if_it_shows_alone(run_cell):
    cell = run_cell(fault="only_packed").cell
    assert cell.status == "pass" and cell.passed == cell.cases >= 32


def test_known_findings_match_only_their_kind_and_condition(run_cell):
    known = known_from(run_cell(fault="wrong"))
    assert summary(run_cell(fault="wrong", known=known, seed=5)) == [("value", "gain=3", True)]
    assert summary(run_cell(fault="error", known=known)) == [("error", "gain=3", False)]
    assert summary(run_cell(fault="two", known=known)) == [
        ("value", "gain=3", True),
        ("value", "mode=add and width is even", False),
    ]


def test_known_cases_are_replayed_unless_that_is_off(run_cell):
    known = known_from(run_cell(fault="wrong"))
    cell = run_cell(fault="wrong", known=known, examples=1, seed=1).cell
    assert cell.cases == 2 and cell.findings[0].known
    assert run_cell(fault="wrong", known=known, examples=1, replay=False).cell.cases == 1


def test_a_known_finding_that_passes_is_fixed(run_cell):
    cell = run_cell(known=known_from(run_cell(fault="wrong"))).cell
    assert cell.status == "pass" and [each.condition for each in cell.fixed] == ["gain=3"]


@pytest.mark.parametrize(
    ("fields", "fixed"),
    [
        ({"cpu": "another"}, False),
        ({"cpu": "another", "versions": {"torch": "1.0"}}, True),
        ({"versions": {"torch": "1.0"}, "host": {"a_future_extension": True}}, False),
        ({"host": {"a_future_extension": False}}, True),
    ],
)
def test_a_pass_on_other_kernels_is_not_a_fix(run_cell, fields, fixed):
    (known,) = known_from(run_cell(fault="wrong"))
    cell = run_cell(known=[replace(known, **fields)]).cell
    assert (len(cell.fixed), len(cell.not_seen)) == (fixed, not fixed)


def test_a_pass_of_an_intermittent_finding_is_not_a_fix(run_cell):
    (known,) = known_from(run_cell(fault="wrong"))
    cell = run_cell(known=[replace(known, intermittent=True)]).cell
    assert (cell.status, cell.fixed, cell.not_seen) == ("pass", [], [])


def test_a_fault_that_comes_and_goes_is_recorded_as_such(run_cell):
    result = run_cell(fault="twice:recorded")
    (finding,), (known,) = result.cell.findings, known_from(result)
    assert finding.condition.startswith("gain=3: a guess") and known.intermittent
    assert "gain" not in result.causes[0].title


def test_a_known_case_runs_once_for_the_static_and_the_dynamic_cell(run_cell, monkeypatch):
    (known,) = known_from(run_cell(fault="wrong"))
    alone, ran = Executor.alone, []

    def counted(executor, subject, case, *rest, **options):
        ran.append(case.id)
        return alone(executor, subject, case, *rest, **options)

    monkeypatch.setattr(Executor, "alone", counted)
    results = run_cell(fault="wrong", known=[known], shapes=["static", "dynamic"])
    (first,), (second,) = (each.cell.findings for each in results)
    assert first.known and second.known and second.count
    assert first.case.id == second.case.id and ran.count(first.case.id) == 1


def test_a_cell_in_which_only_the_empty_batch_passed_compared_no_value(run_cell):
    cell = run_cell("relu", fault="all_but_empty", examples=8, budget=1e-9).cell
    assert (cell.status, cell.passed, cell.compared_values) == ("unsupported", 0, False)
    assert "no value was compared" in cell.notes[0]


def test_a_time_budget_ends_a_cell_early_and_says_so(run_cell):
    cell = run_cell(examples=100, budget=1e-9).cell
    assert cell.cases == 32 and "time budget" in cell.notes[0]


@pytest.mark.parametrize(
    ("before", "now", "change"),
    [
        (None, "wrong", "regression"),
        (None, "refuse", "regression"),
        ("error", "wrong", "regression"),
        ("wrong", "error", None),
        ("wrong", "wrong", None),
        ("wrong", None, "fix"),
    ],
)
def test_the_gate_compares_case_by_case(run_cell, before, now, change):
    known = [replace(each, reason="old") for each in known_from(run_cell(fault="wrong"))]
    baseline = report_of(run_cell(fault=before))
    result = run_cell(fault=now, baseline=baseline, known=known, seed=99, examples=1)
    assert [r.case for r in result.records] == [r.case for r in baseline.records[result.cell.name]]
    assert [each.what for each in result.cell.changes] == ([change] if change else [])
    assert any(each.fails_run for each in result.cell.findings) == (change == "regression")
    if change == "regression":
        assert result.cell.changes[0].detail.endswith("when gain=3")


@pytest.mark.parametrize(
    ("before", "now", "changes"),
    [(None, "wrong", []), ("wrong", None, []), (None, "error", ["regression"])],
)
def test_the_gate_expects_a_known_intermittent_fault_to_vary(run_cell, before, now, changes):
    known = [replace(each, intermittent=True) for each in known_from(run_cell(fault="wrong"))]
    cell = run_cell(fault=now, baseline=report_of(run_cell(fault=before)), known=known).cell
    assert [each.what for each in cell.changes] == changes
    assert any(each.fails_run for each in cell.findings) == bool(changes)


def test_a_route_that_fails_the_trivial_op_is_broken(run_cell):
    cell = run_cell(route="planted.broken").cell
    assert cell.status == "broken" and "x + x failed" in cell.error and not cell.findings


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("typo", "TypeError"),
        ("not_data", "TypeError"),
        ("stage_bug", "RuntimeError: a bug in the stage"),
        ("full_disk", "No space left"),
    ],
)
def test_a_mistake_in_a_route_is_not_a_finding(run_cell, fault, words):
    cell = run_cell(fault=fault).cell
    assert cell.status == "broken" and words in cell.error and not cell.findings


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        ("x.reshape(7, 7)", "exact", "shape '[7, 7]' is invalid"),
        ("torch.nn.functional.pad(x, (1, 1), mode='reflct')", "exact", "reflct"),
        ("torch.nn.functional.interpolate(x[None], 3, mode='liner')", "exact", "liner"),
        ("x * p.missing", "exact", "AttributeError"),
        ("x.sum().item()", "exact", "must return tensors"),
        ("x", "exatc", "Did you mean exact"),
    ],
)
def test_a_faulty_spec_is_named_and_no_backend_is_blamed(run_cell, tmp_path, call, error, words):
    path = tmp_path / "test_bad.py"
    path.write_text(
        "from oracle import Spec, Tensor\n"
        f'bad = Spec("bad", inputs=lambda p: {{"x": Tensor((p.batch, 2))}}, error="{error}",\n'
        f"           torch=lambda torch, p, x: {call})"
    )
    cell = run_cell(*catalogue.find(tmp_path, [path])).cell
    assert cell.status == "broken" and not cell.findings
    assert words in cell.error and "test_bad.py" in cell.error
    assert error != "exact" or "case: {" in cell.error


def test_a_fault_at_the_limits_leaves_the_ordinary_status_green(run_cell):
    cell = run_cell("tanh", fault="limits").cell
    assert all(not each.ordinary and each.edge for each in cell.findings) and cell.findings
    assert (cell.status, cell.ordinary.status) == ("partial", "pass")
    assert cell.ordinary.cases == cell.ordinary.passed >= 16
    assert sum(each.every.cases for each in cell.by_dtype.values()) == cell.cases
    assert set(cell.by_dtype) == {"float32", "int64", "int16", "int8", "uint8"}


def test_shrinking_keeps_an_ordinary_finding_ordinary(run_cell, tmp_path):
    # The simplest choices here are edge cases, on which the fault shows too.
    path = tmp_path / "test_edgy.py"
    path.write_text(
        "from oracle import Spec, Tensor\n"
        'edgy = Spec("edgy", error="exact", torch=lambda t, p, x: -x,\n'
        '    params={"batch": (0, 1), "width": range(1, 6), "values": ("limits", "ramp")},\n'
        '    inputs=lambda p: {"x": Tensor((p.batch, p.width))})'
    )
    result = run_cell(*catalogue.find(tmp_path, [path]), fault="wide", examples=8)
    finding = result.cell.findings[0]
    assert finding.ordinary and finding.error_size > 0 and result.cell.ordinary.cases >= 4
    assert (
        why_edge_data(
            finding.case.params, [*report_of(result).case(finding.case.id).inputs(0).values()], []
        )
        == ""
    )


def test_a_new_finding_says_which_known_cause_it_matches(run_cell):
    (known,) = known_from(run_cell(fault="error"))
    elsewhere = replace(known, op="relu", cause="gives-up", condition=[{}], params={}, inputs=[])
    elsewhere.of_cause.component = "torch"
    result = run_cell(fault="error", known=[elsewhere])
    (finding,) = result.cell.findings
    assert (finding.cause, finding.known, finding.fails_run) == ("gives-up", False, True)
    (cause,) = report_of(result).matrix.causes
    assert (cause.id, cause.ops, cause.routes, cause.ordinary) == (
        "gives-up",
        ["toy"],
        ["planted"],
        True,
    )


def test_words_that_two_causes_share_match_neither(run_cell):
    (known,) = known_from(run_cell(fault="error"))
    here = replace(known, op="relu", cause="one", condition=[{}], params={}, inputs=[])
    there = replace(here, route="planted.export", cause="another")
    here.of_cause.component = there.of_cause.component = "torch"
    (cause,) = run_cell(fault="error", known=[here, there]).causes
    assert not cause.known
