"""The report page, in headless Chromium."""

import base64
import gzip
import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from oracle.core.cell import Cell, Change
from oracle.core.finding import CaseInfo, Finding, Fixed, Input, Workaround
from oracle.core.verdict import Difference
from oracle.report import history, html, markdown
from oracle.report.records import Matrix, Summary

CORE_ML = "Core ML (converter, MIL interpreted)"
HOSTILE = "</script><img src=x onerror=alert(1)>\"'><!-- {{ 7 * 7 }} $&"
SCRIPTS = {"repro/a.py": "import torch\nprint('only once')\n", "repro/b.py": "import tvm\n"}
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]


def finding(kind="value", **fields):
    case = CaseInfo("1", {"mode": "nearest"}, [Input("x", [1, 2, 3], "float32", dynamic=[0])])
    usual = {"stage": "run", "known": True, "origin": "generated", "condition": "always"}
    return Finding(kind=kind, **{"case": case, "repro": "repro/b.py"} | usual | fields)


def cell(op, backend, status="pass", **fields):
    usual = {"route": f"torch.{backend}", "shapes": "static", "cases": 8, "passed": 8}
    return Cell(op=op, backend=backend, status=status, **usual | fields)


def sample():
    wrong = finding(
        condition="scale is fractional",
        repro="repro/a.py",
        call="interpolate(x, scale_factor=1.5)",
        message="2 of 6 elements are wrong",
        difference=Difference(
            "output",
            "[0, 0:2, 0:3]",
            [["1", "2", "3"], ["4", "5", "inf"]],
            [["1", "7", "3"], ["nan", "5", "inf"]],
            [".x.", "x.?"],
        ),
        emitted="%y = upsample_nearest_neighbor(x=%x)",
        workarounds=[Workaround("gather", 4, 3)],
        reason="The scale is rounded.",
        link="https://example.org/1",
    )
    measured = {"worst": 0.25, "coverage": (30, 40), "reference": "torch in float64"}
    crash = finding("crash", known=False, condition="stride=2", gate="regression")
    cells = [
        cell("upsample", "coreml", "partial", passed=5, findings=[wrong], **measured),
        cell("upsample", "coreml", "partial", passed=5, findings=[wrong], shapes="dynamic"),
        cell("upsample", "coreml", dtype="float16", passed=6, unverified=2, notes=["Narrowed."]),
        cell("upsample", "tvm", "unsupported", passed=0, findings=[finding("unsupported")]),
        cell("conv2d", "coreml", fixed=[Fixed("value", "groups=2", "Groups were dropped.")]),
        cell("conv2d", "tvm", "fail", passed=0, findings=[crash]),
        cell("erf", "coreml"),
        cell("erf", "coreml", "unverified", shapes="dynamic", passed=0, unverified=8),
        cell("erf", "tvm"),
        cell("erf", "tvm", "broken", shapes="dynamic", cases=0, passed=0, error="No compiler."),
        cell("relu", "tvm"),
    ]
    return Matrix(
        seed=41,
        profile="nightly",
        complete=False,
        missing=["relu[torch.tvm-dynamic]", "tanh[tf.tflite-static-float16]"],
        environment={"coreml": {"version": "9.0", "scipy": "1.17"}},
        labels={"coreml": CORE_ML, "tvm": "TVM"},
        changes=[Change("version", "tvm", "0.26 to 0.27")],
        history=[Summary(f"2026-01-0{n}T00:00:00", n, {"pass": 10 * n}, 4 - n) for n in (1, 2, 3)],
        cells=cells,
    )


