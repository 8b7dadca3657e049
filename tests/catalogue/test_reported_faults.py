"""Faults from public reports, as cases that general specs can draw."""

import numpy as np
import pytest

from oracle.core.case import Case
from oracle.discovery.catalogue import built_in
from oracle.frameworks.reference import compute_reference
from oracle.generate.space import Space
from oracle.judge.compare import compare

pytest.importorskip("torch")
CATALOGUE = {entry.spec.name: entry.spec for entry in built_in()}


def f32(values):
    return np.array(values, "float32")


G, GAIN = f32([[1, 2, 3], [4, 5, 6]]), f32([2, 3])
# name -> the spec, its parameters, its inputs, the right result, and what a backend gave.
FAULTS = {
    "a write by a tensor of indices is dropped": (
        "setitem",
        {"subscript": ":, index", "value": "broadcast"},
        {"x": G, "selector": np.array([1]), "other": f32([9])},
        [[1, 9, 3], [4, 9, 6]],
        G,
    ),
    "a write through a view is dropped": (
        "view_write",
        {"view": "select", "write": "add_"},
        {"x": G},
        [[13, 16, 19], [12, 15, 18]],
        3 * G,
    ),
    "a view misses a later write": (
        "view_write",
        {"view": "select", "write": "setitem", "written": "base"},
        {"x": G},
        [0, 6, 9],
        [3, 6, 9],
    ),
    "a copy into narrow is dropped": (
        "view_write",
        {"view": "narrow", "write": "copy_", "base": "zeros"},
        {"x": G},
        [[2, 2, 3], [8, 5, 6]],
        G,
    ),
    "repeated indices are not accumulated": (
        "index_put",
        {"accumulate": True},
        {"x": G[0], "first": np.array([0, 2, 2]), "update": f32([10, 20, 30])},
        [11, 2, 53],
        [11, 2, 33],
    ),
    "a write by a mask and a column is dropped": (
        "setitem",
        {"subscript": "rows, 1", "value": "same subscript"},
        {"x": 0 * G.T, "selector": np.array([False, True, True]), "other": G.T - 3},
        [[0, 0], [0, 2], [0, 3]],
        0 * G.T,
    ),
    "a right shift rounds toward zero": (
        "bitwise_shift",
        {"scalar": 1},
        {"x": np.array([-5, -1, 5], "int32")},
        [-3, -1, 2],
        [-2, 0, 2],
    ),
    "irfft to a greater length": (
        "fft",
        {"function": "rfft, irfft", "n": 6},
        {"x": f32([1, 2, 3, 4])},
        np.fft.irfft([10, -2 + 2j, -2], 6),
        None,
    ),
    "means without keepdim are fused as a layer norm": (
        "layer_norm_pattern",
        {"change": "keepdim", "rank": 2},
        {"x": f32([[1, 2], [4, 8]]), "scale": GAIN, "shift": f32([0.5, 0.25])},
        [[0.149, -5.051], [2.254, 2.900]],
        [[-1.5, 3.25], [-1.5, 3.25]],
    ),
    "an RMS norm whose scale is wider than its input": (
        "rms_norm_pattern",
        {"change": "input broadcasts", "rank": 2},
        {"x": f32([[3], [-4]]), "scale": GAIN},
        [[2, 3], [-2, -3]],
        None,
    ),
    "a tiny addend is dropped": ("add", {"scalar": 1e-8}, {"x": f32([0, 2])}, [1e-8, 2], [0, 2]),
}


@pytest.mark.parametrize("name", FAULTS)
def test_the_right_result_is_expected_and_the_wrong_one_is_rejected(name):
    op, params, inputs, right, got = FAULTS[name]
    space = Space(CATALOGUE[op], "torch")
    point = space.nearest(params)
    assert params.items() <= point.items(), "the generator cannot draw this"
    [want] = compute_reference(space.spec, Case(point, {}, [inputs]), "torch", False).runs[0]
    np.testing.assert_allclose(want.value, right, rtol=2e-3)
    if got is not None:
        assert compare([want], [np.array(got, want.dtype)], {}).outcome == "value"
