"""torch models that are right on their one example, and wrong once converted on another input."""

import torch
from check_models import Function
from torch import nn
from torch.nn import functional


def pads_to_16():
    def pad(x):
        if x.shape[2] % 16:
            x = functional.pad(x, (0, 16 - x.shape[2] % 16))
        return x * 2

    return Function(pad), torch.randn(1, 2, 50)


def halves_when_long():
    def halve(x):
        if x.shape[2] > 64:
            x = x[..., ::2]
        return x + 1

    return Function(halve), torch.randn(1, 2, 50)


def cuts_when_long():
    """The other side of its branch is the same as this one, up to a size of 90."""
    return Function(lambda x: x[:, :90] + 1 if x.shape[1] > 64 else x + 1), torch.randn(1, 50)


def branches_inside_a_branch():
    def tile(x):
        if x.shape[1] > 3 * x.shape[0]:  # noqa: SIM102
            if x.shape[0] >= 96:
                return x * 2
        return x + 1

    return Function(tile), torch.randn(24, 32)


def branches_on_a_square():
    return Function(lambda x: x * 2 if x.shape[0] == x.shape[1] else x + 1), torch.randn(4, 4)


def branches_beyond_reach():
    layers = nn.Sequential(nn.Conv1d(1, 256, 1), nn.ReLU())
    model = Function(lambda x: layers(x) * (2 if x.shape[2] > 5_000_000 else 1))
    model.layers = layers
    return model, torch.randn(1, 1, 8)


def checks_its_length():
    def checked(x):
        if x.shape[1] > 10_000_000:
            raise ValueError("too long")
        assert x.shape[1] % 4 == 0
        return x.reshape(1, -1, 4).sum(-1)

    return Function(checked), torch.randn(1, 8)


def scales_pixels():
    def scale(x):
        if x.max() > 1.5:
            x = x / 255
        return x * 2

    return Function(scale), torch.rand(1, 3, 4, 4)


def checks_its_values():
    def checked(x):
        assert (x >= 0).all()
        return x.sqrt()

    return Function(checked), torch.rand(2, 3)


def pools_zeros():
    return Function(lambda x: functional.avg_pool2d(x, 2, divisor_override=1)), torch.zeros(
        1, 1, 4, 4
    )


def shrinks_zeros():
    def shrink(x):
        return functional.interpolate(x, size=(4, 4), mode="bilinear", antialias=True)

    return Function(shrink), torch.zeros(1, 1, 12, 12)


def attends_without_padding():
    def attend(x, mask):
        causal = torch.ones(x.shape[2], x.shape[2], dtype=torch.bool).tril()
        allowed = causal & mask.bool()[:, None, None, :]
        return functional.scaled_dot_product_attention(x, x, x, attn_mask=allowed)

    return Function(attend), (torch.randn(2, 2, 6, 4), torch.ones(2, 6, dtype=torch.long))


def takes_angles():
    def angles(x):
        corner = x[..., :-1, :-1]
        return torch.atan2(x[..., 1:, :-1] - corner, x[..., :-1, 1:] - corner)

    return Function(angles), torch.rand(1, 1, 8, 8)


def pools_above_a_threshold():
    def pool(x):
        pooled = functional.avg_pool2d(x, 2, divisor_override=1)
        return torch.where(x[..., ::2, ::2] > 50_000, pooled, x[..., ::2, ::2])

    return Function(pool), torch.rand(1, 1, 4, 4)


def needs_positive_values():
    return Function(lambda x, n: x.log().relu() + (n + 7) % n), (torch.rand(3), torch.tensor([2]))


def flattens_an_image():
    def flatten(x):
        b, c, h, w = x.shape
        return x.reshape(b, c, h * w).relu()

    return Function(flatten), torch.randn(2, 3, 4, 5)


class Decoder(nn.Module):
    def __init__(self, cuts_the_mask):
        super().__init__()
        self.key, self.cuts_the_mask = nn.Linear(4, 4), cuts_the_mask

    def forward(self, x, past, mask):
        keys = torch.cat([past, self.key(x)], 1)
        if self.cuts_the_mask and mask.shape[1] < keys.shape[1]:
            mask = functional.pad(mask, (0, keys.shape[1] - mask.shape[1]))
        scores = (x @ keys.transpose(1, 2)).masked_fill(mask[:, None] == 0, -1e9)
        return scores.softmax(-1) @ keys, keys


