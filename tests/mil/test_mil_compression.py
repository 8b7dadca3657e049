"""Weights that are stored as integers."""

import numpy as np


def test_affine_dequantize_has_a_scale_and_a_zero_point_along_its_axis(run, mb):
    def body(x):
        weight = mb.constexpr_affine_dequantize(
            quantized_data=np.uint8([[0, 10], [20, 255]]),
            zero_point=np.uint8([10, 20]),
            scale=np.float32([0.5, 2]),
            axis=0,
        )
        return mb.add(x=x, y=weight)

    assert run(body, x=[0.0, 0.0])[0].tolist() == [[-5, 0], [0, 470]]


def test_a_palette_has_its_indices_packed_from_the_lowest_bit(run, mb):
    def body(x):
        weight = mb.constexpr_lut_to_dense(
            indices=np.uint8([0b01101100, 0b11]),
            lut=np.float32([1, 5, 9, 13]),
            shape=np.uint32([5]),
        )
        return mb.add(x=x, y=weight)

    assert run(body, x=[0.0])[0].tolist() == [1, 13, 9, 5, 13]