@pytest.fixture(scope="module")
def tab():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("the page's tests need chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        yield browser.new_page(offline=True, permissions=["clipboard-read", "clipboard-write"])
        browser.close()


@pytest.fixture
def show(tab, tmp_path):
    """Open a page. Whatever the test then does must raise no error and request nothing."""
    path, problems = tmp_path / "index.html", []
    listeners = {
        "pageerror": lambda error: problems.append(error),
        "console": lambda message: problems.append(message.text),
        "request": lambda sent: sent.is_navigation_request() or problems.append(sent.url),
    }

    def show(matrix=None, scripts=SCRIPTS, link="", width=1200):
        path.write_text(html.page(matrix or sample(), scripts), "utf-8")
        tab.set_viewport_size({"width": width, "height": 700})
        tab.goto(path.as_uri() + link)
        tab.wait_for_selector("body.ready", state="attached")
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield show
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert problems == []


def tile(page, op, backend):
    return page.locator(f"[data-op={op}] [data-backend={backend}]")


def shown(page):
    return page.locator(".name:visible").all_inner_texts()


def test_the_run_is_described_and_nothing_unchecked_reads_as_a_pass(show):
    page = show()
    text = page.inner_text("body")
    for fact in ("nightly", "seed 41", "48 of 80 cases passed, 10 unverified", "scipy 1.17"):
        assert fact in text
    for fact in ("Incomplete run: 2", "1 broken cell", "tvm: 0.26 to 0.27", "1 cell not run"):
        assert fact in text
    assert page.locator("#matrix > thead th").nth(1).inner_text().split("\n") == [CORE_ML, "9.0"]
    # By row: conv2d, erf, relu, upsample.
    headlines = ["pass", "crash!", "unverified", "BROKEN", "not run", "WRONG", "refused"]
    assert page.locator(".tile b").all_inner_texts() == headlines
    assert page.locator(".tile.pass").count() == 1
    assert page.locator("#history polyline").count() == 3
    assert page.locator("#history tbody td").all_text_contents()[:3] == ["3", "1", "30"]


def test_filters_search_and_notes(show):
    page = show()
    for name, ops in {
        "wrong": ["upsample"],
        "new": ["conv2d"],
        "fixed": ["conv2d"],
        "regression": ["conv2d"],
        "unchecked": ["erf", "relu", "upsample"],
        "": ["conv2d", "erf", "relu", "tanh", "upsample"],
    }.items():
        page.dispatch_event(f"[name=filter][value='{name}']", "click")
        assert shown(page) == ops
    page.check("#show-notes")
    page.fill("#search", "FRACTIONAL core")
    assert shown(page) == ["upsample"]
    expect(page.locator(".notes li")).to_have_text([re.compile(r"1\s+WRONG\s+scale is fractional")])
    page.fill("#search", "fractional tvm")
    assert shown(page) == []
    assert page.is_visible("#nothing")


def test_a_link_opens_a_finding_with_its_evidence_and_repro(show):
    page = show(link="#op=upsample&backend=coreml")
    text = page.inner_text(".panel")
    for fact in (
        *("dynamic float32", "static float16", "25% of bound", "30 of 40", "torch in float64"),
        *("Narrowed.", "static + dynamic", "scale_factor=1.5", "x: float32[1*, 2, 3]", "rounded"),
        *("mode=nearest", "gather passes 3 of 4", "upsample_nearest_neighbor", "only once"),
    ):
        assert fact in text
    assert page.locator(".note").count() == 1
    assert page.locator("td.bad").all_inner_texts() == ["7*", "nan*"]
    assert page.locator("td.wanted").all_inner_texts() == ["2 ", "4 "]
    assert page.locator("rect.bad").count() == 2
    assert page.get_attribute(".panel a", "href") == "https://example.org/1"
    matrix, script = sample(), SCRIPTS["repro/a.py"]
    issue = markdown.issue(matrix, matrix.cells[0], matrix.cells[0].findings[0], script)
    for what, expected in {"script": script, "issue": issue}.items():
        page.click(f"[data-copy={what}]")
        expect(page.locator(".panel output")).to_have_text(f"Copied the {what}.")
        assert page.evaluate("navigator.clipboard.readText()") == expected
    page.evaluate("Object.defineProperty(navigator, 'clipboard', {value: undefined})")
    page.click("[data-copy=issue]")
    assert page.evaluate("getSelection().toString()").strip() == issue.strip()


def test_the_keyboard_is_enough(show):
    page = show()
    tile(page, "conv2d", "coreml").focus()
    for key in ("ArrowRight", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    assert "No compiler." in page.inner_text(".panel")
    assert page.url.endswith("#op=erf&backend=tvm")
    for key in ("Tab", "Escape"):
        page.keyboard.press(key)
    assert page.locator(".panel").count() == 0
    expect(tile(page, "erf", "tvm")).to_be_focused()
    page.keyboard.type("/relu")
    assert shown(page) == ["relu"]


def test_a_phone_names_backends_and_does_not_scroll_sideways(show):
    page = show(link="#op=upsample", width=360)
    assert page.locator(".panel").count() == 2
    assert tile(page, "upsample", "coreml").locator(".backend").bounding_box()["width"] > 100
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_hostile_text_stays_text(show):
    text = HOSTILE
    bad = finding(
        **dict.fromkeys(("stage", "condition", "repro", "call", "message", "reason"), text),
        emitted=text,
        link="javascript:alert(1)//https://",
        case=CaseInfo(text, {text: text}, [Input(text, [1], text)]),
        difference=Difference(text, text, [[text]], [[text]], ["x"]),
        workarounds=[Workaround(text, 1, 1)],
    )
    strings = dict.fromkeys(("route", "dtype", "reference", "error"), text)
    changes, fixed = [Change("fix", text, text)], [Fixed("value", text, text)]
    cells = [
        cell(text, text, "broken", findings=[bad], notes=[text], fixed=fixed, **strings),
        cell(text, text, changes=changes),
    ]
    matrix = Matrix(
        **{"seed": 0, "profile": text, "complete": False, "started": text, "cells": cells},
        **{"environment": {text: {"version": text, text: text}}, "labels": {text: text}},
        **{"notes": [text], "missing": [text], "changes": changes},
        history=[Summary(text, 0, {text: 1}, 0)],
    )
    page = show(matrix, {text: text})
    page.check("#show-notes")
    page.click(".tile")
    assert page.locator("img, [onerror], #matrix a").count() == 0
    assert page.locator("script").count() == 2
    for place in (".name", ".script", ".notes .when", ".note .when", ".remarks pre", ".remark"):
        assert page.locator(place).first.text_content() == text


def test_an_empty_run_says_so(show):
    page = show(Matrix(seed=0, profile="quick", complete=True, cells=[]))
    assert page.is_visible("#nothing")
    assert page.locator("[value=regression], #changes, #history, #incomplete").count() == 0


def test_a_shared_script_is_included_once():
    packed = re.search(r'id="packed">([^<]+)', html.page(sample(), SCRIPTS))[1]
    assert gzip.decompress(base64.b64decode(packed)).count(b"only once") == 1


def test_history_is_plotted_from_zero_with_the_newest_run_at_the_right():
    assert history.Line("", "", [0, 5, 10]).points == [(0, 70), (150, 35), (300, 0)]
    assert history.Line("", "", [0]).points == [(300, 70)]
