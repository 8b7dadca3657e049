"""Small models for the audit, and some impostors that are right on the example only."""

import numpy as np
import torch
from torch import nn


class Text(nn.Module):
    """The mean of the embeddings of the tokens that are not padding."""

    def __init__(self):
        super().__init__()
        self.table, self.dense = nn.Embedding(50, 8), nn.Linear(8, 4)

    def forward(self, ids, mask):
        weights = mask.unsqueeze(-1).to(self.dense.weight.dtype)
        return self.dense((self.table(ids) * weights).sum(1) / weights.sum(1)).tanh()


class IgnoresTheMask(Text):
    def forward(self, ids, mask):
        return super().forward(ids, mask.clamp(min=1))


class AssumesRightPadding(Text):
    def forward(self, ids, mask):
        positions = torch.ones_like(mask).cumsum(1)
        return super().forward(ids, positions <= mask.sum(1, keepdim=True))


class LacksTheLastId(Text):
    def forward(self, ids, mask):
        return super().forward(ids.clamp(max=48), mask)


class CutsLongRows(Text):
    def forward(self, ids, mask):
        return super().forward(ids * (torch.ones_like(ids).cumsum(1) <= 32), mask)


class IsSlightlyOff(Text):
    def forward(self, ids, mask):
        return super().forward(ids, mask) * 1.001


class Image(nn.Module):
    """It rejects an image below 4x4."""

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 4, 3)

    def forward(self, x):
        features = nn.functional.max_pool2d(self.conv(x).relu(), 2)
        return {"features": features, "pooled": features.mean((2, 3))}


class SwapsHeightAndWidth(Image):
    def forward(self, x):
        batch, channels, height, width = x.shape
        return super().forward(x.reshape(batch, channels, width, height))


class Remembers(Image):
    """A file with no state is right on the first call only."""

    def __init__(self):
        super().__init__()
        self.register_buffer("last", torch.zeros(()))

    def forward(self, x):
        result = super().forward(x + self.last)
        self.last.copy_(x.mean())
        return result


def text(kind=Text):
    return kind().eval(), (torch.randint(0, 40, (2, 6)), torch.ones(2, 6, dtype=torch.int64))


def image(kind=Image):
    return kind().eval(), (torch.randn(2, 3, 8, 8),)


def remembers():
    return image(Remembers)


def keras_text():
    import keras

    ids = keras.Input((None,), dtype="int32")
    pooled = keras.layers.GlobalAveragePooling1D()(
        keras.layers.Embedding(50, 8, mask_zero=True)(ids)
    )
    model = keras.Model(ids, keras.layers.Dense(4, activation="tanh")(pooled))
    return model, np.random.randint(1, 50, (2, 6), "int32")
