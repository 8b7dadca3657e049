"""A file that differs from its source only on rare inputs, which the two graphs point to."""

import pytest
import torch
from check_models import Function
from torch.nn import functional

from oracle import assert_equivalent

pytestmark = pytest.mark.filterwarnings("ignore")
TABLE = torch.randn(30_000, 2, generator=torch.Generator().manual_seed(0))


def stale(rows):
    return TABLE.index_fill(0, torch.tensor(rows), 0)


def by_position(table):
    return lambda x: x + functional.embedding(torch.arange(x.shape[1]), table[:700].clone())


def in_rows(x, missing):
    return (x * (x != missing).any(-1, keepdim=True)).sum(1)


def guided(last):
    return lambda x, step, flag: torch.where(flag & (step != last) & (x > 1), x * 2, x)


def in_one_pass(x):
    mean = x.mean(-1, keepdim=True)
    return (x - mean) * ((x * x).mean(-1, keepdim=True) - mean * mean + 1e-5).rsqrt()


SPREAD = torch.tensor([[-2.0, 0.5, 1.0, 3.0]]).repeat(16, 1)
IDS, FLOATS = (torch.tensor([[3, 14, 15, 92]]),), (torch.linspace(0.1, 600, 20).reshape(1, 5, 4),)
# The source, what the file computes, the example, and the file's dynamic axes.
PAIRS = {
    "one row of a large table": (lambda x: TABLE[x], lambda x: stale([29_871])[x], IDS, []),
    "a missing value": (lambda x: torch.where(x.isnan(), 1.0, x), lambda x: x * 1, FLOATS, []),
    "a hashed id": (lambda x: x % 1009, lambda x: x.int().long() % 1009, IDS, []),
    "two ids in a row": (
        lambda x: x[:, 1:] * ~((x[:, :-1] == 198) & (x[:, 1:] == 628)),
        lambda x: x[:, 1:] * 1,
        IDS,
        [],
    ),
    "a tie inside": (lambda x: (x / 16).round(), lambda x: (x / 16 + 0.5).floor(), FLOATS, []),
    "a row of a sentinel": (lambda x: in_rows(x, -999), lambda x: x.sum(1), FLOATS, []),
    "three inputs at once": (
        guided(999),
        guided(1000),
        (torch.ones(3), torch.tensor([500]), torch.tensor([False])),
        [],
    ),
    "a clamp of the file's": (torch.log1p, lambda x: x.clamp(max=65504.0).log1p(), FLOATS, []),
    "an id between 2^24 and 2^31": (lambda x: x % 1009, lambda x: x.float().long() % 1009, IDS, []),
    "a sum of times": (lambda x: (x + x) % 7, lambda x: (x.double() + x).long() % 7, IDS, []),
    "a missing value in a sum": (
        lambda x: torch.where(x.sum(1).isnan(), 1.0, x.sum(1)),
        lambda x: x.sum(1),
        FLOATS,
        [],
    ),
    "a large mean": (lambda x: functional.layer_norm(x, (4,)), in_one_pass, (SPREAD,), []),
    "a cap of the source's": (lambda x: x[:, :3000] + 1, lambda x: x + 1, FLOATS, [1]),
    "a cap of the file's": (lambda x: x + 1, lambda x: x[:, :900] + 1, FLOATS, [1]),
    "a single position": (
        lambda x, mask: x * mask,
        lambda x, mask: x * mask * (mask.sum(1, keepdim=True) > 1),
        (torch.ones(1, 300), torch.ones(1, 300, dtype=torch.int64)),
        [],
    ),
    "an empty history": (
        lambda item, mask: item * mask.sum(1, keepdim=True),
        lambda item, mask: item * mask.sum(1, keepdim=True).clamp(min=1),
        (torch.ones(2, 3), torch.ones(2, 5, dtype=torch.int64)),
        [],
    ),
    "a count of the file's": (
        lambda x: x * (x > 9),
        lambda x: x * ((x > 9) & ((x > 9).long().cumsum(1) <= 300)),
        FLOATS,
        [1],
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_the_right_file_passes_and_the_wrong_one_does_not(warm, tmp_path, name):
    source, other, example, axes = PAIRS[name]
    for file, function in (("right.onnx", source), ("wrong.onnx", other)):
        options = {"input_names": ["input0"], "dynamic_axes": {"input0": axes}, "dynamo": False}
        torch.onnx.export(Function(function), example, tmp_path / file, **options)
    assert_equivalent(tmp_path / "right.onnx", example, against=Function(source))
    with pytest.raises(AssertionError, match="NOT EQUIVALENT"):
        assert_equivalent(tmp_path / "wrong.onnx", example, against=Function(source), budget=0)


def test_a_table_of_positions_is_read_to_its_end(warm, tmp_path):
    x, options = torch.ones(1, 4, 2), {"input_names": ["x"], "dynamic_axes": {"x": [1]}}
    wrong = Function(by_position(stale([650])))
    torch.onnx.export(wrong, (x,), tmp_path / "wrong.onnx", dynamo=False, **options)
    with pytest.raises(AssertionError, match=r"at x \[1, 700, 2\]"):
        assert_equivalent(
            tmp_path / "wrong.onnx", x, against=Function(by_position(TABLE)), budget=0
        )


def test_a_changed_row_that_no_probe_reads_is_not_verified(warm, tmp_path):
    def routed(table):
        return Function(lambda x: table[:9].clone()[x.argmax(-1)])

    x = torch.randn(2, 4)
    for file, table in (("right.onnx", TABLE), ("wrong.onnx", stale([7]))):
        torch.onnx.export(routed(table), (x,), tmp_path / file, dynamo=False)
    assert_equivalent(tmp_path / "right.onnx", x, against=routed(TABLE))
    with pytest.raises(AssertionError, match=r"(?s)NOT VERIFIED.*row 7 of"):
        assert_equivalent(tmp_path / "wrong.onnx", x, against=routed(TABLE))
