"""Small models with faults from public reports."""

import torch
from check_models import Function
from torch import nn
from torch.nn import functional

SQUARE = torch.tensor([[1.0, 2], [3, 4]])


class WeightOnTheLeft(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.bias = (
            nn.Parameter(SQUARE.clone()),
            nn.Parameter(torch.tensor([10.0, 20])),
        )

    def forward(self, x):
        return self.weight @ x + self.bias


def weight_on_the_left():
    return WeightOnTheLeft(), SQUARE


def wrapping_bytes():
    x, y = (torch.tensor(each, dtype=torch.uint8) for each in ([250, 3], [20, 4]))
    return Function(lambda x, y: x + y), (x, y)


def channels_last_norm():
    x = torch.arange(1.0, 13).reshape(1, 2, 2, 3).contiguous(memory_format=torch.channels_last)
    return Function(lambda x: functional.layer_norm(x, (3,))), x


def large_quotient():
    x, y = (torch.tensor([each], dtype=torch.int32) for each in (2000000001, 7))
    return Function(lambda x, y: torch.div(x, y, rounding_mode="trunc")), (x, y)


def exact_gelu():
    import tensorflow as tf

    return tf.function(lambda x: tf.nn.gelu(x)), tf.constant([-1.0, 0, 1])
