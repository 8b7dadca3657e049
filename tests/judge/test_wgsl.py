"""What WGSL promises, as bounds."""

import numpy as np

from oracle.core.placement import Placement, source_line
from oracle.core.verdict import Expected
from oracle.judge.devices import WEBGPU

EXACT = Expected("", "float32", np.array([0.5, -1.0]), np.zeros(2))


def bound(*ops, in_half=False):
    return WEBGPU.widened(EXACT, Placement([*ops]), in_half).bound.tolist()


def test_only_the_functions_that_ran_on_the_device_widen_a_bound():
    assert bound("Add", "MatMul", "CONV_2D") == [0, 0]
    assert bound("Sin") == bound("SIN", "COS") == [2**-11] * 2
    assert bound("Sin", in_half=True) == [2**-7] * 2
    assert bound("Div") == [1.25 * 2**-23, 2.5 * 2**-23]


def test_a_fourier_transform_may_lead_to_a_scalar():
    scalar = Expected("", "float32", np.array(0.5), np.zeros(()))
    assert WEBGPU.widened(scalar, Placement(["DFT"]), False).bound == 2**-11


def test_nothing_is_promised_of_a_large_angle_or_an_infinity():
    sine, sum_ = Placement(["Sin"]), Placement(["Add"])
    assert not WEBGPU.why_unpromised([np.float32([3])], sine)
    assert "sine" in WEBGPU.why_unpromised([np.int64([4])], sine)
    assert not WEBGPU.why_unpromised([np.float32([4])], sum_)
    assert "infinity" in WEBGPU.why_unpromised([np.float32([-np.inf])], sum_)
    assert not WEBGPU.why_unpromised([np.float32([np.nan])], Placement())


def test_nothing_is_promised_of_the_angle_of_a_zero():
    assert "zero" in WEBGPU.why_unpromised([np.float32([1, -0.0])], Placement(["ATAN2"]))
    assert not WEBGPU.why_unpromised([np.float32([1, -2])], Placement(["ATAN2"]))
    assert not WEBGPU.why_unpromised([np.float32([0])], Placement(["Atan"]))


def test_a_source_line_is_the_users_own():
    trace = (
        'File "net.py", line 9, in forward\n    return self.mish(x)\n'
        '  File "/site/torch/nn/modules/activation.py", line 5, in forward\n    return F.mish(x)\n'
    )
    assert source_line(trace) == "net.py:9: return self.mish(x)" and source_line("") == ""
