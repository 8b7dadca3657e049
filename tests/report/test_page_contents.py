"""The report page for other runs: with changes or history, broken, old, empty or with odd text."""

import base64
import gzip
import re
from pathlib import Path
from urllib.parse import urlencode

from page_controls import TILES, address, choose
from sample_matrix import SCRIPTS, cell, finding, matrix_of, sample

from oracle.core.cause import Cause
from oracle.core.cell import ReportChange
from oracle.core.finding import CaseInfo, Input, PassingKnown, Workaround
from oracle.core.verdict import Difference
from oracle.report import history, html
from oracle.report.records import Matrix, Summary
from oracle.report.store import read

HOSTILE = "</script><img src=x onerror=alert(1)>\"'><!-- {{ 7 * 7 }} $&"


def test_changes_link_to_their_cells(show):
    page = show()
    page.click("text=Changes (3)")
    headings = page.locator("#changes h3").all_inner_texts()
    assert headings == ["Regressions (1)", "Fixes (1)", "Versions (1)"]
    assert "tvm: 0.26 to 0.27" in page.inner_text("#changes")
    assert page.locator("#changes a[href]").count() == 2 and not page.is_visible("#matrix")
    page.click("#changes a[href]")
    assert "crash" in page.inner_text("#verdict") and address(page)["view"] == "changes"


def test_a_new_finding_is_announced_even_if_the_view_leaves_it_out(show):
    new = finding(known=False, ordinary=False, cause="old-bug", component="tvm")
    page = show(matrix_of([cell("add", "torch.tvm"), cell("add", "tf.onnx.tvm", new)]))
    assert "1 new finding" in page.inner_text("#new") and page.locator(".tile.wrong").count() == 0
    page.click("#new a")
    page.click(".tile.wrong")
    assert "New, and matches the known cause old-bug" in page.inner_text("dialog")


def test_history_leads_with_ordinary_cases_for_the_runs_that_have_them(show):
    page = show(link="#view=history")
    captions = page.locator("#history figcaption").all_inner_texts()
    assert captions[0] == "Cells that pass on ordinary cases 35" and len(captions) == 5
    lengths = page.eval_on_selector_all("polyline", "all => all.map((line) => line.points.length)")
    assert lengths == [2, 2, 3, 3, 3]
    rows = [row.split() for row in page.locator("#history tbody tr").all_inner_texts()]
    assert rows[0][2:] == ["3", "35", "0", "1", "30"] and not rows[-1][3].isdigit()


def test_broken_and_missing_cells_are_listed(show):
    page = show()
    assert "Incomplete run: 2" in page.inner_text("#incomplete")
    assert "1 broken cell" in page.inner_text("#broken")
    for section, fact in (
        ("#incomplete", "tanh[tf.tflite-static-float16]"),
        ("#broken", "No compiler."),
    ):
        assert fact not in page.inner_text(section)
        page.click(f"{section} summary")
        assert fact in page.inner_text(section)
    page.click("#broken a")
    assert "BROKEN" in page.inner_text("#verdict")
    page.click("#close")
    choose(page, source="tf", precision="float16")
    assert page.evaluate(TILES) == {"tanh[tf.tflite-static-float16]": "not run"}
    page.click("[data-tab=about]")
    assert all(fact in page.inner_text("#about") for fact in ("nightly", "seed 41", "scipy 1.17"))


def test_a_report_of_release_0_1_claims_no_ordinary_status(show):
    report = read(Path(__file__).parents[1] / "stored" / "format-1")
    page = show(report.matrix, report.scripts, "#cases=ordinary&dtype=float32")
    assert page.is_visible("#unclassified") and "on all cases" in page.inner_text("#shown")
    assert (
        page.locator("#cases-control:visible, #dtype-control:visible, [data-tab=causes]").count()
        == 0
    )
    page.locator(".tile.wrong").first.click()
    text = page.text_content("dialog").lower()
    assert "copy script" in text and not re.search("ordinary|edge case|undecided", text)


def test_hostile_text_stays_text(show):
    text = HOSTILE
    bad = finding(
        **dict.fromkeys(("stage", "condition", "repro", "call", "message", "reason"), text),
        emitted=text,
        link="javascript:alert(1)//https://",
        case=CaseInfo(text, {text: text}, [Input(text, [1], text)]),
        difference=Difference(text, text, [[text]], [[text]], ["x"]),
        workarounds=[Workaround(text, 1, 1, text, text)],
        **dict.fromkeys(("cause", "component", "edge", "workaround"), text),
        **{"experiments": [text], "dtypes": [text], "ordinary_dtypes": [text]},
    )
    strings = dict.fromkeys(("dtype", "reference", "error", "source"), text)
    changes, fixed = [ReportChange("fix", text, text)], [PassingKnown("value", text, text)]
    cells = [
        cell(text, text, bad, status="broken", notes=[text], fixed=fixed, **strings),
        cell(text, text, changes=changes, aliases=[text]),
    ]
    matrix = Matrix(
        **{"seed": 0, "profile": text, "complete": False, "started": text, "cells": cells},
        **{"environment": {text: {"version": text, text: text}}, "labels": {text: text}},
        **{"notes": [text], "missing": [text], "changes": changes},
        causes=[Cause(id=text, title=text, component=text, link=text, versions={text: text})],
        history=[Summary(text, 0, {text: 1}, 0)],
    )
    page = show(matrix, {text: text}, "#" + urlencode({"source": text, "precision": text}))
    assert page.text_content(".name") == page.text_content("#notes p") == text
    page.click("a.tile")
    for place in (".script", ".what", ".rewrite pre", ".advice p", "dialog [data-cause]"):
        assert page.text_content(place) == text
    for then in ("dialog [data-cause]", "#close", "[data-tab=causes]"):
        assert page.locator("img, [onerror], a[href]:not([href^='#'])").count() == 0
        page.click(then)
    assert page.text_content("#cause-lists a") == text
    page.fill("#search", text)
    assert page.locator("script").count() == 2 and page.locator("img").count() == 0


def test_an_empty_run_says_so(show):
    page = show(Matrix(seed=0, profile="quick", complete=True, cells=[]))
    assert all(text in page.inner_text("main") for text in ("No ops to", "NOTHING WAS VERIFIED"))
    assert page.locator("[value=regression], #changes, #history, #incomplete").count() == 0


def test_a_shared_script_is_included_once():
    packed = re.search(r'id="packed">([^<]+)', html.page(sample(), SCRIPTS))[1]
    assert gzip.decompress(base64.b64decode(packed)).count(b"only once") == 1


def test_history_is_plotted_from_zero_with_the_newest_run_at_the_right():
    assert history.Line("", "", [0, 5, 10]).points == [(0, 70), (150, 35), (300, 0)]
    assert history.Line("", "", [0]).points == [(300, 70)]
