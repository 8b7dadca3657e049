"""Small models that a converter or a runtime gets wrong, each with an input that shows it."""

import torch
from check_models import Function
from torch.nn import functional

GAIN, BIAS = torch.linspace(0.5, 2, 4), torch.linspace(-1, 1, 4)


def normal(*sizes):
    return torch.randn(sizes, generator=torch.Generator().manual_seed(0))


def flipped_norm():
    def call(x):
        d = x.mean(-1, True) - x
        return d / torch.sqrt(d.pow(2).mean(-1, True) + 1e-5) * GAIN + BIAS

    return Function(call), normal(3, 4)


def fourth_power_norm():
    def call(x):
        d = x - x.mean(-1, True)
        return d / torch.sqrt(d.pow(4).mean(-1, True) + 1e-5) * GAIN + BIAS

    return Function(call), normal(3, 4)


def disjoint_clamps():
    return Function(lambda x: x.clamp(-3, -1).clamp(0.5, 2) + x), normal(3, 4)


def angles():
    x = torch.tensor([[0.0, 0.0, -0.0, 1.0, -1.0, 0.0, 2.0]])
    other = torch.tensor([[-1.0, 0.0, -2.0, 0.0, -0.0, 3.0, -2.0]])
    return Function(torch.atan2), (x.repeat(2, 1), other.repeat(2, 1))


def window_sums():
    def call(x):
        return functional.avg_pool2d(x, 3, 2, 1, ceil_mode=True, divisor_override=1)

    return Function(call), normal(2, 2, 8, 9)


def antialiased():
    def call(x):
        return functional.interpolate(x, (12, 12), mode="bilinear", antialias=True)

    return Function(call), normal(2, 3, 32, 32)


def left_padded_attention():
    def call(x, mask):
        places = torch.arange(x.shape[2])
        seen = (places[:, None] >= places) & mask[:, None, None].bool()
        return functional.scaled_dot_product_attention(x, x, x, seen)

    return Function(call), (normal(2, 3, 5, 4), torch.tensor([[0, 0, 1, 1, 1], [1, 1, 1, 1, 1]]))
