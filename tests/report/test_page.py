"""The report page, in headless Chromium."""

import base64
import gzip
import itertools
import os
import re
import shutil
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright
from sample_matrix import CORE_ML, SCRIPTS, cell, finding, matrix_of, sample

from oracle.core.cause import Cause
from oracle.core.cell import Change
from oracle.core.finding import CaseInfo, Fixed, Input, Workaround
from oracle.core.verdict import Difference
from oracle.discovery.names import catalogue_names
from oracle.report import answer, history, html, markdown
from oracle.report.records import Matrix, Summary
from oracle.report.store import read
from oracle.report.terms import TERMS

HOSTILE = "</script><img src=x onerror=alert(1)>\"'><!-- {{ 7 * 7 }} $&"
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]
UPSAMPLE = "upsample[torch.coreml-static]"
# The tiles and rows of the matrix, as text.
TILES = """() => Object.fromEntries([...document.querySelectorAll('a.tile')].map(
    (tile) => [tile.dataset.cell, tile.textContent.replace(/^\\w+ /, '').trim()]))"""
# Each visible piece of text, with its colour and the nearest background behind it.
COLOURS = """() => [...document.querySelectorAll('body *')].flatMap((each) => {
    const text = [...each.childNodes].filter((n) => n.nodeType === 3).map((n) => n.data).join('');
    if (!each.checkVisibility() || each.closest('.pictures svg')) return [];
    if (!text.trim() && !each.matches('select, [placeholder]')) return [];
    let behind = each;
    const fill = () => getComputedStyle(behind).backgroundColor;
    while (fill() === 'rgba(0, 0, 0, 0)') behind = behind.parentElement;
    for (let up = each; up; up = up.parentElement) {
        const { opacity, backgroundImage } = getComputedStyle(up);
        if (opacity !== '1' || backgroundImage !== 'none') throw Error('not a plain colour');
    }
    const style = getComputedStyle(each, each.placeholder ? '::placeholder' : null);
    return [[text.trim(), each.closest('svg') ? style.fill : style.color, fill()]];
})"""


