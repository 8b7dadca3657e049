"""Kernels that Apple's tests miss, or check only against a less accurate reference."""

import numpy as np
import pytest
from numpy.testing import assert_allclose


def test_ceil(run, mb):
    assert run(lambda x: mb.ceil(x=x), x=[-1.5, 0.1, 2.0])[0].tolist() == [-1, 1, 2]


def test_fill(run, mb):
    (result,) = run(lambda sizes: mb.fill(shape=sizes, value=7), sizes=[1, 2])
    assert result.dtype == np.int32 and result.tolist() == [[7, 7]]


def test_logical_ops(run, mb):
    def body(x, y):
        binary = [op(x=x, y=y) for op in (mb.logical_and, mb.logical_or, mb.logical_xor)]
        return [*binary, mb.logical_not(x=x)]

    results = run(body, x=np.array([0, 0, 1, 1], bool), y=np.array([0, 1, 0, 1], bool))
    assert np.array_equal(results, [[0, 0, 0, 1], [0, 1, 1, 1], [0, 1, 1, 0], [1, 1, 0, 0]])


@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("scales", [(2.5, 2.0), (3.0, 4.0), (0.8, 5.5)])
def test_upsample_bilinear_equals_the_torch_mode_that_mil_names(run, mb, scales, align_corners):
    torch = pytest.importorskip("torch")
    x = np.random.default_rng(0).uniform(-100, 100, (2, 5, 10, 22)).astype(np.float32)

    def body(x):
        return mb.upsample_bilinear(
            x=x,
            scale_factor_height=scales[0],
            scale_factor_width=scales[1],
            align_corners=align_corners,
        )

    expected = torch.nn.functional.interpolate(
        torch.from_numpy(x).double(),
        scale_factor=scales,
        mode="bilinear",
        align_corners=align_corners,
        recompute_scale_factor=True,
    )
    assert_allclose(run(body, x=x)[0], expected.numpy(), rtol=2**-23, atol=1e-11)
