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
