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


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def grow(x):
    return x.exp()


class WithHelper(nn.Module):
    def forward(self, x):
        return grow(x)


def with_helper():
    return WithHelper(), torch.randn(3, 2)


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.block = nn.TransformerEncoderLayer(64, 4, 256, activation="gelu", batch_first=True)

    def forward(self, x):
        mask = torch.full((x.shape[1], x.shape[1]), -1e9).triu(1)
        return self.block(x, mask)


def attention():
    return Attention().eval(), torch.randn(2, 12, 64)


def convolutional():
    layers = [nn.Conv2d(3, 32, 3, padding=1), nn.BatchNorm2d(32), nn.SiLU(), nn.MaxPool2d(2)]
    layers += [
        nn.Conv2d(32, 32, 3),
        nn.GroupNorm(4, 32),
        nn.Upsample(scale_factor=1.7, mode="bilinear"),
    ]
    layers += [nn.Conv2d(32, 8, 3, groups=2), nn.InstanceNorm2d(8), nn.ReLU()]
    nn.init.normal_(layers[1].running_mean)
    return nn.Sequential(*layers).eval(), torch.randn(2, 3, 20, 20)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.head = nn.LSTM(16, 32, 2), nn.Linear(32, 10)

    def forward(self, x):
        scores = self.head(self.lstm(x)[0])
        return scores.log_softmax(-1), scores.argmax(-1)


def recurrent():
    return Recurrent().eval(), torch.randn(20, 3, 16)
