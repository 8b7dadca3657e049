"""Nightly runs: what is red, what a time budget leaves out, and what is carried to the next."""

import pytest

from oracle.cli import main
from oracle.report.store import read

NIGHT = ("--oracle-examples=8", "--oracle-profile=nightly", "--oracle-dtypes=float32")
NEWS = (*NIGHT, "--oracle-fail-on=regression")
STATIC, DYNAMIC = "toy[planted-static]", "toy[planted-dynamic]"


def changes(matrix):
    return {(each["what"], each["where"]) for each in matrix["changes"]}


def test_only_a_case_that_passed_before_makes_a_night_red(project):
    assert project.oracle(*NEWS, "-k", "static").ret == 0
    first = project.matrix()
    assert "nothing is a regression yet" in first["notes"][0]

    # The dynamic cell has never run, so its failure is no news of a change.
    result = project.oracle(*NEWS, "-k", "dynamic", fault="wrong")
    assert result.ret == 0
    result.stdout.fnmatch_lines(["discovery in 1 cell: queued for triage as *"])
    second, date = project.matrix(), first["started"][:10]
    assert changes(second) == {("new", DYNAMIC)}
    assert [cell["shapes"] for cell in second["cells"]] == ["dynamic"]
    assert [(c["shapes"], c["last_run"]) for c in second["earlier"]] == [("static", date)]
    text = (project.path / "reports/latest/matrix.md").read_text()
    assert "1 cells, 8 cases" in text and f"pass 8/8, last run {date}" in text

    # The first night's cases are still there, though the second did not run their cell.
    result = project.oracle(*NEWS, "-k", "static", "-n", "1", fault="wrong")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["regression: toy*went from pass to value, when gain=3"])
    third = project.matrix()
    assert changes(third) == {("regression", STATIC)}
    assert [night["silent"] for night in third["history"]] == [0, 1, 2]
    (finding,) = third["earlier"][0]["findings"]
    assert "toy on planted" in (project.path / "reports/latest" / finding["repro"]).read_text()

    # A retry, with nothing mended, is as red.
    assert project.oracle(*NEWS, "-k", "static", fault="wrong").ret == 1


@pytest.mark.slow
def test_merged_shards_follow_the_previous_night(project):
    for fault, status in (("", 0), ("wrong", 1)):
        shard = ("--oracle-shard=1/1", "--oracle-report=shard", "-k", "static")
        project.oracle(*NEWS, *shard, fault=fault)
        assert main(["merge", "shard"]) == status
    matrix = project.matrix()
    assert [night["silent"] for night in matrix["history"]] == [0, 1]
    assert changes(matrix) == {("regression", STATIC)}


@pytest.mark.slow
def test_a_budget_postpones_cells_and_the_next_night_starts_with_them(project):
    # The first cell always runs, and takes longer than this by its sleep alone.
    short = (*NEWS, "--oracle-budget=1", "--oracle-pack=1", "--oracle-examples=3")
    result = project.oracle(*short, fault="slow")
    assert result.ret == 0 and "the time budget ended: 1 cell" in result.stdout.str()
    first = read(project.path / "reports/latest").matrix
    assert first.complete and len(first.cells) == len(first.postponed) == 1

    assert project.oracle(*short, fault="slow").ret == 0
    second = read(project.path / "reports/latest").matrix
    assert [cell.name for cell in second.cells] == first.postponed
    assert [cell.name for cell in second.earlier] == second.postponed == [first.cells[0].name]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--oracle-fail-on=regresion"], "regression"),
        (["--oracle-fail-on=regression", "--oracle-report=damaged"], "needs the previous report"),
    ],
)
def test_bad_input_is_a_usage_error(project, arguments, words):
    text = '{"format": 1, "seed": 0, "profile": "nightly", "cells": ['
    project.mkdir("damaged").joinpath("matrix.json").write_text(text)
    result = project.oracle(*arguments)
    assert result.ret == 4 and words in result.stderr.str()
