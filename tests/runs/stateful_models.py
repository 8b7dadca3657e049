"""Models whose state is in a buffer, in an input that they write to, or with their caller."""

import torch
from torch import nn


class Stream(nn.Module):
    """A causal convolution that keeps its last samples, a running mean, and a count of calls."""

    def __init__(self, start=0.0):
        super().__init__()
        self.conv = nn.Conv1d(2, 2, 3)
        self.register_buffer("last", torch.zeros(1, 2, 2))
        self.register_buffer("mean", torch.full((2, 1), start))

    def forward(self, x):
        x = torch.cat([self.last, x], 2)
        self.last = x[..., -2:]
        self.mean.mul_(0.5).add_(x.mean((0, 2))[:, None])
        return self.conv(x) - self.mean


def stream():
    return Stream().eval(), torch.randn(1, 2, 5)


def stream_from_one():
    return Stream(1.0).eval(), torch.randn(1, 2, 5)


class Ring(nn.Module):
    """A cache of keys in a buffer, with its own position."""

    def __init__(self):
        super().__init__()
        self.key = nn.Linear(4, 4)
        self.register_buffer("keys", torch.zeros(12, 4))
        self.register_buffer("position", torch.zeros(1, dtype=torch.int64))

    def forward(self, x):
        self.keys.index_copy_(0, self.position % 12, self.key(x))
        self.position += 1
        return (x @ self.keys.T).softmax(-1) @ self.keys


def ring():
    return Ring().eval(), torch.randn(1, 4)


class Delay(nn.Module):
    """It gives the input of two calls ago. Its buffers are only ever assigned."""

    def __init__(self):
        super().__init__()
        self.register_buffer("last", torch.zeros(2, 4))
        self.register_buffer("older", torch.zeros(2, 4))

    def forward(self, x):
        result, self.older, self.last = self.older, self.last, x
        return result


def delay():
    return Delay().eval(), torch.randn(2, 4)


class Grows(nn.Module):
    def forward(self, x, past, mask):
        present = torch.cat([past, x.tanh()], 1)
        return {"y": (present * mask[..., None]).sum(1), "present": present}


def grows():
    return Grows(), (torch.randn(1, 2, 3), torch.randn(1, 5, 3), torch.ones(1, 7))


class Cell(nn.Module):
    """It counts its calls, and a fault may start at a count that no single call is probed with."""

    def __init__(self):
        super().__init__()
        self.cell = nn.GRUCell(3, 3)

    def forward(self, x, h, count):
        return self.cell(x, h), count + 1


def cell():
    return Cell().eval(), (torch.randn(2, 3), torch.zeros(2, 3), torch.tensor([0]))


def gru():
    import keras

    layer = keras.layers.GRU(3, stateful=True, unroll=True, name="gru")
    model = keras.Sequential([keras.Input((2, 2), batch_size=1), layer])
    return model, torch.randn(1, 2, 2).numpy()


def static_cache():
    import transformers
    from transformers.integrations.executorch import TorchExportableModuleWithStaticCache

    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=32, num_hidden_layers=1, **sizes)
    model = transformers.LlamaForCausalLM(config).eval()
    model.generation_config.update(use_cache=True, cache_implementation="static")
    module = TorchExportableModuleWithStaticCache(model, batch_size=1, max_cache_len=12)
    return module, {"input_ids": torch.tensor([[3]]), "cache_position": torch.tensor([0])}


def dynamic_cache():
    model = static_cache()[0].model
    model.generation_config.cache_implementation = None
    with torch.no_grad():
        cache = model(torch.tensor([[3, 4, 5]]), use_cache=True).past_key_values
    return model, {"input_ids": torch.tensor([[6, 7]]), "past_key_values": cache}


class Odd(nn.Module):
    def __init__(self, size, step):
        super().__init__()
        self.register_buffer("held", torch.ones(size))
        self.step = step

    def forward(self, x):
        self.step(self, x)
        return x / self.held.sum()


def written_in_a_branch():
    def step(self, x):
        if x.sum() > self.held:
            self.held.copy_(x.sum())

    return Odd((), step), torch.randn(3)


def growing_buffer():
    def step(self, x):
        self.held = torch.cat([self.held, x.abs()])

    return Odd(0, step), torch.randn(3)
