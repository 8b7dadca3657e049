"""Where MIL is vague, silent, strict, or simply unlike torch."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from oracle.mil import Invalid, Unverified


def image(*values):
    return np.array(values, np.float32).reshape(1, 1, 1, -1)


def readings(result):
    assert isinstance(result, Unverified)
    return [reading.ravel().tolist() for reading in result.readings]


def test_mod_is_unverified_only_for_mixed_signs(run, mb):
    def body(x, y):
        return mb.mod(x=x, y=y)

    assert run(body, x=[7, -7, -6], y=[3, -3, 3])[0].tolist() == [1, -1, 0]
    assert readings(run(body, x=[-7], y=[3])[0]) == [[2], [-1]]


def test_round_is_unverified_only_where_the_tie_rules_differ(run, mb):
    assert run(lambda x: mb.round(x=x), x=[0.5, 2.5, 1.6])[0].tolist() == [0, 2, 2]
    assert readings(run(lambda x: mb.round(x=x), x=[1.5])[0]) == [[2], [1]]


def test_readings_that_meet_again_are_verified(run, mb):
    def body(x):
        order = mb.argsort(x=x)
        return order, mb.gather_along_axis(x=x, indices=order)

    order, values = run(body, x=[1.0, 3.0, 1.0])
    assert readings(order) == [[1, 0, 2], [1, 2, 0]]
    assert values.tolist() == [3, 1, 1]


def test_one_question_gets_one_answer_and_two_are_combined(run, mb):
    def body(x):
        rest = mb.mod(x=x, y=4.0)
        return mb.sub(x=rest, y=mb.mod(x=x, y=4.0)), mb.add(x=rest, y=mb.round(x=x))

    same, mixed = run(body, x=[-1.5])
    assert same.tolist() == [0]
    assert sorted(readings(mixed)) == [[-3.5], [-2.5], [0.5], [1.5]]


def test_a_program_invalid_under_one_reading_only_is_unverified(run, mb):
    def body(x, i):
        return mb.gather(x=x, indices=mb.mod(x=i, y=3))

    assert readings(run(body, x=[1.0, 2.0, 3.0], i=[-1])[0]) == []
    assert isinstance(run(body, x=[1.0], i=[-1])[0], Invalid)


def test_nearest_upsampling_is_unverified_only_where_the_scale_matters(run, mb):
    def upsample(scale):
        body = lambda x: mb.upsample_nearest_neighbor(x=x, scale_factor_width=scale)  # noqa: E731
        return run(body, x=image(1, 2, 3))[0]

    assert upsample(2.5).ravel().tolist() == [1, 1, 1, 2, 2, 3, 3]
    assert readings(upsample(2.2)) == [[1, 1, 2, 2, 3, 3], [1, 1, 1, 2, 2, 3]]


def test_a_nearest_resample_is_unverified_only_at_a_tie(run, mb):
    def body(x, at):
        return mb.resample(
            x=x,
            coordinates=at,
            sampling_mode="nearest",
            padding_mode="border",
            padding_value=0.0,
            coordinates_mode="unnormalized",
            align_corners=False,
        )

    assert run(body, x=image(1, 2), at=image(0.6, 0))[0].item() == 2
    assert readings(run(body, x=image(1, 2), at=image(0.5, 0))[0]) == [[2], [2], [1]]


UNDEFINED = {
    "integer division by zero": lambda mb, x: mb.floor_div(x=x, y=0),
    "overflow in mul": lambda mb, x: mb.mul(x=x, y=2**30),
    "overflow in pow": lambda mb, x: mb.pow(x=x, y=64),
    "overflow in cast": lambda mb, x: mb.cast(x=mb.mul(x=x, y=100), dtype="int8"),
    "one_hot out of range": lambda mb, x: mb.one_hot(indices=x, one_hot_vector_size=2),
}


@pytest.mark.parametrize("name", UNDEFINED)
def test_undefined_results_are_unverified(run, mb, name):
    assert isinstance(run(lambda x: UNDEFINED[name](mb, x), x=[1, 2])[0], Unverified)


def ones(*shape):
    return np.ones(shape, np.float32)


# Each of these builds on symbolic sizes, and breaks a rule at shape (1, 2, 3, 3).
BROKEN = {
    "reshape": lambda mb, x: mb.reshape(x=x, shape=[4, -1]),
    "add": lambda mb, x: mb.add(x=x, y=ones(2)),
    "concat": lambda mb, x: mb.concat(values=[x, mb.transpose(x=x, perm=[0, 2, 1, 3])], axis=0),
    "matmul": lambda mb, x: mb.matmul(x=x, y=ones(4, 2)),
    "max_pool": lambda mb, x: mb.max_pool(x=x, kernel_sizes=[4, 4], pad_type="valid"),
    "pad": lambda mb, x: mb.pad(x=x, pad=[3, 0], mode="reflect"),
    "slice_by_size": lambda mb, x: mb.slice_by_size(x=x, begin=[0, 0, 0, 2], size=[1, 1, 1, 2]),
    "split": lambda mb, x: mb.split(x=x, axis=3, num_splits=2),
}


@pytest.mark.parametrize("op_type", BROKEN)
def test_sizes_that_break_a_rule_are_invalid(run, mb, op_type):
    result = run(lambda x: BROKEN[op_type](mb, x), dynamic=True, x=ones(1, 2, 3, 3))[0]
    assert isinstance(result, Invalid) and result.reason.startswith(f"{op_type}: ")


def test_negative_indices_end_with_ios16(run, mb):
    def body(x, i):
        return mb.gather(x=x, indices=i)

    assert run(body, opset="iOS16", x=[1.0, 2.0], i=[-1])[0].tolist() == [2]
    assert isinstance(run(body, opset="iOS17", x=[1.0, 2.0], i=[-1])[0], Invalid)


def test_inverse_adds_its_epsilon(run, mb):
    assert_allclose(run(lambda x: mb.inverse(x=x), x=[1e-4])[0], [5000], rtol=1e-6)


def test_ceil_mode_without_padding_keeps_a_window_beyond_the_input(run, mb):
    def body(x):
        return mb.max_pool(
            x=x, kernel_sizes=[1, 1], strides=[1, 2], pad_type="valid", ceil_mode=True
        )

    assert run(body, x=image(1, 2))[0].ravel().tolist() == [1, -np.inf]


@pytest.mark.parametrize(
    ("mode", "grid"),
    [
        ("STRICT_ALIGN_CORNERS", [0, 0.25, 0.5, 0.75, 1]),
        ("STRICT_ALIGN_CORNERS", [0]),
        ("ALIGN_CORNERS", [0.5]),
        ("DEFAULT", [0, 0.4, 0.8, 1, 1]),
        ("OFFSET_CORNERS", [0.1, 0.3, 0.5, 0.7, 0.9]),
        ("UNALIGN_CORNERS", [0, 0.1, 0.5, 0.9, 1]),
    ],
)
def test_sampling_modes_give_the_grids_of_their_definition(run, mb, mode, grid):
    def body(x):
        return mb.resize_bilinear(x=x, target_size_width=len(grid), sampling_mode=mode)

    assert_allclose(run(body, x=image(0, 1))[0].ravel(), grid, rtol=1e-6)


SQUARES = np.arange(1, 33, dtype=np.float32).reshape(2, 1, 4, 4)
CROP = {"target_height": 2, "target_width": 2, "sampling_mode": "ALIGN_CORNERS"}


def test_crop_resize_pads_beyond_the_image(run, mb):
    # The boxes and values of Apple's iOS17 test, with the last box on a second image.
    boxes = np.float32([[0.1, 0.3, 1.3, 1.0], [0.5, 1.8, 1.0, 0.3], [0.0, 0.4, 0.6, 0.7]])
    options = {"box_indices": [0, 0, 1], "normalized_coordinates": True, "pad_value": 10.0}
    (crops,) = run(lambda x: mb.crop_resize(x=x, boxes=boxes, **options, **CROP), x=SQUARES)
    expected = [[3.1, 5.2, 10, 10], [10, 7.9, 10, 13.9], [18.2, 19.1, 25.4, 26.3]]
    assert_allclose(crops.reshape(3, 4), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("roi", "options", "expected"),
    [
        ([2, 2, 1, 1], {}, [11, 10, 7, 6, 27, 26, 23, 22]),
        ([1, 0, 2, 1, 3], {}, [19, 20, 23, 24]),
        ([0, 0, 2, 1, 3], {"box_coordinate_mode": "CORNERS_WIDTH_FIRST"}, [9, 10, 13, 14]),
        ([0, 2, 2, 4, 4], {"spatial_scale": 0.5, "target_height": 1, "target_width": 1}, [8.5]),
        ([0, 0, 0, 4, 4], {}, Unverified),
        ([0, 1, 1, 2, 2], {"sampling_mode": "DEFAULT"}, Unverified),
        ([0, 1, 1, 2, 2], {"box_coordinate_mode": "CENTER_SIZE_WIDTH_FIRST"}, Unverified),
        ([2, 1, 1, 2, 2], {}, Invalid),
    ],
)
def test_crop_resize_takes_a_roi_before_ios17(run, mb, roi, options, expected):
    def body(x, roi):
        return mb.crop_resize(x=x, roi=roi, **CROP | options)

    # Symbolic, since type inference declares a crop of every image even for a box that names one.
    roi = np.float32(roi).reshape(1, 1, -1, 1, 1)
    (crops,) = run(body, dynamic=True, opset="iOS15", x=SQUARES, roi=roi)
    assert (crops.ravel().tolist() if isinstance(crops, np.ndarray) else type(crops)) == expected
