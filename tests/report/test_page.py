"""The report page's views, filters, search and links."""

import re

from page_controls import TILES, UPSAMPLE, address, choose, counts, shown, tile
from playwright.sync_api import expect
from sample_matrix import CORE_ML, SCRIPTS, cell, finding, matrix_of, sample

from oracle.discovery.names import catalogue_names
from oracle.report import answer, markdown
from oracle.report.terms import TERMS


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
    assert counts(page) == {"All": 5, "Unchecked": 2, **dict.fromkeys(once, 1)}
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

    assert listed() == ["coreml-scale", "tvm-stride", "tvm-resize"]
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
    # A wrong shape has no size, and is worse than any small error.
    listed = page.eval_on_selector_all("#cause-lists li", "all => all.map((li) => li.dataset.id)")
    assert listed == ["large", "shape", "half", "small"]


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
    assert page.is_visible("#absent") and not page.is_visible("dialog")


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
