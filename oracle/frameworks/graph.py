"""A model as a list of nodes, and the pieces that can be cut from it. Runs in a worker."""

import abc
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from oracle.core.case import Case, in_float64
from oracle.core.model import Node, Piece
from oracle.core.verdict import Reference
from oracle.errors import UsageError
from oracle.generate.model_inputs import Arrays, Declared, at_sizes
from oracle.judge.exceptions import summary
from oracle.judge.model_bound import expect

# A piece whose inputs are all constant gets this one, since a model needs an input.
DUMMY_INPUT = "dummy"
# Bytes of weights above which moving them costs more than converting the nodes.
LARGE_WEIGHTS = 2**24


class Part(NamedTuple):
    nodes: list[Node]
    feeds: list[str]
    constants: Arrays
    outputs: list[str]


class Graph(abc.ABC):
    """What differs between file formats is abstract."""

    file: str
    # What the outputs are judged against.
    source: str
    nodes: list[Node]
    declared: dict[str, Declared]
    weights: Arrays
    outputs: list[str]
    # Every value, in each run. Empty until the survey.
    _seen: Sequence[Arrays] = ()

    @abc.abstractmethod
    def example(self) -> Arrays | None:
        """Inputs that the file itself holds."""

    @abc.abstractmethod
    def record(self, inputs: Arrays) -> Arrays:
        """Every tensor that the nodes compute."""

    @abc.abstractmethod
    def native(self, inputs: Arrays) -> list[np.ndarray]:
        """The whole model's outputs. Raises on sizes that the model does not claim to handle."""

    @abc.abstractmethod
    def evaluate(self, part: Part, inputs: Arrays, wide: bool) -> list[np.ndarray]:
        """With `wide`, the inputs and constants are in float64, and so must every step be."""

    @abc.abstractmethod
    def emit(self, part: Part, case: Case, reference: Reference, folder: str) -> Piece: ...

    def whole(self, given: Arrays) -> Piece:
        part = Part(self.nodes, list(self.declared), self.weights, self.outputs)
        runs, natives, notes = [], [], []
        for run in at_sizes(given, self.declared):
            try:
                native = self.native(run)
            except Exception as error:
                if run is given:
                    raise UsageError(f"the model fails on its inputs: {summary(error)}") from None
                shapes = ", ".join(f"{name} {list(array.shape)}" for name, array in run.items())
                notes.append(f"not run at {shapes}, which the model itself rejects")
                continue
            runs.append(run)
            natives.append(native)
        reference = self._truth(part, runs, natives)
        reference.notes = notes
        symbols = {
            name: [
                (axis, _identifier(size))
                for axis, size in enumerate(each.shape)
                if isinstance(size, str)
            ]
            for name, each in self.declared.items()
        }
        case = Case({}, {}, runs, {name: axes for name, axes in symbols.items() if axes})
        return Piece(case, reference, self.file)

    def record_values(self, case: Case) -> None:
        if self._seen:
            return
        # Exporters specialise a size of 1, so the run that is traced must not have one.
        runs = sorted(case.runs, key=lambda run: _has_one(run, case))
        self._seen = [self.weights | run | self.record(run) for run in runs]
        self._constant = set(self.weights)
        for node in self.nodes:
            if self._constant.issuperset(node.inputs):
                self._constant.update(node.outputs)
            kinds = [(name in self._constant, self._type(name)) for name in node.inputs]
            weights = [self.weights[name] for name in node.inputs if name in self.weights]
            node.has_large_weights = sum(array.nbytes for array in weights) > LARGE_WEIGHTS
            node.key = repr((node.op, node.attributes, kinds))

    def cut(self, places: Collection[int], folder: str, static: bool, judged: bool) -> Piece:
        part = self._part(places)
        seen = self._seen[:1] if static else self._seen
        runs = [{name: values[name] for name in part.feeds} for values in seen]
        symbols = _symbols(runs)
        runs = runs if symbols else runs[:1]
        if not part.feeds:
            part.feeds.append(DUMMY_INPUT)
            runs = [{DUMMY_INPUT: np.ones(1, "float32")}]
        natives = [self.evaluate(part, run, wide=False) for run in runs if judged]
        reference = self._truth(part, runs, natives) if judged else Reference()
        return self.emit(part, Case({}, part.constants, runs, symbols), reference, folder)

    def _truth(self, part: Part, runs: list[Arrays], natives: list[list[np.ndarray]]) -> Reference:
        try:
            part = part._replace(constants=in_float64(part.constants))
            wides = [self.evaluate(part, in_float64(run), wide=True) for run in runs]
            reference = f"{self.source} in float64"
        except Exception as error:
            # The native run worked, so a kernel is missing. The bound is then its floor.
            wides, reference = natives, f"{self.source}, without float64 ({summary(error)})"
        return Reference([*map(expect, natives, wides)], reference)

    def _part(self, places: Collection[int]) -> Part:
        inside = {self.nodes[place].name for place in places}
        needed: set[str] = set()
        nodes: list[Node] = []
        for node in reversed(self.nodes):
            if node.name in inside or (node.computes_sizes and not needed.isdisjoint(node.outputs)):
                nodes.insert(0, node)
                needed.update(node.inputs)
        made = {name for node in nodes for name in node.outputs}
        outside = list(dict.fromkeys(n for node in nodes for n in node.inputs if n not in made))
        constants = {name: self._seen[0][name] for name in outside if name in self._constant}
        # What the rest of the model reads, or what nothing here does.
        wanted = {
            name
            for node in self.nodes
            if node.name not in inside and not node.computes_sizes
            for name in node.inputs
        }
        outputs = [
            name
            for node in nodes
            for name in node.outputs
            if not node.computes_sizes
            and (name in wanted or name in self.outputs or name not in needed)
        ]
        return Part(nodes, [name for name in outside if name not in constants], constants, outputs)

    def _type(self, name: str) -> object:
        arrays = [values.get(name) for values in self._seen]
        return [each if each is None else (each.dtype.name, each.shape) for each in arrays]


def source_line(trace: str) -> str:
    """The innermost frame that is the model's own, and not that of a layer in torch."""
    frames = re.findall(r'File "(.+)", line (\d+), in \S+\n? *((?!File ").*)', trace)
    own = [
        each for each in frames if not re.search("/torch/|/oracle/frameworks/", each[0])
    ] or frames
    return "{}:{}: {}".format(*own[-1]).rstrip(": ") if own else ""


def _identifier(symbol: str) -> str:
    """Symbols become names in scripts."""
    return "size_" + "".join(each if each.isalnum() else "_" for each in symbol)


def _has_one(run: Arrays, case: Case) -> bool:
    return any(
        run[name].shape[axis] == 1 for name, axes in case.symbols.items() for axis, _ in axes
    )


def _symbols(runs: Sequence[Arrays]) -> dict[str, list[tuple[int, str]]]:
    """An axis is symbolic if it moves between runs. Axes that move alike share a symbol."""
    symbols: dict[str, list[tuple[int, str]]] = {}
    for name in runs[0]:
        for axis, sizes in enumerate(zip(*(run[name].shape for run in runs), strict=True)):
            if len(set(sizes)) > 1:
                symbols.setdefault(name, []).append((axis, _identifier(" ".join(map(str, sizes)))))
    return symbols
