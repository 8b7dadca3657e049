"""Rare choices get cases of their own, and change no usual case."""

from collections import Counter

import numpy as np
import pytest

from oracle import Rare, Spec, Tensor
from oracle.discovery.catalogue import built_in
from oracle.frameworks.reference import compute_reference
from oracle.generate.points import candidates
from oracle.generate.rare import rare_cases, space_of
from oracle.generate.space import Space

SPECS = {each.spec.name: each.spec for each in built_in()}


def drawn(name, source="torch", count=2):
    space = Space(SPECS[name], source)
    return [(space_of(space, x.params).rare, x) for x in rare_cases(space, 0, count)]


def test_each_rare_choice_gets_its_cases():
    counts = Counter(choice for choice, _ in drawn("add"))
    small = [("dtype", each) for each in ("uint8", "int8", "int16")]
    others = [("width", 0), ("input_layout", "transposed"), ("constant_input", "x")]
    assert counts == dict.fromkeys([*small, *others], 2)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16"])
def test_small_integers_overflow(dtype):
    case = next(case for choice, case in drawn("mul") if choice == ("dtype", dtype))
    x, other = case.inputs(0).values()
    assert x.dtype == other.dtype == dtype and (x * other != x.astype(int) * other).any()


def test_an_input_trades_places_with_the_weight():
    cases = [case for choice, case in drawn("linear") if choice == ("constant_input", "x")]
    assert ([*cases[0].constants], [*cases[0].runs[0]]) == (["x", "bias"], ["other"])


@pytest.mark.parametrize("name", ["index_select", "gather", "scatter", "index_put"])
def test_constant_indices_cover_a_whole_axis(name):
    for case in (case for choice, case in drawn(name) if choice[0] == "whole_axis"):
        index, dim = next(iter(case.constants.values())), case.params.get("dim", 0)
        assert np.unique(index).tolist() == [*range(case.runs[0]["x"].shape[dim])]


def test_layouts_are_tried_only_from_torch():
    case = next(x for choice, x in drawn("conv2d") if choice[1] == "channels_last")
    assert case.laid_out(0)["x"].transpose(0, 2, 3, 1).flags.c_contiguous
    assert not any(case.layouts for _, case in drawn("conv2d", "tf"))


def test_a_usual_case_has_no_rare_choice():
    space = Space(SPECS["add"], "torch")
    assert not any(space_of(space, point).rare for point in candidates(space, 0, {}))


def test_what_the_source_refuses_is_no_fault_of_the_spec():
    empty = [case for choice, case in drawn("max_pool2d") if choice[1] == 0]
    assert empty and all(
        compute_reference(SPECS["max_pool2d"], x, "torch", False).missing for x in empty
    )


def test_a_spec_keeps_its_own_parameter_of_such_a_name():
    spec = Spec(
        "own",
        params={"input_layout": ("wide",)},
        rare=[Rare("shift", (1, 2), only=lambda p: p.shift < 2)],
        inputs=lambda p: {"x": Tensor((p.batch, 3))},
        torch=lambda torch, p, x: x + getattr(p, "shift", 0),
        error="arithmetic",
    )
    (case,) = rare_cases(Space(spec, "torch"), 0, 1)
    assert (case.p.shift, case.p.input_layout) == (1, "wide")
    with pytest.raises(ValueError, match="rare is a list"):
        Spec("bad", rare={"dtype": ("int8",)}, inputs=dict, torch=print, error="exact")
