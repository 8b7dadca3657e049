"""Generated graphs are valid, varied and seeded, and their bounds tell right from wrong."""

import contextlib
import itertools
import random

import numpy as np
import pytest
import torch

from oracle.codegen.calls import specialise
from oracle.discovery.catalogue import built_in
from oracle.frameworks.generating.drawing import Drawing
from oracle.frameworks.generating.recording import NotAGraph, graph_of
from oracle.frameworks.generating.trial import try_graph
from oracle.frameworks.reference import compute_reference
from oracle.generate.build import build
from oracle.generate.space import Space
from oracle.graphs.mutations import CHANGES, Mutator
from oracle.graphs.patterns import patterns
from oracle.graphs.points import point_of
from oracle.graphs.reading import read_graph
from oracle.judge.compare import compare

pytestmark = pytest.mark.filterwarnings("ignore")
SPECS = {each.spec.name: each.spec for each in built_in()}
SPACE = Space(SPECS["graph"], "torch")


def case_of(graph):
    graph = read_graph(graph) if isinstance(graph, str) else graph
    return build(SPACE, point_of(SPACE, graph, {"values": "normal", "batch": 2}))


def drawn(seed, count):
    specs = [SPECS[name] for name in ("conv2d", "where", "split", "getitem", "index_put")]
    return [*itertools.islice(Drawing(SPACE, specs, random.Random(seed)).cases(), count)]


def results(case):
    scope = {"torch": torch}
    exec(specialise(SPACE.spec.torch.function, "torch", case).source, scope)
    found = scope["op"](**{name: torch.tensor(x) for name, x in case.inputs(0).items()})
    return [each.numpy() for each in (found if isinstance(found, tuple) else [found])]


def test_every_pattern_is_valid():
    assert [name for name, graph in patterns().items() if not try_graph(case_of(graph))] == []


def test_a_seed_gives_the_same_graphs():
    assert [x.id for x in drawn(3, 8)] == [x.id for x in drawn(3, 8)] != [x.id for x in drawn(4, 8)]


def test_torch_passes_its_own_graphs_and_an_error_of_a_thousandth_does_not():
    cases, outcomes = drawn(0, 40), []
    assert {each.shapes for each in cases} == {"static", "dynamic"}
    for case in cases:
        if not (reference := compute_reference(SPACE.spec, case, "torch", False)).missing:
            right = results(case)
            assert not compare(reference.runs[0], right, {}).failed, case.params["graph"]
            wrong = [
                np.asarray(y * 1.001 if y.dtype == "float32" else y == 0, y.dtype) for y in right
            ]
            outcomes.append(compare(reference.runs[0], wrong, {}).outcome)
    assert outcomes.count("value") >= 32


@pytest.mark.parametrize("change", CHANGES, ids=lambda change: change.__name__)
def test_each_change_gives_another_valid_graph(change):
    graph = read_graph(
        "x = input(3, 3)\nreturn torch.sum(F.relu(x @ constant(3, 3) - x) * 2.0, 1, keepdim=True)"
    ).tidied()
    donor = read_graph("return torch.tanh(input(2, 5) + constant(5))")
    mutator = Mutator(graph, try_graph(case_of(graph)), random.Random(0), lambda: donor)
    changed = set()
    for _ in range(20):
        with contextlib.suppress(IndexError):
            changed.add(str(change(mutator).tidied()))
    assert any(map(is_valid, sorted(changed - {str(graph)})))


def is_valid(text):
    try:
        return bool(read_graph(text).inputs and try_graph(case_of(text)))
    except ValueError:
        return False


@pytest.mark.parametrize(
    "text",
    [
        "return input(2, 3) + input(4)",
        "return torch.log(input(20))",
        "return input(2) * 1e9",
        "return torch.argmax(input(3, between=(1, 1)))",
        "return input(3, between=(-9, -2)).to(torch.uint8)",
        "return input(3) + 1, constant(3) + 1",
        "return input(batch, 2) + constant(2, 2)",
        "return torch.squeeze(input(batch, 2), 0)",
        "return F.conv_transpose2d(input(2, 3, 4), input(2, 3, 1, 1), groups=2, dilation=0)",
        "return torch.slice_scatter(input(2, dtype='int8'), input(2, between=(300, 400)))",
        "return F.scaled_dot_product_attention(input(1, 2, 4), input(1, 1, 4), input(1, 2, 4))",
    ],
)
def test_a_graph_with_no_one_ordinary_result_is_not_valid(text):
    assert not try_graph(case_of(text))


def test_a_specs_call_is_recorded_op_by_op():
    space = Space(SPECS["pad_conv"], "torch")
    graph = graph_of(space.spec, build(space, space.pinned({})))
    assert [step.op for step in graph.steps.values()] == ["pad", "conv2d"]
    assert [leaf.is_constant for leaf in graph.leaves.values()] == [False, True]
    space = Space(SPECS["index_put"], "torch")
    with pytest.raises(NotAGraph):
        graph_of(space.spec, build(space, space.pinned({})))


def test_a_closed_gate_has_the_absolute_error_of_a_sigmoid():
    gates = "input(1, between=(-19, -18)), input(7)"
    case = case_of(f"return F.glu(torch.cat([input(8, between=(2, 3)), {gates}]))")
    expected, (got,) = compute_reference(SPACE.spec, case, "torch", False).runs[0], results(case)
    got[0] = 0
    assert compare(expected, [got], {}).outcome == "pass"
    got[0] = 1e-3
    assert compare(expected, [got], {}).outcome == "value"


def test_the_constants_of_a_sum_may_be_added_first():
    case = case_of("return input(64, dtype='uint8', between=(250, 255)) - 255.0 - constant(64)")
    expected = compute_reference(SPACE.spec, case, "torch", False).runs[0]
    (x,), (constant,) = case.runs[0].values(), case.constants.values()
    regrouped = x.astype("float32") - (np.float32(255) + constant)
    assert compare(expected, [regrouped], {}).outcome == "pass"
    assert compare(expected, [regrouped + np.float32(0.002)], {}).outcome == "value"


def test_a_graph_of_billions_of_elements_is_passed_over():
    starts = iter(map(read_graph, ["return input(99999, 99999).relu()", "return input(2).relu()"]))
    drawing = Drawing(SPACE, [], random.Random(0))
    assert drawing._case_from(lambda: next(starts)).elements < 10**5


def test_a_graph_that_has_no_float64_form_is_unverified():
    case = case_of("return input(2, 4).view(torch.uint8) & input(16, dtype='uint8')")
    assert "float64" in compute_reference(SPACE.spec, case, "torch", False).missing


def test_an_input_keeps_its_layout():
    fed = case_of("return input(2, 3, 4, 5, layout=(0, 2, 3, 1)) + 1").laid_out(0)
    assert torch.tensor(*fed.values()).is_contiguous(memory_format=torch.channels_last)
