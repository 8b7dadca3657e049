"""torch models on which a simpler check gives a false verdict."""

from dataclasses import dataclass

import torch
from check_models import Function
from torch import nn
from torch.nn import functional

X = torch.arange(1.0, 17).reshape(1, 1, 4, 4)


def pool(x):
    """The ONNX exporter ignores `divisor_override`."""
    return functional.avg_pool2d(x, 2, divisor_override=3)


def beside_a_mask():
    return Function(lambda x: pool(x).masked_fill(torch.eye(2).bool(), -1e9)), X


@dataclass
class Plain:
    y: torch.Tensor


def in_a_dataclass():
    return Function(lambda x: (x + 1, Plain(pool(x)))), X


class Counts(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("n", torch.zeros(()))

    def forward(self, x):
        self.n += 0.2
        return pool(x) + self.n


def with_a_changing_buffer():
    return Counts(), X


def all_nan():
    return Function(lambda x: torch.sqrt(-1 - pool(x).abs())), X


def empty():
    return Function(lambda x: pool(x)[:, :0]), X


def one_output_is_nan():
    return Function(lambda x: (x + 1, torch.sqrt(-1 - x.abs()))), X


def random():
    return Function(lambda x: torch.relu(x) + 0.01 * torch.rand(4, 4)), X


def only_rounding_errors():
    return Function(lambda x: (x + 1e6) - 1e6), torch.rand(4, 4) / 100


def branch_at_one():
    return Function(lambda x: x * 2 if x.shape[1] == 1 else x + 1), torch.randn(2, 3)


def branch_above_16():
    return Function(lambda x: x * 2 if x.shape[1] > 16 else x + 1), torch.randn(2, 8)


def rms_norm():
    norm = Function(lambda x: x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6))
    return norm, torch.full((2, 8), 400.0)


def tied_topk():
    return Function(lambda x: x.topk(3)), torch.ones(2, 40)


def spectrum():
    return Function(torch.fft.rfft), torch.tensor([1.0, 2, 3, 4])


def bfloat16_inside():
    return Function(lambda x: (x.bfloat16() * 2).float()), X


class Branches(nn.Module):
    def forward(self, x):
        return torch.cond(x.sum() > 0, lambda x: functional.logsigmoid(x), lambda x: x * 2, (x,))


def fault_in_the_branch_taken():
    return Branches(), torch.tensor([-20.0, 100])


def fault_in_the_other_branch():
    return Branches(), torch.tensor([-200.0, 100])


def branch_that_no_probe_takes():
    def choose(x):
        return torch.cond(
            (x.sin() + x.cos()).max() > 2, lambda x: x.exp(), lambda x: x.tanh(), (x,)
        )

    return Function(choose), torch.ones(3)


def branch_on_the_data():
    return Function(lambda x: x * 2 if x.sum() > 0 else x + 1), torch.ones(3)
