"""The comparison, and each error model, on NumPy arrays alone."""

import numpy as np
import pytest

from oracle.core.verdict import Expected, Verdict
from oracle.judge.compare import combine, compare
from oracle.judge.error_models import MODELS, Problem

INF, NAN = np.inf, np.nan
UNIT = 2.0**-24


def f32(*values):
    return np.array(values, "float32")


def expect(value, bound=0.0, dtype="float32"):
    value = np.array(value, "float64" if dtype.startswith("float") else dtype)
    return Expected("", dtype, value, np.broadcast_to(bound, value.shape).astype("float64"))


def outcome(want, got, narrows=None):
    got = got if isinstance(got, np.ndarray) else np.array(got, want.dtype)
    return compare([want], [got], narrows or {}).outcome


def modelled(model, op, dtype="float32", jittered=None, **inputs):
    """What `model` expects of `op`, on inputs that are rounded to `dtype`."""
    wide = {name: np.array(each, dtype).astype("float64") for name, each in inputs.items()}
    with np.errstate(all="ignore"):
        value = op(**wide)
        problem = Problem(wide, value, lambda moved: op(**moved), jittered, np.finfo(dtype))
        allowance = MODELS[model].allow(problem)
    want = expect(value, allowance.bound, dtype)
    want.alternatives = allowance.alternatives
    return want


def test_structure_then_shape_then_dtype_then_values():
    want = [expect([1, 2]), expect([3])]
    wrong_values, wrong_dtype = f32(9, 9), np.array([9, 9])

    def first_fault(*actual):
        return compare(want, actual, {}).outcome

    assert first_fault(np.array([9])) == "structure"
    assert first_fault(wrong_dtype, f32(3, 3)) == "shape"
    assert first_fault(wrong_values, np.array([3])) == "dtype"
    assert first_fault(wrong_values, f32(3)) == "value"
    assert first_fault(f32(1, 2), f32(3)) == "pass"


@pytest.mark.parametrize(("right", "got"), [((), (1,)), ((2, 1), (2,)), ((0, 3), (0, 2))])
def test_shapes_are_not_broadcast(right, got):
    assert outcome(expect(np.zeros(right)), np.zeros(right, "float32")) == "pass"
    assert outcome(expect(np.zeros(right)), np.zeros(got, "float32")) == "shape"


def test_a_scalar_output_is_judged():
    assert outcome(expect(1.0, 0.01), 1.005) == "pass"
    assert outcome(expect(1.0, 0.01), 1.02) == "value"


def test_each_element_has_its_own_bound():
    want = expect([1024, 1], [1, 0.125])
    assert compare([want], [f32(1024.5, 1.03125)], {}).worst == 0.5
    assert outcome(want, [1025, 1.125]) == "pass"
    assert outcome(want, [1024, 1.25]) == "value"


def test_a_wrong_output_points_at_its_worst_element():
    want = expect(np.ones((2, 20, 20)), 0.01)
    got = np.ones((2, 20, 20), "float32")
    got[0, 0, 0], got[1, 19, 12] = 1.5, 7
    verdict = compare([want], [got], {})
    assert verdict.element.index == (1, 19, 12)
    assert "2 of 800 elements" in verdict.message
    assert verdict.difference.window == "[1, 14:20, 8:16]"
    assert verdict.difference.marks[-1] == "....x..."


def test_a_failure_outranks_unverified_which_outranks_a_pass():
    passed, unverified, wrong = (Verdict(outcome=o) for o in ("pass", "unverified", "value"))
    assert combine([passed, unverified, wrong]).outcome == "value"
    assert combine([passed, unverified]).outcome == "unverified"


@pytest.mark.parametrize("model", [name for name, model in MODELS.items() if model.extremes])
@pytest.mark.parametrize("right", [NAN, INF, -INF, 1.0])
@pytest.mark.parametrize("got", [NAN, INF, -INF, 1.0, float(np.finfo("float32").max)])
def test_nan_and_infinity_are_judged_by_class(model, right, got):
    want = modelled(model, lambda x: x, x=[right])
    assert outcome(want, [got]) == ("pass" if repr(got) == repr(right) else "value")


def test_the_sign_of_zero_is_not_judged():
    assert outcome(expect([0.0]), [-0.0]) == "pass"


def test_integers_are_exact_beyond_what_a_float_holds():
    want = expect([2**53 + 1], dtype="int64")
    assert outcome(want, [2**53 + 1]) == "pass"
    assert outcome(want, [2**53]) == "value"


