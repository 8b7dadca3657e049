"""A case: one point of a spec's space with its input values, as plain data."""

import hashlib
import math
import zlib
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from oracle import values
from oracle.errors import OracleError
from oracle.space import Point, Space, frozen
from oracle.spec import Params, Tensor

# Input elements in one run of a case. The judge keeps several float64 copies of each.
MAX_ELEMENTS = 2**26


class Case(msgspec.Struct, dict=True):
    params: dict[str, Any]
    constants: dict[str, np.ndarray]
    # The runtime inputs at each size. The first is the size that is traced.
    runs: list[dict[str, np.ndarray]]
    # input -> [(axis, symbol)]
    symbols: dict[str, list[tuple[int, str]]] = {}

    def __post_init__(self) -> None:
        self.params = {name: frozen(value) for name, value in self.params.items()}

    @cached_property
    def id(self) -> str:
        digest = hashlib.sha256(repr(sorted(self.params.items())).encode())
        for inputs in (self.constants, *self.runs):
            for name, array in inputs.items():
                digest.update(f"{name}{array.shape}{array.dtype}".encode() + array.tobytes())
        return digest.hexdigest()[:16]

    @property
    def p(self) -> Params:
        return Params(**self.params)

    @property
    def shapes(self) -> str:
        return "dynamic" if self.symbols else "static"

    @property
    def precision(self) -> str:
        return self.params.get("precision", "float32")

    @property
    def elements(self) -> int:
        return sum(array.size for array in self.inputs(0).values())

    @property
    def empty(self) -> bool:
        return any(array.size == 0 for array in self.inputs(0).values())

    def inputs(self, run: int) -> dict[str, np.ndarray]:
        return self.runs[run] | self.constants

    def widened(self) -> "Case":
        """The same numbers in float32, for a backend that lowers the precision itself."""

        def widen(inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
            return {
                n: a.astype("float32") if a.dtype == "float16" else a for n, a in inputs.items()
            }

        return Case(self.params, widen(self.constants), [*map(widen, self.runs)], self.symbols)


def layout(space: Space, point: Point) -> dict[str, Tensor]:
    declared = space.spec.inputs(Params(**point))
    tensors = {name: tensor for name, tensor in declared.items() if tensor is not None}
    if not all(isinstance(tensor, Tensor) for tensor in tensors.values()):
        raise OracleError("`inputs` must return a dict of Tensor")
    return tensors


def meaningful(space: Space, point: Point) -> bool:
    """False for a point that only repeats another: nothing is dynamic, or nothing is float16."""
    if point["dynamic"] != "static" and not _symbols(space, point):
        return False
    return point["precision"] == "float32" or any(
        tensor.dtype == "float" for tensor in layout(space, point).values()
    )


def build(space: Space, point: Point) -> Case:
    symbols = _symbols(space, point)
    points = [point, *_other_sizes(space, point)] if symbols else [point]
    runs = [_fill(space, each, run) for run, each in enumerate(points)]
    constant = [
        name
        for name, tensor in layout(space, point).items()
        if tensor.weight and point["weights"] == "constant" and name not in symbols
    ]
    if len(constant) == len(runs[0]):
        raise OracleError("a case needs at least one input that is not a weight")
    return Case(
        point,
        {name: runs[0][name] for name in constant},
        [{name: array for name, array in run.items() if name not in constant} for run in runs],
        symbols,
    )


def point_of_run(space: Space, case: Case, run: int) -> Point:
    """The case's parameters, with the sizes that it had in one of its runs."""
    return _other_sizes(space, space.pinned(case.params))[run - 1] if run else case.params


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
    arrays = {}
    for place, (name, tensor) in enumerate(tensors.items()):
        dtype = np.dtype(point["precision"] if tensor.dtype == "float" else tensor.dtype)
        shape = tuple(tensor.shape)
        rng = np.random.default_rng([point["seed"], run, zlib.crc32(name.encode())])
        drawn = values.draw(point["values"], shape, dtype, rng, place)
        filled = tensor.fill(drawn) if tensor.fill else drawn.values
        arrays[name] = np.array(filled, order="C").astype(dtype).reshape(shape)
    return arrays
