"""A graph's text is stored data: what it may say, and that it says nothing else."""

import pytest

from oracle.graphs.patterns import patterns
from oracle.graphs.reading import read_graph

NESTED = (
    "x = input(batch, 3)\nreturn F.relu(-x @ constant(3, 4) - 2)[:, 1:], x.reshape(x.shape[0], -1)"
)


def test_nested_calls_become_one_op_on_each_line():
    assert str(read_graph(NESTED).tidied()).splitlines() == [
        "x0 = input(batch, 3)",
        "c0 = constant(3, 4)",
        "v0 = torch.neg(x0)",
        "v1 = v0 @ c0",
        "v2 = v1 - 2",
        "v3 = F.relu(v2)",
        "v4 = v3[:, 1:]",
        "v5 = x0.reshape(x0.shape[0], -1)",
        "return v4, v5",
    ]


def test_every_pattern_reads_back_as_it_is_written():
    assert len(patterns()) > 150
    for graph in patterns().values():
        assert read_graph(str(graph)) == graph


def test_a_negative_base_keeps_its_parentheses():
    assert "(-2) ** x" in str(read_graph("x = input(2)\nreturn (-2) ** x"))


@pytest.mark.parametrize(
    "line",
    [
        "return open('file')",
        "return torch.load('file')",
        "return x.numpy()",
        "return torch.add(x, torch.os)",
        "return torch.add(x, x.__class__)",
        "return torch.add(x, [y for y in x])",
        "return torch.add(x, lambda: 1)",
        "return torch.add(x, f'{x}')",
        "return torch.add(x, 9 ** 9 ** 9)",
        "return torch.add(x, x, out=x)",
        "return torch.add(x, **x)",
        "return torch.add(*x)",
        "return x[open]",
        "return torch.to(torch)",
        "return x + unknown",
        "import os",
        "torch = x + 1\nreturn torch",
        "x = x + 1\nreturn x",
        "y = x\nreturn y + 1",
        "return x",
        "y = x + 1",
        "return x +",
        "return x + input(-1)",
        "return x + input(2, dtype='object')",
        "return x + input(2, layout=(0, 1))",
        "return x + input(2, colour='red')",
        "return x + input(open('file'))",
        "return x" + " + 1" * 10_000,
    ],
    ids=lambda line: line[:40],
)
def test_anything_else_is_refused(line):
    with pytest.raises(ValueError):
        read_graph(f"x = input(2)\n{line}")


def test_a_part_has_no_feature_that_the_whole_lacks():
    whole = read_graph("return torch.tanh(F.relu(input(2, 3)) @ constant(3, 4) + constant(4))")
    part = read_graph("return input(2, 3) @ constant(3, 4) + constant(4)")
    swapped = read_graph("return constant(4) + input(2, 3) @ constant(3, 4)")
    assert part.features <= whole.features and not swapped.features <= whole.features
