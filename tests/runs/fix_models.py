"""Small models for the tests of `oracle fix`."""

import torch
from torch import nn
from torch.nn import functional


class Masked(nn.Module):
    """It has the ops of a decoder's mask that Core ML's frontend lacks."""

    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(9, 4)

    def forward(self, ids, *, mask):
        keep = (
            mask.new_ones((), dtype=torch.bool) & (mask > 0) & (ids.diff(prepend=ids[:, :1]) != 9)
        )
        hidden = self.embed(ids)[:, :]
        return {"hidden": hidden * keep.unsqueeze(-1), "first": hidden[:, 0].tanh()}


class Calls(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def masked():
    return Masked().eval(), {"ids": torch.randint(9, (2, 5)), "mask": torch.ones(2, 5).tril(3)}


def windows():
    def shifted(x):
        tiles = x.view(2, 2, 3, 2, 3, 4).permute(0, 1, 3, 2, 4, 5)
        return tiles.expand(2, -1, -1, -1, -1, -1, -1).reshape(16, 9, 4).relu()

    return Calls(shifted).eval(), torch.randn(2, 6, 6, 4)


def fixed_warp():
    grid = torch.rand(1, 3, 3, 2) * 2 - 1
    return Calls(
        lambda x: functional.grid_sample(x, grid, align_corners=False)
    ).eval(), torch.randn(1, 2, 4, 4)


def large_rms_norm():
    return Calls(lambda x: x * torch.rsqrt(x.pow(2).mean(-1, True) + 1e-6)).eval(), torch.randn(
        2, 8
    ) + 400


def attention():
    def attend(x):
        heads = x.view(2, 5, 2, 3).transpose(1, 2)
        y = functional.scaled_dot_product_attention(heads, heads, heads)
        return y.transpose(1, 2).contiguous().view(-1, 6)

    return Calls(attend).eval(), torch.randn(2, 5, 6)


def positive_tanh():
    return Calls(lambda x: x.tanh().exp()).eval(), torch.rand(3, 4) + 0.5