def test_exact_allows_not_one_ulp():
    want = modelled("exact", lambda x: x[::-1], x=[0.1, 0.2])
    assert outcome(want, f32(0.2, 0.1)) == "pass"
    assert outcome(want, np.nextafter(f32(0.2, 0.1), f32(1, 1))) == "value"


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize(("model", "op"), [("arithmetic", np.sqrt), ("transcendental", np.exp)])
def test_elementwise_bounds_scale_with_the_precision(model, op, dtype):
    x = np.random.default_rng(0).uniform(0.5, 2, 1000).astype(dtype)
    want = modelled(model, lambda x: op(x), dtype, x=x)
    assert outcome(want, op(x)) == "pass"
    assert outcome(want, op(x) * (1 + 32 * np.finfo(dtype).eps)) == "value"


def test_cancellation_is_allowed_for():
    x = f32(1.0001)
    want = modelled("arithmetic", lambda x, y: x * x - y, x=x, y=[1])
    assert abs(x * x - 1 - want.value) > 100 * UNIT * want.value
    assert outcome(want, x * x - 1) == "pass"


def test_a_result_beyond_the_range_must_be_infinite():
    want = modelled("arithmetic", lambda x: x * x, "float16", x=[300])
    assert outcome(want, [INF]) == "pass"
    assert outcome(want, [65504]) == "value"


def test_a_result_at_the_end_of_the_range_may_be_infinite():
    want = modelled("arithmetic", lambda x: x * 2, "float16", x=[-32752])
    assert [outcome(want, [got]) for got in (-65504, -INF, INF)] == ["pass", "pass", "value"]


def test_float32_may_flush_subnormals_and_float16_may_not():
    assert outcome(modelled("arithmetic", lambda x: x * x, x=[1e-20, 1]), [0, 1]) == "pass"
    half = modelled("arithmetic", lambda x: x * x, "float16", x=[5e-3, 1])
    assert outcome(half, [0, 1]) == "value"


def floor_divide(x, y):
    return modelled("quotient", lambda x, y: np.floor_divide(x, y), x=[x], y=[y])


@pytest.mark.parametrize(
    ("x", "y", "right"),
    [(7, 2, [3]), (6, 3, [2]), (1, 0.1, [9, 10]), (-1e-30, 1e30, [-1, 0]), (-1, INF, [-1])],
    ids=["plain", "exact tie", "near tie", "underflow", "infinite divisor"],
)
def test_a_rounded_quotient_has_two_answers_only_near_a_tie(x, y, right):
    assert [n for n in range(-3, 13) if outcome(floor_divide(x, y), [n]) == "pass"] == right


def test_a_rounded_quotient_by_zero_is_judged_by_class():
    assert [outcome(floor_divide(1, 0), [got]) for got in (INF, NAN)] == ["pass", "value"]
    assert [outcome(floor_divide(0, 0), [got]) for got in (NAN, 0)] == ["pass", "value"]


def dot(x, w, dtype="float32"):
    return modelled("sum_of_products", lambda x, w: x @ w, dtype, x=x, w=w)


@pytest.mark.parametrize("terms", [4, 1000, 500_000])
def test_small_integers_are_held_tight_however_long_the_sum(terms):
    rng = np.random.default_rng(terms)
    x, w = (rng.integers(-4, 5, shape).astype("float32") for shape in ((3, terms), terms))
    want = dot(x, w)
    assert outcome(want, x @ w) == "pass"
    assert outcome(want, np.nextafter(x @ w, np.float32(INF))) == "pass"
    assert outcome(want, x @ w * np.float32(1 + 1e-6)) == "value"


def test_an_integer_sum_of_zero_may_be_off_by_an_ulp_and_no_more():
    want = dot([[1, -1], [1, 1]], [3, 3])
    assert outcome(want, [1e-45, 6]) == "pass"
    assert outcome(want, [1e-30, 6]) == "value"


def test_integers_too_large_to_sum_exactly_get_the_general_bound():
    x = np.array([[2047, 2, -2040]], "float16")
    rounded = np.add.accumulate(x, axis=1)[:, -1]
    want = dot(x, [1, 1, 1], "float16")
    assert (rounded, want.value) == (8, 9)
    assert outcome(want, rounded) == "unverified"


