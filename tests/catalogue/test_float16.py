"""What float16 cannot hold is no finding: TensorFlow's own result passes on every such case."""

import itertools

import pytest

from oracle.cases.strategies import IDENTITIES
from oracle.discovery.catalogue import built_in
from oracle.frameworks.reference import compute_reference
from oracle.generate.build import build
from oracle.generate.space import Space
from oracle.judge.compare import compare

tf = pytest.importorskip("tensorflow")
SPECS = {each.spec.name: each.spec for each in built_in()}


def outcomes(name, **choices):
    """TensorFlow's, on each combination of the choices that the spec has a case for."""
    spec, found = SPECS[name], []
    space = Space(spec, "tf")
    for chosen in itertools.product(*choices.values()):
        point = space.pinned({"precision": "float16", **dict(zip(choices, chosen, strict=True))})
        if space.covers(point):
            case = build(space, point)
            inputs = {name: tf.constant(array) for name, array in case.inputs(0).items()}
            got = spec.call("tf").function(tf, case.p, **inputs)
            expected = compute_reference(spec, case, "tf", eager=True).runs[0]
            found.append(compare(expected, [got.numpy()], {}).outcome)
    return found


@pytest.mark.parametrize(
    ("name", "operator"),
    [("add", ""), ("mul", ""), ("div", ""), ("scalar_operator", "+"), ("scalar_operator", "*")],
)
def test_rounding_a_scalar_is_no_finding(name, operator):
    values = "large", "integers"
    found = outcomes(name, scalar=IDENTITIES[1:], values=values, operator=[operator], width=[8])
    assert len(found) >= 6 and set(found) == {"pass"}


@pytest.mark.parametrize("name", ["rms_norm_pattern", "layer_norm_pattern", "keras_attention"])
def test_no_step_of_a_pattern_overflows(name):
    sizes = {"batch": [3], "width": [5], "rank": [2]}
    found = outcomes(name, change=["exponent"], values=("large", "ramp"), seed=range(3), **sizes)
    assert "pass" in found and set(found) <= {"pass", "unverified"}
