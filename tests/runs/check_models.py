"""Small models for the tests of `oracle check`."""

import torch
from torch import nn
from torch.nn import functional


class Transformer(nn.Module):
    """A spatial transformer with a bilinear decoder."""

    def __init__(self):
        super().__init__()
        self.locate = nn.Sequential(nn.Flatten(), nn.Linear(32, 6), nn.ReLU(inplace=True))

    def forward(self, x):
        grid = functional.affine_grid(self.locate(x).view(-1, 2, 3), x.shape, align_corners=False)
        warped = functional.grid_sample(x, grid, align_corners=False)
        decoded = functional.interpolate(x[..., :2, :2], scale_factor=2.0, mode="bilinear")
        return torch.cat([warped, decoded], 1)


class Blocks(nn.Module):
    def __init__(self):
        super().__init__()
        block = [nn.Linear(4, 4), nn.ReLU(), nn.GELU(), nn.LayerNorm(4)]
        self.body = nn.Sequential(*block, nn.Linear(4, 4), nn.ReLU(), nn.GELU(), nn.Tanh())
        self.offset = nn.Parameter(torch.randn(4))

    def forward(self, x, gain):
        y = self.body(x).view(x.shape[0] * 2, 2).reshape(x.shape[0], 4) * gain + self.offset.cos()
        return {"y": y, "top": y.max(1).values}


class Rolls(nn.Module):
    def forward(self, x):
        return torch.roll(x.sin(), 1, 0).exp()


def transformer():
    return Transformer().eval(), torch.randn(1, 2, 4, 4)


def blocks():
    return Blocks().eval(), {"x": torch.randn(3, 4), "gain": torch.randn(4)}


def training():
    return nn.Dropout(), torch.ones(2)


def no_inputs():
    return nn.ReLU()
