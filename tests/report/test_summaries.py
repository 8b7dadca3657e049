"""The terminal, `matrix.md`, an issue's text and the names of ops."""

import re
from pathlib import Path

import pytest
from sample_matrix import cell, finding, matrix_of, sample

from oracle.core.cause import Cause
from oracle.core.finding import PassingKnown, Workaround
from oracle.core.host import Host
from oracle.discovery import catalogue
from oracle.discovery.names import catalogue_names
from oracle.report import answer, history, markdown, results, terminal, words
from oracle.report.store import read_matrix

OLD = Path(__file__).parents[1] / "stored" / "format-1"


def printed(matrix):
    return [" ".join(line.split()) for line in terminal.matrix_lines(matrix, 100)]


def large():
    matrix = sample()
    extra = [
        cell(
            f"op{number}",
            "torch.tvm",
            finding(cause=f"bug-{number}", component="tvm", workarounds=[Workaround("w", 2, 2)]),
            fixed=[PassingKnown("value", "always", "")],
            shapes=shapes,
        )
        for number in range(200)
        for shapes in ("static", "dynamic")
    ]
    matrix.cells += extra
    matrix.causes += matrix_of(extra).causes
    return matrix


def test_few_cells_are_printed_with_their_ordinary_result_first():
    lines = printed(sample())
    assert lines[0] == "On ordinary cases:"
    ordinary = lines.index("add static pass 4/4 pass 4/4, int64 WRONG 1/3")
    assert ordinary < lines.index("add static WRONG 6/8 WRONG 9/11")
    assert "logical_and static bool pass 4/4" in lines
    assert "fixed: conv2d[torch.coreml-static]: value when groups=2" in lines


def test_many_cells_fit_a_screen_and_keep_every_warning():
    matrix = large()
    matrix.host, matrix.notes = Host("Some CPU"), ["A note."]
    matrix.cells[0].cached, matrix.cells[0].not_seen = 3, [PassingKnown("value", "always", "")]
    lines = printed(matrix)
    assert len(lines) <= 40
    assert lines[0].startswith("Ops by result on ordinary float32 or float16 cases")
    assert "torch.tvm 2 / 0 200 / 200 1 / 0 1 / 0 0 / 2" in lines
    for start in (
        *("INCOMPLETE: 2", "not seen on this CPU", "From the cache: 3", "host: Some CPU", "A note"),
        *("regression: conv2d", "version: tvm", "NEW: 1 finding", "BROKEN: 1 cell", "fixed: 398"),
        "Not counted as failures: 1 cell that fails on ordinary cases of another dtype, and 1",
        "Causes that real models meet: none. Other ordinary ones, on any dtype: 203 silently wrong",
    ):
        assert any(line.startswith(start) for line in lines), start


def test_one_component_does_not_crowd_out_the_others_worst_causes():
    worst = answer.worst_causes(large())
    assert "coreml-scale" in [cause.id for cause in worst] and all(cause.silent for cause in worst)
    assert {cause.component for cause in worst} == {"coremltools", "tvm", "tf2onnx"}


def test_markdown_leads_with_the_terminals_answer():
    matrix = large()
    text = markdown.matrix(matrix)
    lead = text[: text.index("\n## ")]
    assert len(lead.splitlines()) <= 40 and answer.title(matrix) in lead
    assert "| TVM | torch.tvm | 2 / 0 | 200 / 200 | 1 / 0 | 1 / 0 | 0 / 2 |" in lead
    assert "**WRONG** in coremltools (converter), off by up to 38%: A fractional" in lead
    assert "| add static | pass 4/4; all cases: WRONG 6/8 (" in text
    assert "(known, edge)" in text and "Advice, not run: Pass" in text


def test_a_report_of_release_0_1_claims_no_ordinary_status():
    matrix = read_matrix(OLD)
    text = markdown.matrix(matrix)
    assert answer.UNCLASSIFIED in text and "on all cases" in text
    one = next(each for each in matrix.cells if each.findings)
    rest = [
        text.replace(answer.UNCLASSIFIED, ""),
        *printed(matrix),
        terminal.finding_text(one, one.findings[0], "Torch"),
        markdown.issue(matrix, one, one.findings[0], "pass"),
    ]
    assert not re.search("ordinary|undecided", "\n".join(rest))
    assert history.summary(matrix).ordinary_statuses is None


def test_an_old_cell_among_new_ones_is_not_an_ordinary_pass():
    old = next(each for each in read_matrix(OLD).cells if each.passed)
    assert results.result(old, True, "float32").group == "unchecked"


def test_the_history_counts_ordinary_cases_too():
    run = history.summary(sample())
    assert (run.silent, run.ordinary_silent) == (5, 4)
    assert run.ordinary_statuses == {"partial": 6, "pass": 5, "unverified": 2, "broken": 1}


def test_a_failure_names_its_cases_cause_component_and_experiments():
    matrix = sample()
    one, (cause, *_) = matrix.cells[0], matrix.causes
    one.findings[0].known = False
    lines = terminal.finding_text(one, one.findings[0], "Core ML", cause).splitlines()
    assert {
        "  shown by ordinary cases (float32)",
        f"  cause    new, and matches the known cause coreml-scale: {cause.title}",
        "  fault in coremltools (converter)",
        "  evidence The traced model is right on another runtime.",
        "  instead  the rewrite gather passes 3 of 4 failing cases tried",
        "  advice   Pass `size` instead. (not run)",
    } <= set(lines)
    edge = finding(ordinary=False, edge="an input is empty", known=False, cause="x-1")
    text = terminal.finding_text(one, edge, "Core ML", Cause(id="x-1", title="x", known=False))
    for fact in ("edge cases only (float32): an input is empty", "no known cause", "in undecided"):
        assert fact in text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("grid_sample: wrong (see `a[0]`).", "grid_sample: wrong (see `a[0]`)."),
        ("x * y in __init__, @someone #12", "x `*` y in `__init__`, `@someone` `#12`"),
        ("<img src=x>\n[a](b)", "`<img` `src=x>` `[a](b)`"),
        ("a`b <i>`", "`` a`b `` `` <i>` ``"),
    ],
)
def test_an_issues_prose_has_code_spans_in_place_of_escapes(text, expected):
    assert markdown.prose(text) == expected


@pytest.mark.parametrize(
    ("size", "text"), [(None, ""), (4.3e-6, "0.00043%"), (1.0, "100%"), (3e30, "3e+30 times")]
)
def test_an_errors_size_is_readable(size, text):
    assert words.size_text(size) == text


def test_every_op_of_the_catalogue_has_names():
    names = catalogue_names()
    assert names.keys() == {entry.spec.name for entry in catalogue.built_in()}
    assert all(each and len(set(each)) == len(each) for each in names.values())
