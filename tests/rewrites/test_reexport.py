"""A rewritten program keeps what the original had: its sizes, its layouts and its state."""

import io

import pytest
import torch
from torch.export import Dim
from torch.fx.experimental import _config

from oracle.rewrites.torch_program import functional, rewrite_program

pytestmark = pytest.mark.filterwarnings("ignore")


class Joined(torch.nn.Module):
    def forward(self, new, cached, mask):
        return torch.cat([new, cached]) * mask


class Doubled(torch.nn.Module):
    def forward(self, x):
        return x * 2


class Counter(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.tensor([5.0]))

    def forward(self, x):
        return self.total.add_(x) * 2


def reloaded(program):
    torch.export.save(program, file := io.BytesIO())
    return torch.export.load(io.BytesIO(file.getvalue()))


def rewritten(program):
    """Through files, as in `oracle fix`."""
    return reloaded(rewrite_program(functional(reloaded(program)), []))


def inputs_of(program):
    return [node.meta["val"] for node in program.graph.find_nodes(op="placeholder")]


def ramps(*sizes):
    return tuple(torch.arange(float(size)) for size in sizes)


def test_a_size_may_be_the_sum_of_two_others():
    program = torch.export.export(Joined(), ramps(3, 5, 8), dynamic_shapes=[{0: Dim.DYNAMIC}] * 3)
    result = rewritten(rewritten(program)).module()
    assert torch.equal(result(*ramps(2, 9, 11)), Joined()(*ramps(2, 9, 11)))


def test_sizes_that_were_declared_equal_or_double_stay_so():
    size = Dim("size", max=50)
    shapes = [{0: size}, {0: size}, {0: 2 * size}]
    result = rewritten(torch.export.export(Joined(), ramps(3, 3, 6), dynamic_shapes=shapes))
    new, cached, mask = (each.shape[0].node.expr for each in inputs_of(result))
    assert new == cached and mask == 2 * new and result.range_constraints[new].upper == 50


@pytest.mark.parametrize("traced_at", [1, 2])
def test_a_size_stays_dynamic_where_the_example_has_1(traced_at):
    with _config.patch(backed_size_oblivious=traced_at == 1):
        example = torch.ones(traced_at, 3)
        program = torch.export.export(Doubled(), (example,), dynamic_shapes=[{0: Dim.DYNAMIC}])
    program.example_inputs = ((torch.ones(1, 3),), {})
    result = rewritten(program)
    assert result.example_inputs[0][0].shape == (1, 3)
    for batch in (1, 7):
        assert torch.equal(result.module()(torch.ones(batch, 3)), torch.full((batch, 3), 2.0))


@pytest.mark.parametrize("has_example", [True, False])
def test_a_channels_last_input_keeps_its_strides(has_example):
    x = torch.ones(2, 3, 4, 5).to(memory_format=torch.channels_last)
    program = torch.export.export(Doubled(), (x,), dynamic_shapes=[{0: Dim.DYNAMIC}])
    if not has_example:
        program.example_inputs = None
    result = rewrite_program(functional(program), [])
    assert inputs_of(result)[0].stride() == result.example_inputs[0][0].stride() == x.stride()


def test_a_buffer_starts_from_the_same_value_and_is_not_shared():
    program = functional(torch.export.export(Counter(), (torch.ones(1),)))
    result = rewrite_program(program, []).module()
    assert [result(torch.ones(1)).item() for _ in range(2)] == [12, 14]
    assert program.module()(torch.ones(1)).item() == 12
