"""Small models that lose something in float16 or in a few bits."""

import numpy as np
import torch
from torch import nn


class Classifier(nn.Module):
    """Its second layer has a few large weights, so quantising that one costs most."""

    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(64, 64) for _ in range(4))
        self.layers[1].weight.data[:, ::32] = 3
        self.layers[0].weight.data[::32] = self.layers[0].bias.data[::32] = 0

    def forward(self, x):
        for each in self.layers:
            x = each(x.tanh())
        return {"logits": x}


def classifier():
    return Classifier().eval(), torch.randn(16, 64)


class Padded(nn.Module):
    """At padded positions it amplifies any error."""

    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(64, 64)

    def forward(self, x, attention_mask):
        y = self.layer(x)
        return torch.where(attention_mask[..., None] > 0, y, (40 * y).sin())


def padded():
    mask = torch.tensor([[1, 1, 0, 0, 0, 0], [1, 0, 0, 0, 0, 0]])
    return Padded().eval(), {"x": torch.randn(2, 6, 64), "attention_mask": mask}


class Masked(nn.Module):
    """Its fill becomes infinite in float16, and is multiplied by zero."""

    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(16, 16)

    def forward(self, x):
        is_hidden = (x < -1).float()
        return (self.layer(x) + is_hidden * torch.finfo(x.dtype).min).softmax(1)


def masked():
    return Masked().eval(), torch.randn(3, 16)


class Attends(nn.Module):
    """Beside its fill, the mask and the masked scores are nearly the same tensor."""

    def __init__(self):
        super().__init__()
        self.query = nn.Linear(16, 16)

    def forward(self, x):
        mask = (x[:, :6] < -0.5) * -1e4
        return nn.functional.scaled_dot_product_attention(self.query(x), x, x, mask)


def attends():
    return Attends().eval(), torch.randn(6, 16)


class Pools(nn.Module):
    def __init__(self):
        super().__init__()
        self.score, self.value = nn.Linear(32, 8), nn.Linear(32, 32)

    def forward(self, x, attention_mask, fill=-1e4):
        hidden = (1 - attention_mask[..., None].float()) * fill
        return (self.score(x) + hidden).softmax(1).transpose(1, 2) @ self.value(x)


def pools():
    return Pools().eval(), (torch.randn(2, 12, 32), torch.ones(2, 12, dtype=torch.int64))


class Picks(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(32, 32)

    def forward(self, x):
        scores = self.layer(x)
        return scores.argmax(1), x.gather(1, scores.topk(2).indices).sum(1)


def picks():
    return Picks().eval(), torch.randn(8, 32)


def convolutions():
    """Each batch norm is folded into its convolution."""
    layers = []
    for channels in (3, 32):
        norm = nn.BatchNorm2d(32)
        norm.running_var.uniform_(0.2, 3), norm.running_mean.normal_()
        layers += [nn.Conv2d(channels, 32, 3), norm, nn.ReLU()]
    return nn.Sequential(*layers).eval(), torch.randn(1, 3, 8, 8)


def recurrent():
    import keras

    layers = [keras.layers.LSTM(16, return_sequences=True), keras.layers.Dense(16)]
    layers += [keras.layers.Lambda(lambda x: keras.ops.cumsum(x, 1)), keras.layers.Dense(4)]
    model = keras.Sequential([keras.Input((5, 16), batch_size=2), *layers])
    return model, np.random.default_rng(0).standard_normal((2, 5, 16), "float32")


def loop():
    import tensorflow as tf

    rng = np.random.default_rng(0)
    weight = rng.standard_normal((16, 16), "float32") / 4

    @tf.function(input_signature=[tf.TensorSpec((4, 2, 16), name="x")])
    def model(x):
        count = tf.cast(tf.reduce_max(x) > 0, "int32") + 2
        return tf.while_loop(
            lambda step, y: step < count, lambda step, y: (step + 1, tf.tanh(y @ weight)), (0, x)
        )[1]

    return model, rng.standard_normal((4, 2, 16), "float32")


def dense():
    import keras

    layers = [keras.layers.Dense(64, "tanh"), keras.layers.Dense(32)]
    model = keras.Sequential([keras.Input((32,), batch_size=8, name="x"), *layers])
    return model, np.random.default_rng(0).standard_normal((8, 32), "float32")


def normalised():
    """The mean that its norm takes is near zero, and so has far finer steps than its input."""
    import keras

    keras.utils.set_random_seed(0)
    layers = [keras.layers.Dense(128), keras.layers.LayerNormalization(), keras.layers.Dense(32)]
    model = keras.Sequential([keras.Input((32,), batch_size=8, name="x"), *layers])
    return model, np.random.default_rng(0).standard_normal((8, 32), "float32")


def odd_width():
    """Blocks of 32 do not fit the weights of its last layer."""
    import keras

    keras.utils.set_random_seed(0)
    layers = [keras.layers.Dense(48, "tanh"), keras.layers.Dense(8)]
    model = keras.Sequential([keras.Input((3, 32), batch_size=2, name="x"), *layers])
    return model, np.random.default_rng(0).standard_normal((2, 3, 32), "float32")


def pools_an_image():
    """On an input of zeros, each channel is its bias in 12,544 places."""
    layers = nn.Conv2d(3, 8, 1), nn.ReLU(), nn.AdaptiveAvgPool2d(1)
    return nn.Sequential(*layers).eval(), torch.rand(1, 3, 112, 112)


def wide():
    """Its sums are long, and its weights are those of a checkpoint in bfloat16."""
    return nn.Linear(1024, 64).bfloat16().float().eval(), torch.randn(4, 1024)


def disagreement(expected, actual):
    return (expected.argmax(1) != actual.argmax(1)).mean()


def equal_biases():
    """The converter stores equal constants once, so its layers share one."""
    layers = [nn.Linear(128, 128) for _ in range(3)]
    for layer in layers:
        nn.init.constant_(layer.bias, 0.01)
    # An outlier in each block makes this layer the dearest.
    layers[0].weight.data[:, ::32] = 1
    x = torch.randn(8, 128)
    x[:, ::32] = 0
    return nn.Sequential(*layers).eval(), x
