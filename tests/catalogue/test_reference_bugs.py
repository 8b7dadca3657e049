"""Faults seen in real backends: the reference gives the right result, and the judge tells."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest

from oracle import Spec
from oracle.core.case import Case
from oracle.discovery.catalogue import built_in
from oracle.frameworks.reference import compute_reference
from oracle.generate.space import Space
from oracle.judge.compare import compare
from oracle.route import MODULES

CATALOGUE = {entry.spec.name: entry.spec for entry in built_in()}


def f32(values):
    return np.array(values, "float32")


def ramp(*shape):
    return np.arange(1, np.prod(shape) + 1, dtype="float32").reshape(shape)


def image(*rows):
    return f32([[rows]])


@dataclass
class Bug:
    spec: Spec
    params: dict[str, Any]
    inputs: dict[str, np.ndarray]
    right: np.ndarray
    # None where the backend raised or crashed.
    got: np.ndarray | None = None
    kind: str = "value"
    source: str = "torch"


def nchw(array):
    return array.transpose(0, 3, 1, 2)


CORNERS = np.stack(np.meshgrid([-1, 0, 1], [-1, 0, 1]), -1)[None].astype("float32")
SAMPLED = image([1, 2.5, 4], [7, 8.5, 10], [13, 14.5, 16])
ANTIALIAS = {"mode": "bilinear", "antialias": True, "scale_factor": None}
# Each input pixel becomes a 3x3 block, 4 apart; the padding crops the first row and column.
BLOCKS = np.kron([[1, 2], [3, 4]], np.pad(np.ones((3, 3)), (0, 1)))

BUGS = {
    "grid_sample loses a column": Bug(
        CATALOGUE["grid_sample"],
        {"align_corners": True},
        {"x": ramp(1, 1, 4, 4), "grid": CORNERS},
        right=SAMPLED,
        got=SAMPLED[..., :2],
        kind="shape",
    ),
    "bilinear takes its scale from the sizes": Bug(
        CATALOGUE["upsample"],
        {"mode": "bilinear", "scale_factor": (1.0, 2.5)},
        {"x": ramp(1, 1, 1, 3)},
        right=image([1, 1.1, 1.5, 1.9, 2.3, 2.7, 3]),
        got=image([1, 8 / 7, 11 / 7, 2, 17 / 7, 20 / 7, 3]),
    ),
    "nearest takes its scale from the sizes": Bug(
        CATALOGUE["upsample"],
        {"mode": "nearest", "scale_factor": (1.0, 2.5)},
        {"x": ramp(1, 1, 1, 3)},
        right=image([1, 1, 1, 2, 2, 3, 3]),
        got=image([1, 1, 2, 2, 2, 3, 3]),
    ),
    "antialias is ignored": Bug(
        CATALOGUE["upsample"],
        ANTIALIAS | {"size": (2, 2)},
        {"x": ramp(1, 1, 5, 5)},
        right=image([7, 9], [17, 19]),
        got=image([5.5, 8], [18, 20.5]),
    ),
    "a float scalar does not promote integers": Bug(
        CATALOGUE["mul"],
        {"dtype": "int64", "scalar": 0.5},
        {"x": np.array([1, 3, 5], "int64")},
        right=f32([0.5, 1.5, 2.5]),
        got=np.zeros(3, "int64"),
        kind="dtype",
    ),
    "add ignores alpha": Bug(
        CATALOGUE["add"],
        {"alpha": 2},
        {"x": f32([1, 2]), "other": f32([10, 20])},
        right=f32([21, 42]),
        got=f32([11, 22]),
    ),
    "a negative index reads before the row": Bug(
        CATALOGUE["select"],
        {"index": -1, "dim": 1},
        {"x": ramp(5, 2)},
        right=f32([2, 4, 6, 8, 10]),
        # The first is stale memory, here as kind as it could be.
        got=f32([2, 2, 4, 6, 8]),
    ),
    "group_norm without a weight": Bug(
        CATALOGUE["group_norm"],
        {"num_groups": 2},
        {"x": ramp(1, 4, 2)},
        right=f32(np.tile([-1.5, -0.5, 0.5, 1.5], 2).reshape(1, 4, 2) / np.sqrt(1.25 + 1e-5)),
    ),
    "true division of integers by zero": Bug(
        CATALOGUE["div"],
        {"dtype": "int64"},
        {"x": np.array([1, 0, 4], "int64"), "other": np.array([0, 0, 2], "int64")},
        right=f32([np.inf, np.nan, 2]),
    ),
    "roll along the batch": Bug(
        CATALOGUE["roll"],
        {"shift": 1, "dim": 0},
        {"x": ramp(3, 2)},
        right=f32([[5, 6], [1, 2], [3, 4]]),
    ),
    "Keras UpSampling2D": Bug(
        Spec(
            "keras",
            inputs=dict,
            tf=lambda tf, p, x: tf.keras.layers.UpSampling2D(2)(x),
            error="exact",
        ),
        {},
        {"x": ramp(2, 1, 2, 1)},
        right=f32([[[1, 1, 2, 2]] * 2, [[3, 3, 4, 4]] * 2])[..., None],
        source="tf",
    ),
    "avg_pool2d ignores divisor_override": Bug(
        CATALOGUE["avg_pool2d"],
        {"kernel_size": 2, "divisor_override": 3},
        {"x": ramp(1, 1, 4, 4)},
        right=image([14, 22], [46, 54]) / 3,
        got=image([3.5, 5.5], [11.5, 13.5]),
    ),
    "relu is fused into a negative clamp": Bug(
        CATALOGUE["clamp_clamp"],
        {"first": (-3, -1), "second": "relu"},
        {"x": f32([-5, -2, 5])},
        right=f32([0, 0, 0]),
        got=f32([-1, -1, -1]),
    ),
    "logsigmoid underflows": Bug(
        CATALOGUE["logsigmoid"],
        {},
        {"x": f32([-20, -17])},
        right=f32([-20, -17]),
        got=f32([-np.inf, -16.23]),
    ),
    "floor_divide truncates": Bug(
        CATALOGUE["floor_divide"],
        {"dtype": "int32"},
        {"x": np.array([-7, 7], "int32"), "other": np.array([2, -2], "int32")},
        right=np.array([-4, -4], "int32"),
        got=np.array([-3, -3], "int32"),
        source="tf",
    ),
    "SAME with a stride above the kernel starts late": Bug(
        CATALOGUE["conv2d"],
        {"kernel_size": 1, "stride": 4, "padding": "same", "channels": 2, "filters": 2},
        {"x": nchw(ramp(1, 8, 8, 2)), "weight": f32(np.eye(2)).reshape(2, 2, 1, 1)},
        right=nchw(f32([[[[1, 2], [9, 10]], [[65, 66], [73, 74]]]])),
        got=nchw(f32([[[[19, 20], [27, 28]], [[83, 84], [91, 92]]]])),
        source="tf",
    ),
    "softplus saturates": Bug(
        CATALOGUE["softplus"],
        {},
        {"x": f32([100])},
        right=f32([100]),
        got=f32([88.376]),
        source="tf",
    ),
    "conv_transpose2d is too large with output_padding": Bug(
        CATALOGUE["conv_transpose2d"],
        {"kernel_size": 3, "stride": 4, "padding": 1, "output_padding": 2},
        {"x": ramp(1, 1, 2, 2), "weight": np.ones((1, 1, 3, 3), "float32")},
        right=image(*BLOCKS[1:, 1:]),
        got=image(*BLOCKS),
        kind="shape",
    ),
    "antialias is ignored on one axis": Bug(
        CATALOGUE["upsample"],
        ANTIALIAS | {"size": (1, 2)},
        {"x": image([0, 0, 0, 8])},
        right=image([0, 24 / 7]),
        got=image([0, 4]),
    ),
    "reciprocal adds an epsilon": Bug(
        CATALOGUE["reciprocal"],
        {},
        {"x": f32([1e-4])},
        right=f32([10000]),
        got=f32([5000]),
    ),
    "avg_pool2d counts what ceil_mode adds": Bug(
        CATALOGUE["avg_pool2d"],
        {"kernel_size": 2, "stride": 2, "ceil_mode": True},
        {"x": ramp(1, 1, 3, 3)},
        right=image([3, 4.5], [7.5, 9]),
        got=image([3, 2.25], [3.75, 2.25]),
    ),
}


def expected(bug, eager):
    pytest.importorskip(MODULES[bug.source])
    case = Case(Space(bug.spec, bug.source).pinned(bug.params), {}, [bug.inputs])
    return compute_reference(bug.spec, case, bug.source, eager).runs[0]


either_route = pytest.mark.parametrize("eager", [False, True], ids=["converted", "eager"])


@either_route
@pytest.mark.parametrize("name", BUGS)
def test_the_right_result_is_expected_and_passes(name, eager):
    bug = BUGS[name]
    [want] = expected(bug, eager)
    assert (want.value.shape, want.dtype) == (bug.right.shape, bug.right.dtype.name)
    np.testing.assert_allclose(want.value, bug.right, rtol=2e-7)
    assert compare([want], [bug.right], {}).outcome == "pass"


@either_route
@pytest.mark.parametrize("name", [name for name, bug in BUGS.items() if bug.got is not None])
def test_the_wrong_result_is_rejected(name, eager):
    bug = BUGS[name]
    assert compare(expected(bug, eager), [bug.got], {}).outcome == bug.kind


def test_logsigmoid_is_rejected_without_its_infinity():
    bug = BUGS["logsigmoid underflows"]
    assert compare(expected(bug, False), [f32([-20, -16.23])], {}).outcome == "value"
