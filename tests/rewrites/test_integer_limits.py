"""Each rewrite of integer arithmetic is exact over the whole range of its dtype."""

import numpy as np
import pytest
import tensorflow as tf
import torch
from test_edge_values import rewritten

from oracle.frameworks.tf_models import FrozenModel
from oracle.rewrites.editors import EDITORS
from oracle.rewrites.library import rewrites_for

LOWEST = -(2**31)
ENDS = [LOWEST, LOWEST + 1, LOWEST + 500, 2**31 - 1, 2**24 + 1, 0x12345678, -7, 0, 1, 7]
NUMBERS = np.int32([*ENDS, *np.random.default_rng(0).integers(LOWEST, 2**31, 20)])
# Every pair. The lowest number over -1 has no quotient.
DIVIDED = np.meshgrid(NUMBERS, np.int32([x for x in NUMBERS if x not in (0, LOWEST)] + [1000]))
SHIFTED = np.meshgrid(NUMBERS, np.int32([-1, 0, 1, 4, 30, 31, 32, 33, 99]))
TORCH = [
    ("shift_by_a_power", torch.bitwise_left_shift, SHIFTED),
    ("shift_by_a_power", torch.bitwise_right_shift, SHIFTED),
    ("shift_by_a_power", lambda x, _: x >> 32, SHIFTED),
    ("fmod_by_remainder", torch.fmod, DIVIDED),
    ("divide_as_integers", lambda x, y: torch.div(x, y, rounding_mode="trunc"), DIVIDED),
    ("divide_as_integers", lambda x, y: torch.div(x, y, rounding_mode="floor"), DIVIDED),
    ("bits_by_signs", torch.bitwise_xor, DIVIDED),
    ("power_by_multiplying", lambda x, _: x**3, DIVIDED),
]
TENSORFLOW = [
    ("divide_exactly", tf.math.floordiv),
    ("divide_exactly", tf.math.floormod),
    ("divide_exactly", tf.truncatediv),
    ("divide_exactly", tf.truncatemod),
    ("bits_by_signs", tf.bitwise.bitwise_or),
    ("bits_by_halving", tf.bitwise.bitwise_xor),
    ("shift_by_a_power", lambda x, y: tf.bitwise.right_shift(x, 30) + y),
    ("shift_by_a_power", lambda x, y: tf.bitwise.left_shift(x, 3) + y),
    ("narrow_by_arithmetic", lambda x, y: tf.cast(tf.cast(x, tf.int8), tf.int32) + y),
    ("integers_by_selecting", lambda x, y: tf.abs(x) + y),
]


@pytest.mark.parametrize(("name", "function", "arrays"), TORCH)
def test_in_torch(name, function, arrays):
    inputs = tuple(map(torch.tensor, arrays))
    assert torch.equal(rewritten(name, function, inputs)(*inputs), function(*inputs))


@pytest.mark.parametrize(("name", "function"), TENSORFLOW)
def test_in_tensorflow(name, function):
    rewrite, editor, replaced = rewrites_for("tf")[name], EDITORS["tf"], []
    traced = tf.function(lambda x, y: function(x, y), autograph=False)
    graph = traced.get_concrete_function(*map(tf.constant, DIVIDED)).graph.as_graph_def()
    graph = editor.apply(graph, [(rewrite, rewrite.ops)], lambda *site: replaced.append(site))
    (result,) = FrozenModel(graph).run(dict(enumerate(DIVIDED))).values()
    assert replaced
    np.testing.assert_array_equal(result, function(*DIVIDED))
