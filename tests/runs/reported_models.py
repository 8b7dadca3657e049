"""Small models with faults that people have reported in converters, or close neighbours."""

import torch
from check_models import Function

G = torch.tensor([[1.0, 2, 3], [4, 5, 6]])
GAIN, BIAS = torch.tensor([2.0, 3]), torch.tensor([0.5, 0.25])


def put_a_column():
    def call(x, i, v):
        y = x.clone()
        y[:, i] = v
        return y

    return Function(call), (G, torch.tensor([1]), torch.tensor([9.0]))


def add_through_a_row():
    def call(x):
        y = x * 1
        y[0].add_(10)
        return y

    return Function(call), G


def read_a_stale_row():
    def call(x):
        y = x * 2
        row = y[0]
        y[0, 1] = -1.0
        return row + 0.5

    return Function(call), G


def copy_through_narrow():
    def call(x):
        y = torch.zeros(2, 3)
        y.narrow(1, 0, 1).copy_(x[:, 2:])
        return y + x

    return Function(call), G


def accumulate_twice():
    inputs = torch.tensor([1.0, 2, 3]), torch.tensor([0, 2, 2]), torch.tensor([10.0, 20, 30])
    return Function(lambda x, i, v: x.index_put((i,), v, accumulate=True)), inputs


def put_under_a_mask():
    def call(x):
        y = torch.zeros(3, 2)
        y[x > 0, 1] = x[x > 0]
        return y

    return Function(call), torch.tensor([-1.0, 2, 3])


def shift_negatives():
    return Function(lambda x: x >> 1), torch.tensor([-5, -1, 5], dtype=torch.int32)


def longer_inverse_transform():
    return Function(lambda x: torch.fft.irfft(torch.fft.rfft(x), n=6)), torch.arange(1.0, 5)


def almost_a_layer_norm():
    def call(x):
        d = x - x.mean(-1)
        return d / torch.sqrt(d.pow(2).mean(-1) + 1e-5) * GAIN + BIAS

    return Function(call), torch.tensor([[1.0, 2], [4, 8]])


def almost_an_rms_norm():
    norm = Function(lambda x: x / torch.sqrt(x.pow(2).mean(-1, True) + 1e-5) * GAIN)
    return norm, torch.tensor([[3.0], [-4]])


def small_epsilon():
    return Function(lambda x: x / (x + 1e-8)), torch.tensor([0.0, 2])
