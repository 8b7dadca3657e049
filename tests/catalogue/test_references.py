"""Each NumPy reference in the catalogue agrees with torch in float64, and with TensorFlow."""

import itertools
import random

import numpy as np
import pytest

from oracle import Params
from oracle.cases.comparisons import eq
from oracle.cases.elementary import sinh
from oracle.cases.pooling import max_pool2d
from oracle.cases.sampling import pixel_unshuffle
from oracle.cases.upsample import output_size, upsample
from oracle.cases.windows import pair
from oracle.core.case import Case
from oracle.core.tree import leaves
from oracle.discovery.catalogue import built_in
from oracle.frameworks.reference import compute_reference
from oracle.generate.build import build
from oracle.generate.space import Space
from oracle.judge.compare import compare

pytestmark = pytest.mark.filterwarnings(
    "ignore:Using padding='same'",
    "ignore:Default grid_sample",
    "ignore:invalid value",
    "ignore:overflow",
)
SPECS = [entry.spec for entry in built_in() if entry.spec.numpy]


def cases(spec, source, count):
    space, rng = Space(spec, source), random.Random(0)
    # An integer input would give a float32 result, however wide the other inputs are.
    fixed = {"precision": "float32", "dynamic": "static", "dtype": "float"}
    points = (
        space.walk(lambda name, choices: fixed.get(name) or rng.choice(choices))
        for _ in range(100 * count)
    )
    # TensorFlow's kernels refuse some empty inputs.
    usable = (each for each in points if space.covers(each) and (each["batch"] or source != "tf"))
    return [build(space, next(usable)) for _ in range(count)]


def reference(spec, params, inputs, jitter=(0.0, 0.0, 0.0)):
    return spec.numpy(np, Params(**params, jitter=jitter), **inputs)


def torch_skips_an_axis(p):
    """A fractional scale leaves a size unchanged, and torch copies instead of resampling."""
    if p.size or p.recompute_scale_factor or p.align_corners:
        return False
    sizes = (p.height, p.width)
    axes = zip(sizes, output_size(p, sizes), pair(p.scale_factor), strict=True)
    kept = any(size == count > 1 and scale != 1 for size, count, scale in axes)
    return kept and (p.mode in ("nearest", "bilinear") or p.antialias)


def torch_spoils_a_column(p):
    """Antialias changes the height of an output that is one pixel wide."""
    height, width = output_size(p, (p.height, p.width))
    return p.antialias and width == 1 and p.height > 1 and height not in (1, p.height)


def assert_agrees(spec, case, inputs, ours, theirs):
    assert ours.shape == theirs.shape, case.params
    scale = np.abs(ours[np.isfinite(ours)]).max(initial=0)
    # A normalisation divides its input's rounding errors by the root of `eps`.
    lost = 1e-9 * np.abs(inputs["x"]).max(initial=0) if "eps" in case.params else 0
    close = np.isclose(ours, theirs, rtol=0, atol=1e-12 * scale + lost)
    if spec.error_model(case.p) == "nearest":
        # torch rounds the scale to float32, so a near-tie may fall on either side.
        for jitter in itertools.product((-1e-7, 1e-7), repeat=3):
            close |= reference(spec, case.params, inputs, jitter) == theirs
    assert close.all(), case.params


@pytest.mark.parametrize("spec", [s for s in SPECS if s.torch], ids=lambda spec: spec.name)
def test_reference_agrees_with_torch_in_float64(spec):
    torch = pytest.importorskip("torch")
    for case in cases(spec, "torch", 400):
        if spec is pixel_unshuffle and case.empty:
            # torch returns an empty input as it is.
            continue
        if spec is upsample and (torch_skips_an_axis(case.p) or torch_spoils_a_column(case.p)):
            continue
        inputs = {
            n: a.astype(float) if a.dtype.kind == "f" else a for n, a in case.inputs(0).items()
        }
        tensors = {name: torch.tensor(array) for name, array in inputs.items()}
        outputs = leaves(spec.call("torch").function(torch, case.p, **tensors), "torch")
        right = dict(leaves(reference(spec, case.params, inputs), "numpy"))
        for path, theirs in outputs:
            assert_agrees(spec, case, inputs, right[path], theirs.numpy())