@pytest.mark.parametrize("terms", [3, 64, 4096])
@pytest.mark.parametrize("low", [-1, 0], ids=["cancelling", "positive"])
def test_real_sums_pass_in_any_order_but_not_from_half_inputs(terms, low):
    rng = np.random.default_rng(terms)
    x, w = (rng.uniform(low, 1, shape).astype("float32") for shape in ((200, terms), terms))
    want = dot(x, w)
    for products in (x * w, (x * w)[:, ::-1], np.sort(x * w)):
        assert outcome(want, np.add.accumulate(products, axis=1)[:, -1]) == "pass"
    assert outcome(want, x[:, 1:] @ w[1:]) == "value"
    assert outcome(want, (x @ w).astype("float16").astype("float32")) == "value"


@pytest.mark.parametrize("got", [0, 5, INF, NAN])
def test_a_sum_that_may_overflow_is_unverified(got):
    assert outcome(dot([[300, -300]], [300, 300], "float16"), [got]) == "unverified"


def test_an_average_may_divide_first_but_not_by_another_count():
    x = np.random.default_rng(0).integers(-4, 5, (100, 9)).astype("float32")
    want = modelled("average", lambda x: x.mean(1), x=x)
    assert outcome(want, x.sum(1) / 9) == outcome(want, (x / 9).sum(1)) == "pass"
    assert outcome(want, x.sum(1) / 9.001) == "value"


def test_an_average_whose_sum_may_overflow_is_unverified():
    want = modelled("average", lambda x: x.mean(1), "float16", x=np.full((1, 100), 1000))
    assert outcome(want, [INF]) == outcome(want, [1000]) == "unverified"


def sampled(model, sample, x, at, dtype="float32"):
    at = np.array(at)

    def jittered(jitter):
        return sample(np.array(x, "float64"), at * (1 + jitter[0]))

    return modelled(model, lambda x: sample(x, at), dtype, jittered, x=x)


def linear(x, at):
    return np.interp(at, np.arange(len(x)), x)


def floored(x, at):
    return x[np.floor(at).astype(int)]


@pytest.mark.parametrize("model", ["interpolation", "cubic"])
def test_interpolation_allows_coordinate_error_only_on_a_slope(model):
    want = sampled(model, linear, [1] * 1001 + [0], [1000.5, 500.5])
    error = 1000 * 2 * UNIT
    assert outcome(want, [0.5 + error, 1]) == "pass"
    assert outcome(want, [0.5, 1 + error]) == "value"
    assert outcome(want, [0.5 + 10 * error, 1]) == "value"


def test_interpolation_that_may_overflow_is_unverified():
    want = sampled("interpolation", linear, [-40000, 40000], [0.75], "float16")
    assert outcome(want, [20000]) == outcome(want, [INF]) == "unverified"


@pytest.mark.parametrize(("at", "right"), [(2 - 1e-8, [2, 3]), (2 + 1e-8, [2, 3]), (2.001, [3])])
def test_nearest_takes_either_neighbour_only_at_a_near_tie(at, right):
    want = sampled("nearest", floored, [1, 2, 3, 4], [at])
    assert [got for got in (1, 2, 2.5, 3, 4) if outcome(want, [got]) == "pass"] == right


def test_nearest_enforces_a_tie_that_the_reference_does_not_move():
    want = modelled("nearest", lambda x: x[2:3], jittered=lambda _: np.array([3.0]), x=[1, 2, 3])
    assert [outcome(want, [got]) for got in (3, 2)] == ["pass", "value"]


def test_nearest_takes_both_sides_when_source_and_reference_differ():
    def jittered(jitter):
        return np.array([2.0 if jitter[0] < 0 else 3.0])

    want = modelled("nearest", lambda x: x[1:2], jittered=jittered, x=[1, 2, 3])
    assert [outcome(want, [got]) for got in (1, 2, 3)] == ["value", "pass", "pass"]


@pytest.mark.parametrize("bound", [1.0, INF, NAN])
def test_a_bound_too_wide_to_detect_a_fault_never_passes(bound):
    assert outcome(expect([1, 2], bound), [1, 2]) == "unverified"


@pytest.mark.parametrize("right", [INF, NAN])
def test_an_unverifiable_element_is_not_judged_by_class(right):
    assert outcome(expect([right], INF), [right]) == "unverified"
    assert outcome(expect([right], INF), [1]) == "unverified"


