"""Modules that torch.export refuses, or in which it freezes a branch, as people write them."""

import math

import torch
from torch.nn import functional


class Gate(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(4, 4)

    def forward(self, x, mask=None):
        assert not torch.isnan(x).any(), "the input has a NaN"
        if mask is not None and mask.any():
            x = x * mask
        if x.sum() > 0:
            y = self.linear(x)
        elif float(x.min()) < -3:
            y = x.tanh()
        else:
            y = -x
        return y + 1


class Early(torch.nn.Module):
    def forward(self, x):
        if x.abs().max() < 1e-3:
            return x, x + 1
        x = x / x.abs().max()
        return x.sin(), x.cos() if x.mean() > 0 else x


class Numbers(torch.nn.Module):
    def forward(self, x, lengths):
        if (lengths < 1).any() or (lengths > x.shape[1]).any():
            raise ValueError("a length is out of range")
        longest = int(lengths.max())
        return x[:, :longest] * float(x.mean()) / math.sqrt(x.abs().sum().item() + 1)


class Sizes(torch.nn.Module):
    def forward(self, x):
        x = x.reshape(len(x), -1)
        rest = -x.shape[1] % 4
        if rest:
            x = functional.pad(x, (0, rest))
        return x.cumsum(1)


class Halves(torch.nn.Module):
    def forward(self, x):
        if x.shape[1] > 8:
            return x.sin()
        return x.cos()


class Loop(torch.nn.Module):
    def forward(self, x):
        while x.abs().max() > 1:
            x = x / 2
        return x


class ThroughNumpy(torch.nn.Module):
    def forward(self, x):
        return torch.from_numpy(x.numpy() * 2 + 1)


def gate():
    return Gate().eval(), (torch.randn(2, 4), torch.rand(2, 4) > 0.5)


def early():
    return Early(), torch.randn(2, 3)


def numbers():
    return Numbers(), (torch.randn(2, 9), torch.tensor([3, 5]))


def sizes():
    return Sizes(), torch.randn(3, 6)


def halves():
    return Halves(), torch.randn(2, 5)


def loop():
    return Loop(), 5 * torch.randn(2, 3)


def through_numpy():
    return ThroughNumpy(), torch.randn(2, 3)


class Share(torch.nn.Module):
    def __init__(self, whole_part):
        super().__init__()
        self.whole_part = whole_part

    def forward(self, x):
        if self.whole_part:
            return x[:, : int(x.shape[1] * 0.7)].sum(1)
        return x[:, : math.floor(x.shape[1] * 0.7)].sum(1)


class Peak(torch.nn.Module):
    def forward(self, x):
        peak = x.abs().max().item()
        if peak > 1.0:
            x = x / peak
        return x + 1


class Catches(torch.nn.Module):
    def left(self, x):
        if x[0].abs().sum() == 0:
            raise ValueError("the left channel is silent")
        return x[0]

    def forward(self, x):
        try:
            return self.left(x) * 2
        except ValueError:
            return x[1]


def share():
    return Share(True), torch.randn(2, 12)


def floored_share():
    return Share(False), torch.randn(2, 12)


def peak():
    return Peak(), torch.randn(2, 3)


def catches():
    return Catches(), torch.randn(2, 3)


class Untraceable(torch.nn.Module):
    def forward(self, x):
        if torch.compiler.is_exporting() or torch.jit.is_tracing():
            raise RuntimeError("only in eager mode")
        return x + 1


def untraceable():
    return Untraceable(), torch.randn(2)


class Windows(torch.nn.Module):
    def forward(self, x):
        return functional.pad(x, (0, math.ceil(x.shape[1] / 4) * 4 - x.shape[1]))


def windows():
    return Windows(), torch.randn(2, 6)