@pytest.fixture(scope="module")
def tab():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("the page's tests need chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        tab = browser.new_page(offline=True, permissions=["clipboard-read", "clipboard-write"])
        tab.set_default_timeout(10_000)
        yield tab
        browser.close()


@pytest.fixture
def show(tab, tmp_path):
    """Open a page. Whatever the test then does must raise no error and request nothing."""
    path, problems = tmp_path / "index.html", []
    visits = itertools.count()
    listeners = {
        "pageerror": lambda error: problems.append(error),
        "console": lambda message: problems.append(message.text),
        "request": lambda sent: sent.is_navigation_request() or problems.append(sent.url),
    }

    def show(matrix=None, scripts=SCRIPTS, link="", width=1200, scheme="light"):
        path.write_text(html.page(matrix or sample(), scripts), "utf-8")
        tab.set_viewport_size({"width": width, "height": 700})
        tab.emulate_media(color_scheme=scheme)
        # A new query makes it a new page, even where only the fragment differs.
        tab.goto(f"{path.as_uri()}?{next(visits)}{link}")
        tab.wait_for_selector("body.ready", state="attached")
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield show
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert problems == []


def tile(page, name):
    return page.locator(f'.tile[data-cell="{name}"]')


def shown(page):
    return page.locator(".name").all_inner_texts()


def address(page):
    return dict(parse_qsl(urlsplit(page.evaluate("location.href")).fragment))


def choose(page, **fields):
    """Work the controls, without the waits of a real click."""
    for name, value in fields.items():
        page.evaluate(
            """([name, value]) => {
                const radio = document.querySelector(`input[name=${name}][value="${value}"]`);
                if (radio) return radio.click();
                const field = document.querySelector(`[name=${name}]:not([type=radio])`);
                field.value = value;
                field.dispatchEvent(new Event('input', {bubbles: true}));
            }""",
            [name, value],
        )


def counts(page, group="#filters"):
    texts = page.locator(f"{group} label").all_inner_texts()
    return {name: int(count) for name, count in (t.strip().rsplit(" ", 1) for t in texts)}


def test_it_opens_on_one_source_and_on_ordinary_cases_of_one_dtype(show):
    page = show()
    assert page.locator("#controls input").first.get_attribute("name") == "source"
    assert CORE_ML in page.inner_text("#matrix thead")
    assert page.evaluate(TILES) == {
        "add[torch.coreml-static]": "pass 4/4",
        "add[torch.tvm-static]": "pass 4/4",
        "conv2d[torch.coreml-static]": "pass 4/4fixed",
        "conv2d[torch.tvm-static]": "crash! 2/4regression",
        "erf[torch.coreml-static]": "no case",
        "erf[torch.coreml-dynamic]": "unverified 0/4",
        "erf[torch.tvm-dynamic]": "BROKEN",
        "logical_and[torch.tvm-static]": "no float32",
        "relu[torch.tvm-static]": "pass 4/4",
        "relu[torch.tvm-dynamic]": "not run",
        UPSAMPLE: "WRONG 2/4",
        "upsample[torch.coreml-dynamic]": "WRONG 2/4",
        "upsample[torch.tvm-static]": "refused 2/4",
    }
    assert page.locator(".tile.pass").count() == 4
    assert "more failures with int64 data" in page.inner_text("#shown")


def test_another_source_dtype_precision_or_edge_cases_show_only_when_chosen(show):
    page = show()
    choose(page, dtype="int64")
    assert page.evaluate(TILES)["add[torch.tvm-static]"] == "WRONG 1/3"
    choose(page, dtype="float32", cases="all")
    tiles = page.evaluate(TILES)
    assert tiles["add[torch.tvm-static]"] == "pass 8/8"
    assert tiles["add[torch.coreml-static]"] == "WRONG 6/8"
    choose(page, dtype="all")
    assert page.evaluate(TILES)["add[torch.tvm-static]"] == "WRONG 9/11"
    choose(page, dtype="float32", cases="ordinary", precision="float16")
    assert page.evaluate(TILES) == {"upsample[torch.coreml-static-float16]": "pass 4/4"}
    choose(page, precision="float32", route="torch.tvm", source="tf")
    assert page.evaluate(TILES) == {"relu[tf.onnx.tvm-static]": "WRONG 2/4"}


def test_a_filter_counts_the_rows_that_it_shows(show):
    page = show()
    once = ("Silently wrong", "Error", "Refused", "New", "Regressions", "Fixed")
    assert counts(page) == {"All": 6, "Unchecked": 2, **dict.fromkeys(once, 1)}
    for tag, ops in {
        "wrong": ["upsample"],
        "error": ["conv2d"],
        "refused": ["upsample"],
        "unchecked": ["erf", "relu"],
        "new": ["conv2d"],
        "regression": ["conv2d"],
        "fixed": ["conv2d"],
    }.items():
        choose(page, show=tag)
        assert shown(page) == ops
    # upsample is wrong on another route, add on integers, and relu from TensorFlow.
    choose(page, show="wrong", route="torch.tvm")
    assert counts(page)["Silently wrong"] == 0 and shown(page) == []
    page.click("text=Show 3 more ops")
    assert shown(page) == ["add", "relu", "upsample"] and counts(page)["Silently wrong"] == 3
    choose(page, q="relu")
    assert counts(page)["All"] == counts(page)["Silently wrong"] == 1


def test_the_totals_are_those_of_the_terminal(show):
    page = show()
    heading, *rows = answer.table(sample())
    for column, route in enumerate(("torch.coreml", "torch.tvm")):
        (row,) = (each for each in rows if each[1] == route)
        for place, totals in enumerate(
            page.locator("#totals td").nth(column).locator(".totals").all()
        ):
            found = {name: n for n, name in re.findall(r"(\d+) (\w+)", totals.inner_text())}
            expected = [numbers.split(" / ")[place] for numbers in row[2:]]
            assert [found.get(name, "0") for name in heading[2:]] == expected


def test_search_takes_the_names_that_people_use_and_ranks_the_best_first(show):
    cells = [cell(op, "torch.tvm") for op in sorted(catalogue_names())]
    page = show(matrix_of([*cells, cell("mine", "torch.tvm", aliases=["my_alias"])]))
    for query, first in {
        "F.interpolate": ["upsample", "upsample1d", "upsample3d"],
        "torch.nn.functional.interpolate(x, size=(2, 3))": ["upsample"],
        "nn.Conv2d": ["conv2d", "conv2d_same"],
        "LayerNorm": ["layer_norm"],
        "layer norm": ["layer_norm"],
        "aten.native_layer_norm.default": ["layer_norm"],
        "torch.ops.aten.add_.Tensor": ["add"],
        "aten::_softmax": ["softmax"],
        "Gemm": ["linear", "addmm"],
        "onnx::Gather": ["embedding", "index_select"],
        "tf.keras.layers.Dense": ["linear"],
        "UpSampling2D": ["upsample"],
        "tf.reduce_max": ["amax"],
        "mb.resample": ["grid_sample"],
        "mb.select": ["where"],
        "select": ["select", "where"],
        "relu": ["relu", "relu6"],
        "pool": ["max_pool2d"],
        "my_alias": ["mine"],
        "nn.GELU, F.interpolate nn.Linear": ["gelu", "upsample", "linear"],
    }.items():
        choose(page, q=query)
        assert shown(page)[: len(first)] == first, query
    choose(page, q="silu add, nn.Bilinear")
    assert shown(page) == ["silu", "add"]
    assert "No op here is named nn.Bilinear" in page.inner_text("#unmatched")


def test_search_finds_the_words_of_a_finding_in_view(show):
    page = show()
    for query, ops in {
        "FRACTIONAL": ["upsample"],
        "2 of 6 elements are wrong": ["upsample"],
        "31 of 900 elements are wrong": ["upsample"],
        "failed to add it and gave up": [],
        "conv2d stride": ["conv2d"],
        "overflows": [],
    }.items():
        choose(page, q=query)
        assert shown(page) == ops, query
    page.click("text=Show 1 more op")
    assert shown(page) == ["add"]


def test_each_component_lists_its_causes_worst_first(show):
    page = show(link="#view=causes")

    def listed():
        return page.eval_on_selector_all("#cause-lists li", "all => all.map((li) => li.dataset.id)")

    assert listed() == ["tvm-stride", "tvm-resize", "coreml-scale"]
    assert counts(page, "#components") == {"All": 3, "tvm": 2, "coremltools": 1, "tf2onnx": 0}
    assert "off by up to 38%" in page.inner_text("[data-id=coreml-scale]")
    choose(page, component="tvm")
    page.click("text=Show 1 more cause")
    assert listed() == ["tvm-integers", "tvm-stride", "tvm-resize"]
    choose(page, component="coremltools")
    # The edge cause has the larger error.
    assert listed() == ["coreml-scale", "coreml-overflow"]
    page.click("[data-id=coreml-scale] a")
    text = page.inner_text("dialog")
    for fact in ("coremltools, in its converter", "coremltools 9.0", "2 findings in this view"):
        assert fact in text
    assert page.get_attribute("dialog dd a", "href") == "https://example.org/1"
    page.click("#in-view a")
    assert address(page)["finding"] == "coreml-scale" and page.is_visible(".difference")


def test_silent_causes_are_ordered_by_the_size_of_the_error(show):
    sizes = {"small": 0.001, "shape": None, "large": 12.0, "half": 0.5}
    cells = [
        cell(op, "torch.tvm", finding(cause=op, component="tvm", error_size=size))
        for op, size in sizes.items()
    ]
    page = show(matrix_of(cells), link="#view=causes")
    assert page.locator("#cause-lists .size").all_inner_texts() == [
        f"off by up to {size}" for size in ("12 times", "50%", "0.1%")
    ]
    assert page.locator("#cause-lists li").last.get_attribute("data-id") == "shape"


def test_a_finding_shows_its_evidence_and_tells_a_run_rewrite_from_advice(show):
    page = show()
    tile(page, UPSAMPLE).click()
    text = page.inner_text("dialog")
    for fact in (
        *("25% of its bound", "30 of 40", "torch in float64", "Narrowed.", "scale_factor=1.5"),
        *("x: float32[1*, 2, 3]", "mode=nearest", "upsample_nearest_neighbor", "only once"),
        *("ordinary cases (float32)", "38% of the largest", "right on another runtime"),
    ):
        assert fact in text
    assert re.search(r"Rewrite, run\s+gather passes 3 of 4 .* does not always avoid", text)
    assert page.inner_text(".rewrite pre") == "def gather(x):\n    return x[index]"
    assert "Limits: mode is nearest" in page.inner_text(".rewrite")
    assert re.search(r"Advice, not run\s+Pass size instead\.", text)
    assert page.locator("td.bad").all_inner_texts() == ["7*", "nan*"]
    assert page.locator("td.wanted").all_inner_texts() == ["2 ", "4 "]
    assert page.locator("rect.bad").count() == 2
    page.click("#other-routes a >> text=refused")
    assert page.inner_text("#detail-title") == "upsample on TVM"


def test_an_edge_finding_is_one_click_from_its_tile(show):
    page = show()
    tile(page, "add[torch.coreml-static]").click()
    assert page.locator("#in-view .finding").count() == 0
    assert page.locator("#by-dtype .chip").all_inner_texts() == ["pass 4/4", "WRONG 6/8"]
    page.click("#out-of-view .what")
    assert "edge cases only (float32): the result overflows" in page.inner_text("dialog")


def test_back_and_reload_keep_the_view_down_to_the_finding(show):
    page = show()

    def view():
        return page.evaluate(
            """() => [
                [...new FormData(document.querySelector('#controls'))],
                document.querySelector('main').innerText,
                document.querySelector('dialog[open]')?.innerText,
            ]"""
        )

    def open_finding():
        tile(page, "add[torch.coreml-static]").click()
        page.click(".finding .what")

    steps = [
        lambda: choose(page, route="torch.coreml"),
        lambda: page.locator("#search").press_sequentially("add"),
        lambda: choose(page, dtype="all"),
        open_finding,
        lambda: page.click("dialog [data-cause]"),
        lambda: page.click("#close"),
        lambda: page.click("[data-tab=history]"),
    ]
    seen = [view()]
    for step in steps:
        step()
        seen.append(view())
    for number, expected in reversed(list(enumerate(seen[:-1]))):
        page.go_back()
        assert view() == expected
        if number == steps.index(open_finding) + 1:
            chosen = {"source": "torch", "route": "torch.coreml", "dtype": "all", "q": "add"}
            where = {"cell": "add[torch.coreml-static]", "finding": "coreml-overflow"}
            assert address(page) == chosen | where
            page.reload()
            page.wait_for_selector("body.ready", state="attached")
            assert view() == expected and page.is_visible(".finding[open] dl")


def test_links_of_release_0_1_and_links_to_what_is_gone_still_open(show):
    page = show(link="#op=upsample&backend=coreml")
    assert shown(page) == ["upsample"] and CORE_ML in page.inner_text("#detail-title")
    page = show(link="#source=jax&route=gone&dtype=__proto__&cell=gone&view=constructor&show=%")
    assert len(shown(page)) == 6 and not page.is_visible("dialog")


def test_terms_explain_themselves_in_place(show):
    page = show()
    used = set()
    for link in (
        "",
        "view=causes",
        f"cell={UPSAMPLE}",
        "cell=conv2d[torch.tvm-static]",
        "cause=tvm-stride",
    ):
        page.evaluate(
            "link => new Promise((done) => { onhashchange = done; location.hash = link || 'q='; })",
            link,
        )
        used |= set(
            map(
                tuple,
                page.eval_on_selector_all(
                    ".term", "all => all.map((t) => [t.dataset.term, t.title])"
                ),
            )
        )
    assert used <= set(TERMS.items())
    assert {"route", "ordinary", "edge", "cause", "component", "WRONG", "bound"} <= dict(
        used
    ).keys()
    for place, name in (("dialog", "component"), ("#controls", "edge")):
        page.click(f"{place} [data-term={name}]")
        expect(page.locator("#explanation")).to_be_in_viewport(ratio=1)
        assert page.inner_text("#explanation") == TERMS[name]
        page.dispatch_event("#close", "click")


def test_the_script_and_the_issue_are_copied_without_escapes(show):
    page = show(link=f"#cell={UPSAMPLE}&finding=coreml-scale")
    matrix, script = sample(), SCRIPTS["repro/a.py"]
    issue = markdown.issue(matrix, matrix.cells[0], matrix.cells[0].findings[0], script)
    assert "\\" not in issue and "`scale_factor<2 and scale is fractional`" in issue
    for what, expected in {"script": script, "issue": issue}.items():
        page.click(f"[data-copy={what}]")
        expect(page.locator("dialog output")).to_have_text(f"Copied the {what}.")
        assert page.evaluate("navigator.clipboard.readText()") == expected
    page.evaluate("Object.defineProperty(navigator, 'clipboard', {value: undefined})")
    page.click("[data-copy=issue]")
    assert page.evaluate("getSelection().toString()").strip() == issue.strip()


def test_the_keyboard_is_enough(show):
    page = show()
    tile(page, "conv2d[torch.coreml-static]").focus()
    for key in ("ArrowDown", "ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    assert "No compiler." in page.inner_text("dialog")
    page.keyboard.press("Escape")
    expect(tile(page, "erf[torch.tvm-dynamic]")).to_be_focused()
    expect(page).to_have_url(re.compile("#source=torch$"))
    page.keyboard.type("/relu")
    assert shown(page) == ["relu"]


def test_on_a_phone_the_detail_opens_in_view_and_nothing_scrolls_sideways(show):
    page = show(width=360)
    last = tile(page, UPSAMPLE)
    assert "static" in last.inner_text() and page.locator(".route").last.is_visible()
    last.click()
    before = page.evaluate("scrollY")
    for place in ("#detail-title", "#close", ".finding[open] > summary"):
        expect(page.locator(place)).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.querySelector('dialog').scrollWidth") <= 360
    page.go_back()
    expect(last).to_be_in_viewport()
    assert page.evaluate("scrollY") == before > 0
    for view in ("causes", "changes", "history", "about", "ops"):
        page.dispatch_event(f"[data-tab={view}]", "click")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def contrast(*colours):
    """WCAG 2's ratio, of two colours such as "rgb(1, 2, 3)"."""

    def luminance(colour):
        parts = [int(each) / 255 for each in re.fullmatch(r"rgb\((.+)\)", colour)[1].split(",")]
        red, green, blue = (
            c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in parts
        )
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue

    dark, light = sorted(map(luminance, colours))
    return (light + 0.05) / (dark + 0.05)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_meets_wcag_aa(show, scheme):
    assert contrast("rgb(119, 119, 119)", "rgb(255, 255, 255)") == pytest.approx(4.48, abs=0.01)
    page = show(scheme=scheme, link="#q=add, foo")
    page.evaluate("document.querySelectorAll('main details').forEach((each) => each.open = true)")
    found = page.evaluate(COLOURS)
    choose(page, q="")
    for step in (
        *("[name=show][value=wrong]", "[name=show][value=all]", f'.tile[data-cell="{UPSAMPLE}"]'),
        *("dialog .term", "dialog [data-cause]", "#close", '.tile[data-cell^="conv2d[torch.tvm"]'),
        *("#close", *(f"[data-tab={view}]" for view in ("causes", "changes", "history", "about"))),
    ):
        page.dispatch_event(step, "click")
        found += page.evaluate(COLOURS)
    assert len({(colour, behind) for _, colour, behind in found}) > 12
    assert {text for text, *colours in found if contrast(*colours) < 4.5} == set()
    edges = "e => [getComputedStyle(e).borderColor, getComputedStyle(e).backgroundColor]"
    assert contrast(*page.eval_on_selector("#search", edges)) >= 3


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
    changes, fixed = [Change("fix", text, text)], [Fixed("value", text, text)]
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
    assert page.text_content(".name") == page.text_content("main > .remark") == text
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