def _decoder(new, cuts_the_mask):
    inputs = torch.randn(2, new, 4), torch.randn(2, 5, 4), torch.ones(2, 5 + new, dtype=torch.long)
    return Decoder(cuts_the_mask).eval(), inputs


def decodes():
    return _decoder(3, False)


def decodes_with_any_mask():
    return _decoder(3, True)


def decodes_one_token():
    return _decoder(1, False)


def normalises_channels_last():
    x = torch.randn(1, 2, 2, 3).to(memory_format=torch.channels_last)
    return Function(lambda x: functional.layer_norm(x, (3,))), x


def doubles_channels_last():
    return Function(lambda x: x * 2), torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last)


class Stream(nn.Module):
    """A causal convolution that keeps its last two samples."""

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv1d(2, 2, 3)
        self.register_buffer("last", torch.full((1, 2, 2), 0.5))

    def forward(self, x):
        x = torch.cat([self.last, x], 2)
        self.last.copy_(x[..., -2:])
        return self.conv(x)


def streams():
    return Stream().eval(), torch.randn(1, 2, 4)


class Cache(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("keys", torch.zeros(1, 8, 3))

    def forward(self, key, position):
        self.keys.index_copy_(1, position, key)
        return self.keys.sum(1)


def caches():
    return Cache().eval(), (torch.zeros(1, 1, 3), torch.tensor([0]))


def writes_to_an_input():
    model = Function(lambda cache, position, key: cache.index_copy_(1, position, key).sum(1))
    return model, (torch.zeros(1, 8, 3), torch.tensor([0]), torch.zeros(1, 1, 3))


class Remembers(nn.Module):
    def __init__(self, how):
        super().__init__()
        self.how, self.last, self.seen, self.calls = how, None, [], 0

    def forward(self, x):
        if self.how == "smooths":
            self.last = x if self.last is None else (x + self.last) / 2
            return self.last + 1
        if self.how == "lists":
            self.seen.append(x)
            return sum(self.seen) + 1
        if self.how == "counts":
            self.calls += 1
            return x * (2 if self.calls > 100 else 3)
        if self.how == "caches" and self.last is None:
            self.last = torch.arange(x.shape[1]) / 2
        if self.how == "records":
            self.last = x.softmax(1)
        return x + self.last


def _remembers(how):
    return lambda: (Remembers(how).eval(), torch.randn(2, 3))


smooths, lists, counts = map(_remembers, ("smooths", "lists", "counts"))


def counts_in_a_closure():
    frames = 0

    def warm_up(x):
        nonlocal frames
        frames += 1
        return x * (2 if frames > 100 else 3)

    return Function(warm_up), torch.randn(2, 3)


FRAMES = []


def lists_in_a_global():
    return Function(lambda x: FRAMES.append(1) or x * (1 + (len(FRAMES) > 100))), torch.randn(2, 3)


class Deep(nn.Module):
    def __init__(self, gain=1.0):
        super().__init__()
        blocks = (nn.Sequential(nn.Linear(32, 32), nn.GELU(), nn.Linear(32, 32)) for _ in range(12))
        self.blocks, self.gain = nn.ModuleList(blocks), gain

    def forward(self, x):
        for block in self.blocks:
            x = x + block(x)
        return x * self.gain


def deep():
    return Deep().eval(), torch.randn(4, 32)


def pools_by_columns():
    return Function(lambda x: x.flatten(2).softmax(-1).view(x.shape)), torch.randn(1, 2, 4, 4)


def sees_an_image():
    return nn.Conv2d(3, 2, 3).eval(), torch.rand(1, 3, 5, 5)


class HoldsItsPeak(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("peak", torch.tensor([1e12]))

    def forward(self, x):
        self.peak[:1].copy_(torch.maximum(self.peak, x.abs().max()))
        return x / self.peak


def holds_its_peak():
    return HoldsItsPeak(), torch.randn(1, 16)


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.TransformerEncoder(
            nn.TransformerEncoderLayer(8, 2, 8, batch_first=True), 1
        )

    def forward(self, x, padding_mask):
        return self.layers(x, src_key_padding_mask=padding_mask)


def encoder_with_a_fast_path():
    return Encoder().eval(), (torch.randn(2, 5, 8), torch.arange(5) >= torch.tensor([[5], [3]]))


def hashes():
    return Function(lambda ids: ids % 1009), torch.tensor([3, 14, 15, 92])