@pytest.mark.parametrize("spec", [s for s in SPECS if s.tf], ids=lambda spec: spec.name)
def test_tensorflow_call_agrees_with_reference(spec):
    tf = pytest.importorskip("tensorflow")
    outcomes = []
    # A Keras layer is slow to build.
    for case in cases(spec, "tf", 20 if spec.name.startswith(("lstm", "gru", "keras")) else 100):
        expected = compute_reference(spec, case, "tf", eager=True)
        assert expected.name == "the NumPy reference", (expected.missing, case.params)
        if spec.name.startswith("max_pool") and np.isneginf(expected.runs[0][0].value).any():
            # TensorFlow starts its maximum from the lowest finite number.
            continue
        tensors = {name: tf.constant(array) for name, array in case.inputs(0).items()}
        result = spec.call("tf").function(tf, case.p, **tensors)
        verdict = compare(expected.runs[0], [y.numpy() for _, y in leaves(result, "tf")], {})
        assert not verdict.failed, (verdict.message, case.params)
        outcomes.append(verdict.outcome)
    # Of tiny outputs, a promise of an absolute error verifies nothing.
    absolute = spec.error in ("transcendental", "saturating")
    assert outcomes.count("pass") >= len(outcomes) * (0.9 if absolute else 1)


def test_the_maximum_of_minus_infinity():
    point = Space(max_pool2d, "tf").pinned({"kernel_size": 2})
    assert reference(max_pool2d, point, {"x": np.full((1, 1, 2, 2), -np.inf)}) == -np.inf


def resized(x, **params):
    point = Space(upsample, "torch").pinned(params)
    return reference(upsample, point, {"x": np.array(x, float)[None, None]})[0, 0]


@pytest.mark.parametrize(
    ("mode", "right"),
    # Bilinear reads at (i + 0.5) / 1.2 - 0.5, and nearest at i / 1.2.
    [("bilinear", [0, 9, 19, 29]), ("nearest", [0, 0, 12, 24])],
)
def test_a_scale_that_keeps_the_size_still_resamples(mode, right):
    np.testing.assert_allclose(resized([[0, 12, 24, 36]], mode=mode, scale_factor=1.2), [right])


def test_antialias_to_a_width_of_one():
    # A triangle of radius 2 weighs the pixels 3:3:1 for the first row, and 1:3:3 for the second.
    got = resized(
        [[0], [7], [14], [21]], mode="bilinear", antialias=True, scale_factor=None, size=(2, 1)
    )
    np.testing.assert_allclose(got, [[5], [16]])


def test_a_converter_is_not_blamed_where_the_source_has_the_wrong_shape():
    space = Space(pixel_unshuffle, "torch")
    case = build(space, space.nearest({"batch": 0}))
    assert compute_reference(pixel_unshuffle, case, "torch", eager=True).runs[0][0].value.shape == (
        0,
        4,
        1,
        1,
    )
    assert (
        "differ in shape" in compute_reference(pixel_unshuffle, case, "torch", eager=False).missing
    )


@pytest.mark.parametrize(("integer", "outcome"), [(2049, "unverified"), (2047, "value")])
def test_a_converter_to_float16_may_round_a_large_integer_before_comparing(integer, outcome):
    fixed = {"precision": "float16", "other_dtype": "int64", "weights": "runtime"}
    inputs = {"x": np.full((1, 1), 2048, "float16"), "other": np.full((1, 1), integer)}
    case = Case(Space(eq, "torch").pinned(fixed), {}, [inputs]).widened()
    expected = compute_reference(eq, case, "torch", eager=False).runs[0]
    assert compare(expected, [np.full((1, 1), True)], {}).outcome == outcome


@pytest.mark.parametrize(("got", "outcome"), [(2.2448064e38, "pass"), (1e38, "value")])
def test_a_promoted_integer_whose_result_fits_float32_is_not_expected_to_overflow(got, outcome):
    pytest.importorskip("torch")
    point = Space(sinh, "torch").pinned({"dtype": "int64"})
    case = Case(point, {}, [{"x": np.array([89, 90] * 16)}], {})
    (expected,) = compute_reference(sinh, case, "torch", eager=False).runs
    assert compare(expected, [np.float32([got, np.inf] * 16)], {}).outcome == outcome
