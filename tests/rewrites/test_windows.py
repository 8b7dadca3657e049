"""IREE fails on a window that leaves a remainder, so the padded rewrites must leave none."""

import pytest
import torch

from oracle.rewrites.aten.windows import conv_without_remainder, max_pool_padded


@pytest.mark.parametrize(("size", "padding"), [(2, 1), (4, 0), (6, 0), (8, 1)])
def test_a_strided_convolution_is_left_with_no_remainder(size, padding):
    x, weight, seen = torch.arange(size).float().reshape(1, 1, -1), torch.ones(1, 1, 3), []

    def conv(x, *args):
        seen.append(x.shape[-1])
        return torch.conv1d(x, *args)

    result = conv_without_remainder.function(conv, x, weight, None, [2], [padding])
    assert torch.equal(result, torch.conv1d(x, weight, None, 2, padding))
    assert seen[-1] == 2 * result.shape[-1] + 1


def test_a_pool_is_left_with_no_remainder():
    class Pool(torch.nn.Module):
        def forward(self, x):
            return max_pool_padded.function(torch.ops.aten.max_pool2d.default, x, [2, 2])

    x = torch.arange(15.0).reshape(1, 1, 3, 5)
    program = torch.export.export(Pool(), (x,))
    pools = program.graph.find_nodes(op="call_function", target=torch.ops.aten.max_pool2d.default)
    assert pools[-1].args[0].meta["val"].shape == (1, 1, 2, 4)
    assert torch.equal(program.module()(x), torch.max_pool2d(x, 2))