def test_an_error_beyond_a_wide_bound_is_still_a_finding():
    assert outcome(expect([1, 2], 1.0), [1, 4]) == "value"


def test_a_few_unverifiable_elements_are_noted_and_hide_nothing():
    want = expect([1, 2, 3], [INF, 0, 0])
    verdict = compare([want], [f32(NAN, 2, 3)], {})
    assert verdict.outcome == "pass"
    assert "could not be verified" in verdict.notes[0]
    assert outcome(want, [1, 2, 4]) == "value"


def test_a_narrowing_counts_only_where_it_is_declared():
    want, narrows = expect([1, -2], dtype="int64"), {"int64": "int32"}
    assert outcome(want, np.array([1, -2], "int32")) == "dtype"
    assert outcome(want, np.array([1, -2], "int32"), narrows) == "pass"
    assert outcome(want, np.array([1, -2], "int64"), narrows) == "pass"
    assert outcome(want, np.array([1, 2], "int32"), narrows) == "value"
    assert outcome(want, np.array([1, -2], "int16"), narrows) == "dtype"


def test_a_narrowed_output_may_be_lowered_too():
    want, narrows = expect([1.5, -2], dtype="float64"), {"float64": "float32"}
    assert outcome(want, np.float16([1.5, -2]), narrows) == "dtype"
    assert outcome(want, np.float16([1.5, -2]), narrows | {"float32": "float16"}) == "pass"
    assert outcome(want, np.float16([1.5, 2]), narrows | {"float32": "float16"}) == "value"


def test_a_result_that_the_narrow_type_cannot_hold_is_unverified():
    want = expect([2**32 + 1], dtype="int64")
    assert outcome(want, np.array([1], "int32"), {"int64": "int32"}) == "unverified"


def test_bools_narrowed_to_floats_are_still_exact():
    want, narrows = expect([True, False], dtype="bool"), {"bool": "float32"}
    assert outcome(want, f32(1, 0), narrows) == "pass"
    assert outcome(want, f32(0.5, 0), narrows) == "value"


def test_float64_narrowed_to_float32_is_held_to_float32():
    x = np.random.default_rng(0).uniform(1, 2, 100)
    want = modelled("arithmetic", lambda x: x * x, "float64", x=x)
    got, narrows = x.astype("float32") ** 2, {"float64": "float32"}
    assert outcome(want, got, narrows) == "pass"
    assert outcome(want, got * np.float32(1 + 1e-5), narrows) == "value"
    assert outcome(want, got.astype("float64"), narrows) == "value"


def test_a_remainder_may_jump_near_a_whole_quotient_but_not_on_one():
    want = modelled("remainder", lambda a, b: a % b, a=[0.3, 6, 5, 7], b=[0.1, 3, 3, 4])
    assert outcome(want, [0, 0, 2, 3]) == outcome(want, [0.1, 0, 2, 3]) == "pass"
    assert outcome(want, [0, 3, 2, 3]) == outcome(want, [0.05, 0, 2, 3]) == "value"


def test_expm1_as_exp_minus_one_loses_what_it_is_for():
    x = f32(1e-5, -3e-6)
    want = modelled("relative", lambda x: np.expm1(x), x=x)
    assert (outcome(want, np.expm1(x)), outcome(want, np.exp(x) - 1)) == ("pass", "value")


def test_softmax_passes_in_either_form_and_not_with_a_term_missing():
    x = np.random.default_rng(0).standard_normal((50, 9)).astype("float32") * 8
    want = modelled("stable", lambda x: np.exp(x) / np.exp(x).sum(1, keepdims=True), x=x)
    plain, shifted = np.exp(x), np.exp(x - x.max(1, keepdims=True))
    for e in (plain, shifted):
        assert outcome(want, e * (1 / e.sum(1, keepdims=True))) == "pass"
    assert outcome(want, plain / (plain.sum(1, keepdims=True) + f32(1e-3))) == "value"


def test_an_int8_case_with_an_infinite_input_is_not_judged():
    from oracle.backends import routes
    from oracle.core.case import Case
    from oracle.core.verdict import Reference
    from oracle.execute.assess import unjudgeable

    route, runs = routes()["torch.onnx.ort"][1], [{"x": np.float32([1, -np.inf])}]
    assert "not finite" in unjudgeable(route, Case({"precision": "int8"}, {}, runs), Reference())
    assert not unjudgeable(route, Case({}, {}, runs), Reference())
