"""Cut pieces from a graph, each with the inputs that it had in the model and its right outputs."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from msgspec.structs import replace

from oracle.core.case import Case, layout_of
from oracle.core.finding import Input
from oracle.core.model import Arrays, Cut, Node, Piece
from oracle.core.verdict import Reference
from oracle.errors import OracleError
from oracle.frameworks.graph import DUMMY_INPUT, DUMMY_OUTPUT, LARGE_WEIGHTS, Graph, Part
from oracle.frameworks.probing.reading import why_undefined
from oracle.frameworks.sensitivity import Survey, measure
from oracle.frameworks.source_model import UNSTABLE, flat_paths, has_size_one, identifier
from oracle.generate import model_values
from oracle.judge.model_bound import expect
from oracle.judge.op_table import plain_name
from oracle.judge.rounding import is_inexact


class Pieces:
    def __init__(self, graph: Graph, case: Case) -> None:
        self.graph, self.params = graph, case.params
        self._layouts, self._runs = case.layouts, case.runs
        # Exporters specialise a size of 1, so the run that is traced must not have one.
        runs = sorted(case.runs, key=lambda run: has_size_one(run, case))
        recorded = [*filter(None, map(self._record, case.runs[:1] if graph.is_recorded else runs))]
        # A piece has no branches, so it runs only on inputs that took the same ones.
        ran = recorded[0][0]
        self._seen = [values for names, values in recorded if names == ran]
        self.nodes = [self._unbranched(node) for node in graph.nodes if node.name in ran]
        self._constant = set(graph.weights)
        for node in self.nodes:
            if self._constant.issuperset(node.inputs):
                self._constant.update(node.outputs)
            kinds = [(name in self._constant, self._type(name)) for name in node.inputs]
            weights = [graph.weights[name] for name in node.inputs if name in graph.weights]
            node.has_large_weights = sum(array.nbytes for array in weights) > LARGE_WEIGHTS
            node.key = repr((node.op, node.attributes, kinds))
            node.tensors = [*filter(None, map(self._described, node.inputs))]
            node.kind = repr((node.op, [(x.dtype, len(x.shape), x.constant) for x in node.tensors]))

    @property
    def layers(self) -> list[int]:
        """The places of the nodes that compute floats from the model's inputs."""
        return [
            place
            for place, node in enumerate(self.nodes)
            if node.outputs[0] not in self._constant
            and not (node.computes_sizes or (node.is_view and not node.is_in_place))
            and is_inexact(self._seen[0].get(node.outputs[0]))
        ]

    def inside(self, name: str) -> "Pieces":
        """Those of the body of a branch or a loop, on what it got in the first run."""
        calls = []

        def watch(node: Node, arguments: dict[str, Any], results: list[Any]) -> None:
            if node.name == name:
                calls.append(self.graph.body(node, arguments))

        self.graph.run(self.graph.whole, self._runs[0], watch=watch)
        body, runs = calls[0]
        return Pieces(body, Case(self.params, {}, runs))

    def cut(self, cut: Cut, folder: str) -> Piece:
        part = self._part(cut.places, cut.exposed)
        part = part._replace(outputs=cut.outputs or part.outputs)
        if cut.places and not part.outputs:
            raise OracleError("it gives no tensor, only a list of them")
        runs: list[Arrays] = []
        for values in self._seen[:1] if cut.static else self._seen:
            run = {name: values[name] for name in part.feeds}
            if not any(all(np.array_equal(run[n], other[n]) for n in run) for other in runs):
                runs.append(run)
        reference, is_unstable = Reference(name=f"{self.graph.source} in float64"), False
        paths = flat_paths(len(part.outputs))[: len(part.outputs)]
        for run in runs if cut.judged else ():
            measured = measure(self.graph, part, run, paths, Survey())
            reference.runs.append(measured.expected)
            is_unstable |= measured.is_unstable
        seen, recorded = self._seen[0], len(runs)
        for run in model_values.varied(runs[0]) if cut.varied and part.feeds else ():
            # An index may have left its range.
            with suppress(Exception):
                self.graph.run(part, run, watch=_require_defined)
                measured = measure(self.graph, part, run, paths, Survey())
                if not measured.is_unstable:
                    reference.runs.append(measured.expected)
                    runs.append(run)
        if not part.feeds:
            one = np.ones(1, "float32")
            part = part._replace(feeds=[DUMMY_INPUT])
            runs, seen = [{DUMMY_INPUT: one}], seen | {DUMMY_OUTPUT: -one}
            for expected in reference.runs:
                expected.append(expect("[-1]", -one, -one, np.zeros(1)))
        case = Case(self.params, part.constants, runs, _symbols(runs))
        case.layouts = {name: order for name, order in self._layouts.items() if name in part.feeds}
        piece = self.graph.emit(part, case, reference, seen, folder)
        piece.unstable = UNSTABLE if is_unstable else ""
        piece.held_out = [*range(recorded, len(runs))]
        return piece

    def _record(self, run: Arrays) -> tuple[set[str], Arrays] | None:
        """The nodes that ran, and every value. None if the graph does not hold for this run."""
        ran, values = set(), self.graph.weights | run

        def watch(node: Node, arguments: dict[str, Any], results: list[Any]) -> None:
            ran.add(node.name)
            for name, result in zip(node.outputs, results, strict=True):
                if isinstance(result, np.ndarray):
                    # A later node may write to it. A view of a weight is too large to copy.
                    is_safe = node.is_view and node.inputs[0] in safe
                    values[name] = result if is_safe else result.copy()

        safe = set(self.graph.weights) - set(self.graph.buffers)
        try:
            self.graph.run(self.graph.whole, run, watch=watch)
        except Exception:
            return None
        return ran, values

    def _unbranched(self, node: Node) -> Node:
        if node.op != "cond":
            return replace(node, branch=[])
        # All that is left of it is to pass on the results of the branch that ran.
        taken = [name for name in node.inputs[1:] if name in self._seen[0]]
        return replace(node, op="identity", branch=[], inputs=taken)

    def _part(self, places: Collection[int], exposed: bool) -> Part:
        inside = {self.nodes[place].name for place in places}
        needed: set[str] = set()
        nodes: list[Node] = []
        for node in reversed(self.nodes):
            # A size, or a list of tensors, cannot be fed, so the node that makes it comes along.
            follows = node.computes_sizes or not all(n in self._seen[0] for n in node.outputs)
            if node.name in inside or (follows and not needed.isdisjoint(node.outputs)):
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
            and name in self._seen[0]
            and (exposed or name in wanted or name in self.graph.outputs or name not in needed)
        ]
        return Part(nodes, [name for name in outside if name not in constants], constants, outputs)

    def _described(self, name: str) -> Input | None:
        if not isinstance(first := self._seen[0].get(name), np.ndarray):
            return None
        sizes = zip(*(values[name].shape for values in self._seen), strict=False)
        moving = [axis for axis, each in enumerate(sizes) if len(set(each)) > 1]
        is_constant = name in self._constant
        return Input(name, [*first.shape], first.dtype.name, is_constant, moving, layout_of(first))

    def _type(self, name: str) -> list[Any]:
        arrays = [values.get(name) for values in self._seen]
        return [(x.dtype.name, x.shape) if isinstance(x, np.ndarray) else None for x in arrays]


def _symbols(runs: Sequence[Arrays]) -> dict[str, list[tuple[int, str]]]:
    """An axis is symbolic if it moves between runs. Axes that move alike share a symbol."""
    symbols: dict[str, list[tuple[int, str]]] = {}
    for name in runs[0]:
        for axis, sizes in enumerate(zip(*(run[name].shape for run in runs), strict=True)):
            if len(set(sizes)) > 1:
                symbols.setdefault(name, []).append((axis, identifier(" ".join(map(str, sizes)))))
    return symbols


def _require_defined(node: Node, arguments: dict[str, Any], results: list[Any]) -> None:
    """A rewrite need not equal its op where that promises no result."""
    arrays = [each for each in results if isinstance(each, np.ndarray)]
    if why := why_undefined(node, plain_name(node.op), [*arguments.values()], arrays):
        raise ValueError(why)
