"""The page says what was not run, and leads with what real models meet."""

import pytest
from page_controls import TILES, tile
from sample_matrix import cell, finding, matrix_of, two_backends

from oracle.core.cause import Cause
from oracle.core.finding import Workaround
from oracle.report import markdown


def test_it_names_what_was_not_run_and_how_to_run_it(show):
    page = show(two_backends())
    summary = page.inner_text("#not-run summary")
    assert all(each in summary for each in ("openvino", "iree", "int8", "float16", "the op erf"))
    assert "tvm" not in summary and summary in markdown.matrix(two_backends())
    page.click("#not-run summary")
    for command in (
        "pytest --backends openvino",
        "pytest --backends tvm --oracle-routes tf.onnx.tvm",
        "pytest --backends tvm,coreml --oracle-dtypes int8",
    ):
        assert command in page.inner_text("#not-run")


@pytest.mark.parametrize(
    ("link", "words", "has_rows"),
    [
        ("precision=int8", "--oracle-dtypes int8", False),
        (
            "route=torch.openvino",
            "pytest --backends openvino --oracle-routes torch.openvino",
            False,
        ),
        ("op=relu&backend=iree", "pytest --backends iree", False),
        ("source=tf", "no source framework tf", False),
        ("view=causes&component=gone", "no component gone", False),
        ("cell=erf[torch.tvm-static]", "no cell erf[torch.tvm-static]", True),
        ("q=conv2d fp16", "--oracle-dtypes float16 --oracle-ops conv2d", False),
        ("q=conv2d dynamic", "no kind of shapes dynamic", False),
        ("q=['Relu', 'Erf']", "The op erf was not run", True),
        ("cause=gone", "no cause gone", True),
        ("q=conv2d openvino", "pytest --backends openvino", False),
        ("q=conv2d int8", "--oracle-dtypes int8", False),
        ("q=relu, torch.erf", "--oracle-ops erf", True),
    ],
)
def test_a_link_or_a_search_for_what_is_absent_says_so(show, link, words, has_rows):
    page = show(two_backends(), link=f"#{link}")
    assert words in page.inner_text("#absent") and bool(page.evaluate(TILES)) == has_rows
    if not link.startswith(("q=", "cell", "cause")):
        page.click("#absent a")
        assert not page.is_visible("#absent") and page.evaluate(TILES)


@pytest.mark.parametrize(
    ("link", "words"),
    [
        ("q=conv2d tvm int8", "The backend tvm has no int8 cells, since the oracle has no quant"),
        ("route=torch.tvm&precision=int8", "The route torch.tvm has no int8 cells"),
        ("q=conv2d tvm int8 fp16", "The backend tvm has no int8 cells"),
        ("q=cumsum&precision=int8", "The op cumsum has no int8 cells, since its spec"),
        ("q=relu&precision=int8", "--backends tvm,coreml --oracle-dtypes int8 --oracle-ops relu"),
        ("q=conv2d tvm fp16", "pytest --backends tvm --oracle-dtypes float16 --oracle-ops conv2d"),
        ("route=torch.tvm&precision=float16", "--oracle-dtypes float16 --oracle-routes torch.tvm"),
    ],
)
def test_what_was_run_only_in_other_precisions_says_so(show, link, words):
    lossy = [cell("conv2d", "torch.coreml", dtype=name) for name in ("int8", "float16")]
    page = show(matrix_of([*two_backends().cells, *lossy]), link=f"#{link}")
    assert words in page.inner_text("#absent") and not page.evaluate(TILES)
    page = show(matrix_of([*two_backends().cells, *lossy]), link="#q=conv2d coreml int8")
    assert not page.is_visible("#absent") and page.evaluate(TILES)


@pytest.mark.parametrize("link", ["q=conv2d float16", "q=conv2d, relu&precision=float16"])
def test_an_op_that_shares_a_name_does_not_stand_for_one_that_was_not_run(show, link):
    halves = [cell(op, "torch.tvm", dtype="float16") for op in ("conv2d_same", "relu")]
    page = show(matrix_of([*two_backends().cells, *halves]), link=f"#{link}")
    assert "The op conv2d was not run in float16" in page.inner_text("#absent")


@pytest.mark.parametrize(
    ("link", "words"),
    [
        ("source=torch&q=conv2d tf.tflite", "no cell of the route tf.tflite from PyTorch"),
        ("route=torch.coreml&q=relu, silu", "no cell of the op silu from PyTorch"),
    ],
)
def test_what_the_view_leaves_no_cell_of_says_so(show, link, words):
    page = show(matrix_of([*two_backends().cells, cell("conv2d", "tf.tflite")]), link=f"#{link}")
    assert words in page.inner_text("#absent")


def test_a_pass_is_marked_where_its_twin_fails_for_any_shapes(show):
    conditions = {"add": {"scalar": 1e-8}, "sub": {"dynamic": "static"}}
    cells = [cell(op, "torch.tvm", finding(cause=op, clauses=[x])) for op, x in conditions.items()]
    cells += [cell(op, "torch.tvm", shapes="dynamic") for op in conditions]
    page = show(matrix_of(cells))
    marked = [name for name, text in page.evaluate(TILES).items() if "†" in text]
    assert marked == ["add[torch.tvm-dynamic]"]
    tile(page, marked[0]).click()
    page.click("#unmet a")
    assert "static shapes" in page.inner_text("dialog") and page.is_visible(".finding[open]")


