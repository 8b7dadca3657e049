"""Build the case, with its input values, for one point of a spec's space."""

import math
import zlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from oracle.core.case import Case, in_float64
from oracle.core.casting import rounded_to
from oracle.core.precision import DEFAULT, Precision, precision_of
from oracle.errors import OracleError
from oracle.generate.layouts import order_of
from oracle.generate.quantised import can_be_quantised
from oracle.generate.space import CONSTANT_INPUT, INPUT_LAYOUT, Point, Space
from oracle.generate.values import draw
from oracle.spec import Params, Tensor

# Input elements in one run of a case. The judge keeps several float64 copies of each.
MAX_ELEMENTS = 2**26
# The calls of a static case whose spec carries state.
CALLS = 4


def layout(space: Space, point: Point) -> dict[str, Tensor]:
    declared = space.spec.inputs(Params(**point))
    tensors = {name: tensor for name, tensor in declared.items() if tensor is not None}
    if not all(isinstance(tensor, Tensor) for tensor in tensors.values()):
        raise OracleError("`inputs` must return a dict of Tensor")
    if INPUT_LAYOUT in point and INPUT_LAYOUT in space.further:
        for name, tensor in tensors.items():
            order = tensor.layout or order_of(point[INPUT_LAYOUT], tensor.shape)
            tensors[name] = replace(tensor, layout=order)
    return tensors


def meaningful(space: Space, point: Point) -> bool:
    """False for a point that only repeats another: nothing is dynamic, or nothing is a float."""
    if point["dynamic"] != "static" and not _symbols(space, point):
        return False
    if space.schemes and not can_be_quantised(space.spec, point):
        return False
    if space.rare and not _shows_its_rare_choice(space, point):
        return False
    return point["precision"] == DEFAULT or any(
        tensor.dtype == "float" for tensor in layout(space, point).values()
    )


def build(space: Space, point: Point) -> Case:
    symbols = _symbols(space, point)
    points = [point, *_other_sizes(space, point)] if symbols else [point]
    runs = [_fill(space, each, run) for run, each in enumerate(points)]
    if space.spec.carry and not symbols:
        runs += _later_calls(space, point, runs[0])
    tensors = layout(space, point)
    constant = [name for name in constants_of(space, point, tensors) if name not in symbols]
    if len(constant) == len(runs[0]):
        raise OracleError("a case needs at least one input that is not a weight")
    return Case(
        point,
        {name: runs[0][name] for name in constant},
        [{name: array for name, array in run.items() if name not in constant} for run in runs],
        symbols,
        layouts=memory_layouts(tensors),
    )


def constants_of(space: Space, point: Point, tensors: dict[str, Tensor]) -> list[str]:
    """An input that is named as a constant trades places with the first weight."""
    weights = [name for name in tensors if tensors[name].weight and point["weights"] == "constant"]
    named = point.get(CONSTANT_INPUT) if CONSTANT_INPUT in space.further else None
    if named in tensors and named not in weights:
        weights = [named, *weights[1:]]
    return [name for name in tensors if name in weights]


def _shows_its_rare_choice(space: Space, point: Point) -> bool:
    assert space.rare is not None
    (name, value), tensors = space.rare, layout(space, point)
    constants = constants_of(space, point, tensors)
    runtime = [tensors[each] for each in tensors.keys() - constants]
    if name == INPUT_LAYOUT:
        return any(each.layout for each in runtime)
    if name == CONSTANT_INPUT:
        weights = [x for x in tensors if tensors[x].weight]
        return value in constants and constants != weights and bool(runtime)
    return name not in space.usual.sizes or any(0 in each.shape for each in runtime)


def memory_layouts(tensors: dict[str, Tensor]) -> dict[str, list[int]]:
    return {name: [*each.layout] for name, each in tensors.items() if each.layout}


def point_of_run(space: Space, case: Case, run: int) -> Point:
    """The case's parameters, with the sizes that it had in one of its runs."""
    return (
        _other_sizes(space, space.pinned(case.params))[run - 1]
        if run and case.symbols
        else case.params
    )


def _later_calls(
    space: Space, point: Point, first: dict[str, np.ndarray]
) -> Iterator[dict[str, np.ndarray]]:
    """Each has new inputs, the same weights, and the state that the call before it should give."""
    spec, last = space.spec, first
    weights = {name: first[name] for name, each in layout(space, point).items() if each.weight}
    assert spec.numpy is not None
    for call in range(1, CALLS):
        with np.errstate(all="ignore"):
            results = spec.numpy(np, Params(**point, jitter=(0.0,) * 3), **in_float64(last))
            state = {
                x: np.array(results[i], first[x].dtype, order="C") for x, i in spec.carry.items()
            }
        last = (
            _fill(space, point, call) | weights | _exact_in(precision_of(point["precision"]), state)
        )
        yield last


def _symbols(space: Space, point: Point) -> dict[str, list[tuple[int, str]]]:
    """An axis is symbolic if it moves with a dynamic parameter."""
    found: dict[str, dict[int, str]] = {}
    for size in space.symbolic(point):
        traced, grown = layout(space, point), layout(space, point | {size: point[size] + 1})
        for name, tensor in traced.items():
            for axis, (old, new) in enumerate(zip(tensor.shape, grown[name].shape, strict=True)):
                if old != new:
                    symbol = size if old == point[size] else f"{name}_{axis}"
                    found.setdefault(name, {})[axis] = symbol
    return {name: sorted(axes.items()) for name, axes in found.items()}


def _other_sizes(space: Space, point: Point) -> list[Point]:
    """The smallest legal sizes, and sizes above the traced ones with the other parity."""
    static = point | {"dynamic": "static"}
    names = space.symbolic(point)
    smallest = {n: min((s for s in space.choices(n, static) if s), default=1) for n in names}
    return [point | smallest | {"batch": 1}, point | {n: point[n] + 3 for n in names}]


def _fill(space: Space, point: Point, run: int) -> dict[str, np.ndarray]:
    tensors = layout(space, point)
    elements = sum(math.prod(tensor.shape) for tensor in tensors.values())
    if elements > MAX_ELEMENTS:
        raise OracleError(
            f"the case has {elements:,} input elements; the limit is {MAX_ELEMENTS:,}"
        )
    arrays, precision = {}, precision_of(point["precision"])
    for place, (name, tensor) in enumerate(tensors.items()):
        dtype = np.dtype(precision.dtype if tensor.dtype == "float" else tensor.dtype)
        shape = tuple(tensor.shape)
        rng = np.random.default_rng([point["seed"], run, zlib.crc32(name.encode())])
        drawn = draw(point["values"], shape, dtype, rng, place)
        filled = tensor.fill(drawn) if tensor.fill else drawn.values
        arrays[name] = np.array(filled, order="C").astype(dtype).reshape(shape)
    return _exact_in(precision, arrays)


def _exact_in(precision: Precision, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """So that a cast inside the graph changes no input."""
    return {
        name: rounded_to(precision.name, x) if precision.cast and x.dtype == DEFAULT else x
        for name, x in arrays.items()
    }
