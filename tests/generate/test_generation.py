import numpy as np
import pytest

from oracle import Spec, Tensor
from oracle.cases.convolution import conv2d
from oracle.errors import OracleError
from oracle.generate import points
from oracle.generate.build import MAX_ELEMENTS, build
from oracle.generate.coverage import select
from oracle.generate.points import candidates
from oracle.generate.space import Space
from oracle.generate.values import draw

STATIC = {"precision": ["float32"], "dynamic": ["static"]}


def chosen(seed, count=32):
    space = Space(conv2d, "torch")
    return select(space, candidates(space, seed, STATIC), count)


def test_a_seed_fixes_the_cases():
    assert chosen(0).points == chosen(0).points != chosen(1).points


@pytest.mark.parametrize(
    ("parameters", "seed", "last"),
    [
        (12, 0, "d518d7df791120555d11f469b346b9662e4ee6834d95d6"),
        (30, 7, "4622c59deaf336fd6475c5ca9257eafe6e5772452a5f4697df46422ce5d7"),
    ],
)
def test_the_draws_of_a_seed_never_change(parameters, seed, last):
    # Other cases would meet faults that users have not recorded, and turn their runs red.
    assert [*points._draws(parameters, seed)][-1].hex() == last


def test_selection_covers_more_than_sampling():
    space = Space(conv2d, "torch")
    drawn = candidates(space, 0, STATIC)
    sampled = select(space, [next(drawn) for _ in range(32)], 32)
    selected = chosen(0)
    assert selected.reachable - selected.covered < 0.75 * (selected.reachable - sampled.covered)


@pytest.mark.parametrize("count", [1, 8, 32, 200])
def test_the_count_is_met_with_one_empty_case(count):
    drawn = chosen(0, count).points
    assert len({repr(point) for point in drawn}) == count
    assert sum(point["batch"] == 0 for point in drawn) == (count >= 8)


def test_weights_are_constants_or_inputs():
    space = Space(conv2d, "torch")
    constant, runtime = (
        build(space, space.nearest({"weights": w})) for w in ("constant", "runtime")
    )
    assert (list(constant.constants), list(constant.runs[0])) == (["weight"], ["x"])
    assert (list(runtime.constants), list(runtime.runs[0])) == ([], ["x", "weight"])


def test_limits_hold_the_edges_of_each_dtype_and_nan_is_opt_in():
    def values(dtype):
        return set(
            draw("limits", (500,), np.dtype(dtype), np.random.default_rng(0), 0).values.tolist()
        )

    assert {2**24 + 1, 2**53 + 1, 2**63 - 1, -(2**63)} <= values("int64")
    assert {np.inf, -np.inf, 65504.0} <= values("float16")
    spec = Spec("a", inputs=dict, torch=print, error="exact")
    assert "nan" not in Space(spec, "torch").choices("values", {})
    assert "nan" in Space(spec, "torch", nan=True).choices("values", {})


def test_a_huge_case_is_refused_before_it_is_allocated():
    spec = Spec("a", inputs=lambda p: {"x": Tensor((2**20, 2**20))}, torch=print, error="exact")
    space = Space(spec, "torch")
    with pytest.raises(OracleError, match=f"the limit is {MAX_ELEMENTS:,}"):
        build(space, space.nearest({}))


def test_every_value_of_a_long_range_can_be_drawn():
    spec = Spec("a", params={"n": range(1, 513)}, inputs=lambda p: {}, torch=print, error="exact")
    drawn = {point["n"] for point in candidates(Space(spec, "torch"), 0, STATIC)}
    assert len(drawn) > 500 and {n % 2 for n in drawn} == {0, 1}