def test_a_cause_shows_each_workaround_that_was_run_once(show):
    tried = [Workaround("gathers", 5, 5, by_fix=True)]
    cells = [cell(op, "torch.tvm", finding(cause="c", workarounds=tried)) for op in ("add", "sub")]
    page = show(matrix_of(cells), link="#cause=c")
    commands = page.locator("#run pre").all_inner_texts()
    assert commands == ["oracle fix MODEL --routes torch.tvm -o ship"]


def test_it_names_what_a_precision_was_not_run_for(show):
    cells = [cell(op, x) for op in ("relu", "cumsum") for x in ("torch.tvm", "torch.coreml")]
    cells += [cell("relu", "torch.coreml", dtype=name) for name in ("int8", "float16")]
    page = show(matrix_of(cells))
    # TVM has no quantiser, and cumsum no int8 cells, so nothing is missing in int8.
    assert page.inner_text("#not-run summary").endswith(
        "other ops; float16 for torch.tvm; float16 for cumsum."
    )
    page.click("#not-run summary")
    assert "--oracle-dtypes float16 --oracle-ops cumsum" in page.inner_text("#not-run")


def test_findings_of_one_cause_are_told_apart_by_their_conditions(show):
    twins = [finding(cause="pool", condition=text) for text in ("stride=2", "padding=1")]
    known = Cause(id="pool", title="A window is lost", component="tvm", known=True)
    page = show(matrix_of([cell("add", "torch.tvm", *twins)], [known]))
    page.click("a.tile")
    first, second = page.locator(".finding > summary").all_inner_texts()
    assert "A window is lost" in first and "when stride=2" in first and "when padding=1" in second


def test_causes_that_real_models_meet_come_first_and_kinds_are_counted_apart(show):
    kinds = {"add": "value", "sub": "error", "mul": "unsupported"}
    cells = [
        cell(op, "torch.tvm", finding(x, cause=op, component="tvm")) for op, x in kinds.items()
    ]
    met = Cause(id="mul", title="No product", component="tvm", models=["bert", "vit"])
    page = show(matrix := matrix_of(cells, [met]), link="#view=causes")
    listed = page.eval_on_selector_all("#cause-lists li", "all => all.map((li) => li.dataset.id)")
    assert listed == ["mul", "add", "sub"] and "in 2 real models" in page.inner_text(
        "[data-id=mul]"
    )
    assert "1 silently wrong, 1 error, 1 missing feature" in page.inner_text("#cause-lists h2")
    assert "real models meet: 0 silently wrong, 0 errors, 1 missing feature" in markdown.matrix(
        matrix
    )
    page.click("[data-id=mul] a")
    assert "bert, vit" in page.inner_text("dialog")


def test_a_rewrite_of_the_library_is_shown_as_the_command_that_applies_it(show):
    tried = [Workaround("gathers", 5, 5, by_fix=True), Workaround("", 5, 4, route="torch.onnx.tvm")]
    page = show(matrix_of([cell("add", "torch.tvm", finding(workarounds=tried))]))
    page.click("a.tile")
    assert page.locator(".rewrite pre").all_inner_texts() == [
        f"oracle fix MODEL --routes {route} -o ship" for route in ("torch.tvm", "torch.onnx.tvm")
    ]


def test_the_command_has_what_the_workaround_was_run_with(show):
    options = ["--set", "tvm.pipeline=fused", "--rewrites", "my rewrites.py"]
    tried = [Workaround("mine", 5, 5, by_fix=True, fix_options=options)]
    page = show(matrix_of([cell("add", "torch.tvm", finding(workarounds=tried), shapes="dynamic")]))
    page.click("a.tile")
    assert page.inner_text(".rewrite pre") == (
        "oracle fix MODEL --routes torch.tvm --dynamic 0 --set tvm.pipeline=fused "
        "--rewrites 'my rewrites.py' -o ship"
    )


def test_it_fits_a_phone_on_its_side(show):
    routes = ["torch.tvm", "torch.coreml", "torch.openvino", "torch.executorch", "torch.coreai"]
    cells = [cell("add", route, shapes=x) for route in routes for x in ("static", "dynamic")]
    notes = [f"This is note {number} on how the run was made." for number in range(4)]
    cells += [cell("add", "tf.tflite"), cell("add", "torch.tvm", dtype="float16")]
    page = show(matrix_of(cells, notes=notes), width=844, height=390)
    assert page.evaluate("document.documentElement.scrollWidth") <= 844
    assert page.locator("#matrix tbody tr").first.bounding_box()["y"] < 300
    assert page.locator("select[name=precision]").bounding_box()["width"] > 75
    assert len(page.evaluate(TILES)) == 10 and not page.is_visible("#matrix thead")
