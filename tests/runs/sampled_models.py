"""Small models with faults from public reports."""

import torch
from check_models import Function
from torch import nn
from torch.nn import functional

SQUARE = torch.tensor([[1.0, 2], [3, 4]])


class WeightOnTheLeft(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.bias = (
            nn.Parameter(SQUARE.clone()),
            nn.Parameter(torch.tensor([10.0, 20])),
        )

    def forward(self, x):
        return self.weight @ x + self.bias


def weight_on_the_left():
    return WeightOnTheLeft(), SQUARE


def wrapping_bytes():
    x, y = (torch.tensor(each, dtype=torch.uint8) for each in ([250, 3], [20, 4]))
    return Function(lambda x, y: x + y), (x, y)


def channels_last_norm():
    x = torch.arange(1.0, 13).reshape(1, 2, 2, 3).contiguous(memory_format=torch.channels_last)
    return Function(lambda x: functional.layer_norm(x, (3,))), x


def large_quotient():
    x, y = (torch.tensor([each], dtype=torch.int32) for each in (2000000001, 7))
    return Function(lambda x, y: torch.div(x, y, rounding_mode="trunc")), (x, y)


def exact_gelu():
    import tensorflow as tf

    return tf.function(lambda x: tf.nn.gelu(x)), tf.constant([-1.0, 0, 1])


def one_channel_conv():
    conv = nn.Conv2d(1, 1, 1, bias=False).eval()
    nn.init.constant_(conv.weight, 2)
    return conv, torch.ones(1, 1, 4, 3).to(memory_format=torch.channels_last)


def scaled_by_size():
    return Function(lambda x: x * (6 / x.shape[0])), torch.tensor([1.0, 2])


def selu_in_place():
    return Function(lambda x: functional.selu(x * 2, inplace=True)), torch.tensor([1.0, -2])


def scalar_input():
    import tensorflow as tf

    return tf.function(lambda x, t: x * t), (tf.constant([1.0, 2]), tf.constant(3.0))


def power_spectrum():
    import tensorflow as tf

    def power(x):
        y = tf.signal.rfft(x)
        return tf.math.real(y) ** 2 + tf.math.imag(y) ** 2

    return tf.function(power), tf.constant([[1.0, 2, 3, 4, 5, 6]])


HEADER = '<ir_version: 9, opset_import: ["": 18]>'
COMPUTED_K = f"""{HEADER}
topk (float[4] x, int64[1] k) => (float[?] values, int64[?] places) {{
    values, places = TopK(x, k)
}}"""
# As torch exports a scripted model: all in one branch, and `squeeze` as a branch of its own.
IN_A_BRANCH = f"""{HEADER}
model (float[1, 2, n] x, bool doubled) => (float[1, 1, 1] y) {{
    y = If(doubled) <then_branch = g1 () => (float[1, 1, 1] twice) {{
        last = Constant<value_ints = [2]>()
        pooled = MaxPool<kernel_shape = [1], strides = [100000]>(x)
        size = Shape<start = 2>(pooled)
        one = Constant<value_ints = [1]>()
        is_one = Equal(size, one)
        flat = If(is_one) <
            then_branch = g2 () => (float[] squeezed) {{
                axes = Constant<value_ints = [2]>()
                squeezed = Squeeze(pooled, axes)
            }},
            else_branch = g3 () => (float[] same) {{ same = Identity(pooled) }}
        >
        rows = Unsqueeze(flat, last)
        weight = Constant<value = float[1, 2, 1] {{2, 2}}>()
        twice = Conv(rows, weight)
    }}, else_branch = g4 () => (float[1, 1, 1] total) {{ total = ReduceMax(x) }}>
}}"""


def packed_nibbles():
    shifts = torch.arange(0, 32, 4, dtype=torch.int32)
    return Function(lambda q: (q[..., None] >> shifts) & 15), torch.tensor([5, 700]).int()


def padded_classes():
    import tensorflow as tf

    return tf.function(lambda ids: tf.one_hot(ids, 3)), tf.constant([0, 2])


def buckets():
    import tensorflow as tf

    return tf.function(lambda ids: ids // 1000), tf.constant([2000, 7])


def hashed_vocabulary():
    table = torch.arange(150.0)
    return Function(lambda ids: table[torch.where(ids < 100, ids, 100 + ids % 50)]), torch.arange(4)


def bit_of_a_word():
    return Function(lambda word, k: (word >> k) & 1), (torch.arange(4), torch.arange(4))


def packed_pair():
    return Function(lambda high, low: high * 65536 + low), (torch.arange(4), torch.arange(4))
