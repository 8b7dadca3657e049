"""The page's search takes pasted code, lists and the names of backends, and drops no op."""

from page_controls import TILES, choose, shown
from sample_matrix import cell, matrix_of, two_backends

CODE = {
    "F.relu(x % 3)": "relu remainder",
    "F.relu(x[mask])": "relu getitem",
    "F.relu(x[:, 1:] > 0)": "relu getitem gt",
    "torch.where(~m & (x>0), x.T, -y)": "where bitwise_not bitwise_and gt permute neg",
    "layers.Dense(32, activation='gelu')(x)": "linear gelu",
    "q @ k": "matmul",
    "out = x + y": "add",
    "return x // 2": "floor_divide",
    "y[:, 0] += x ** 2": "setitem add pow",
    "x[i] == y": "getitem eq",
    "x.float().sum(-1)": "cast sum",
    "def forward(self, x): a, b = x.sum(0) return a": "sum",
    # None of these signs is an op on a tensor.
    "F.softmax(x, dim=-1, *rest, **more)": "softmax",
    "F.silu(x, 1e-5, 2 * 3, [1, 2], x.shape[0])": "silu",
}


def test_every_operator_and_subscript_of_pasted_code_is_found(show):
    ops = sorted({op for text in CODE.values() for op in text.split()})
    page = show(matrix_of([cell(op, "torch.tvm") for op in ops]))
    for query, wanted in CODE.items():
        choose(page, q=query)
        assert shown(page) == wanted.split(), query
        assert not page.inner_text("#unmatched") and not page.is_visible("#absent"), query


def test_a_call_of_no_known_op_shows_none_in_its_place(show):
    page = show(two_backends(), link="#q=x.norm(dim=1)")
    assert "named x.norm" in page.inner_text("#unmatched") and shown(page) == []


def test_a_precision_in_the_search_chooses_the_views(show):
    cells = [cell("relu", "torch.tvm", dtype=name) for name in ("float32", "float16")]
    page = show(matrix_of(cells))
    choose(page, q="relu fp16")
    assert page.input_value("select[name=precision]") == "float16"
    assert "ordinary float16 cases" in page.inner_text("#shown")
    page.click("a.tile")
    assert "pass 4/4 on ordinary float16 cases" in page.inner_text("#verdict")


def test_search_takes_pasted_code_and_lists(show):
    page = show(two_backends())
    for query, first in {
        "F.relu(F.max_pool2d(x, 2))": ["relu", "max_pool2d"],
        "y = torch.tanh(x @ w + b).mean(1)": ["tanh", "mean", "matmul", "add"],
        "['aten.silu.default', \"aten.cumsum.default\"]": ["silu", "cumsum"],
        "{silu, cumsum}": ["silu", "cumsum"],
        "F.silu(x), cumsum": ["silu", "cumsum"],
        "silu, foo, bar, baz, qux": ["silu"],
        "silu foo bar": ["silu"],
    }.items():
        choose(page, q=query)
        assert shown(page)[: len(first)] == first, query
    assert "named foo or bar" in page.inner_text("#unmatched")
    choose(page, q="frobnicate")
    assert "named frobnicate" in page.inner_text("#unmatched")


def test_a_backend_in_a_search_chooses_its_columns(show):
    page = show(two_backends())
    for query, route in {"nn.Conv2d tvm": "torch.tvm", "conv2d on Core ML": "torch.coreml"}.items():
        choose(page, q=query)
        assert shown(page)[0] == "conv2d"
        assert all(route in name for name in page.evaluate(TILES))


def test_a_row_that_does_not_apply_is_not_counted(show):
    cells = [cell(op, "tf.onnx.tvm") for op in ("add", "sub")]
    page = show(matrix_of([*cells, cell("fold", "tf.onnx.tvm", sizes={}, status="not-applicable")]))
    assert shown(page) == ["add", "sub"] and "Of 2 ops" in page.inner_text("#totals")
    choose(page, q="add, fold, sub")
    assert "fold" in shown(page) and page.inner_text("#shown").startswith("2 ops")
