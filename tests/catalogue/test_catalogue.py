"""What must hold for every spec of the catalogue, on a few seeded cases of each."""

import itertools
import random

import numpy as np
import pytest

from oracle.codegen.calls import specialise
from oracle.core import wire
from oracle.core.case import Case
from oracle.core.tree import leaves
from oracle.discovery.catalogue import built_in
from oracle.frameworks.reference import compute_reference
from oracle.generate.build import build, meaningful
from oracle.generate.space import Space
from oracle.judge.compare import compare
from oracle.route import MODULES

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
# The spec of generated graphs draws no cases of its own.
SPECS = [x.spec for x in built_in() if not x.spec.missing and x.spec.name != "graph"]
each_call = pytest.mark.parametrize(
    ("spec", "source"),
    [
        pytest.param(spec, source, id=f"{spec.name}-{source}")
        for spec in SPECS
        for source in MODULES
        if spec.call(source)
    ],
)


def cases(spec, source, count, **fixed):
    space, rng = Space(spec, source), random.Random(0)
    fixed["precision"] = "float32"
    points = (
        space.walk(lambda name, choices: fixed.get(name) or rng.choice(choices))
        for _ in range(500 * count)
    )
    usable = (each for each in points if space.covers(each) and meaningful(space, each))
    return [build(space, point) for point in itertools.islice(usable, count)]


def test_there_are_120_ops_and_80_have_a_tensorflow_call():
    assert len({spec.name for spec in SPECS}) == len(SPECS) >= 120
    assert sum(bool(spec.tf) for spec in SPECS) >= 80


@each_call
def test_the_repros_text_computes_what_the_spec_does_and_the_judge_accepts_it(spec, source):
    framework = pytest.importorskip(MODULES[source])
    tensor = framework.tensor if source == "torch" else framework.constant
    function, outcomes = spec.call(source).function, []
    for case in cases(spec, source, 5):
        text = specialise(function, source, case).source
        assert "oracle" not in text
        scope = {source: framework, "inf": np.inf}
        exec(text, scope)
        inputs = {name: tensor(array) for name, array in case.inputs(0).items()}
        written, native = (
            [leaf.numpy() for _, leaf in leaves(result, source)]
            for result in (scope["op"](**inputs), function(framework, case.p, **inputs))
        )
        for one, other in zip(written, native, strict=True):
            np.testing.assert_array_equal(one, other, strict=True)
        expected = compute_reference(spec, case, source, eager=False).runs[0]
        outcomes.append(compare(expected, [*map(np.asarray, native)], {}).outcome)
    assert "pass" in outcomes and set(outcomes) <= {"pass", "unverified"}


@pytest.mark.parametrize("spec", SPECS, ids=lambda spec: spec.name)
def test_a_result_that_is_off_by_a_thousandth_is_rejected(spec):
    source = "torch" if spec.torch else "tf"
    pytest.importorskip(MODULES[source])
    outcomes = []
    for case in cases(spec, source, 6, values="normal", dynamic="static", batch=2):
        expected = compute_reference(spec, case, source, eager=False).runs[0]
        wrong = [e.value * 1.001 if e.value.dtype.kind == "f" else e.value == 0 for e in expected]
        got = [np.asarray(y).astype(e.dtype) for y, e in zip(wrong, expected, strict=True)]
        # Scaling changes neither a zero nor an infinity.
        if any(e.value.dtype.kind != "f" or e.value[np.isfinite(e.value)].any() for e in expected):
            outcomes.append(compare(expected, got, {}).outcome)
    assert outcomes.count("value") > len(outcomes) / 2


@pytest.mark.parametrize("spec", SPECS, ids=lambda spec: spec.name)
def test_dynamic_cases_run_at_1_and_above_the_traced_size(spec):
    drawn = cases(spec, "torch" if spec.torch else "tf", 4, dynamic="batch")
    assert drawn
    for case in drawn:
        name, ((axis, _), *_) = next(iter(case.symbols.items()))
        traced, smallest, larger = (run[name].shape[axis] for run in case.runs)
        assert smallest < traced < larger and (smallest == 1 or spec.name in ("glu", "split"))
        assert wire.decode(wire.encode(case), Case).id == case.id
