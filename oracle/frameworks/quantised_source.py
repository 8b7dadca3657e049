"""Open a quantised file for a check: pair it with its source, and record the source's values."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from msgspec.structs import replace

from oracle.core.case import Case
from oracle.core.model import Arrays, Declared, InputPlan, Interface, Node, Observed, Piece
from oracle.core.quantisation import INT8
from oracle.core.verdict import Expected, Reference
from oracle.frameworks.graph import Graph
from oracle.frameworks.interface import held_to
from oracle.frameworks.source_model import NoReference, SourceModel
from oracle.quantised.source_values import SourceValues


class InputsOnly(SourceModel):
    """A quantised graph, for choosing its inputs. ONNX's evaluator refuses many that are valid."""

    def __init__(self, model: SourceModel) -> None:
        self._model = model
        # The first inputs, and whether the evaluator ran on them.
        self._first: tuple[Arrays, bool] | None = None

    def declared(self, input_plan: InputPlan) -> dict[str, Declared]:
        return self._model.declared(input_plan)

    def run(self, inputs: Arrays, earlier: Sequence[Arrays] = ()) -> Arrays:
        if self._first is None:
            self._first = inputs, self._evaluates(inputs)
        first, evaluates = self._first
        # Where nothing can tell whether a size is too small, only larger ones are run.
        is_larger = all(np.all(np.array(inputs[n].shape) >= x.shape) for n, x in first.items())
        if not (self._evaluates(inputs) if evaluates else is_larger):
            raise NoReference("the graph may not take this size")
        return inputs

    def graph(self, inputs: Arrays) -> Graph:
        return self._model.graph(inputs)

    def _evaluates(self, inputs: Arrays) -> bool:
        with suppress(Exception):
            return bool(self._model.run(inputs))
        return False


def held_to_source(
    model: SourceModel, observed: Observed, interface: Interface, file: str, folder: str
) -> Piece:
    """The source's own results serve: beside a quantum, its rounding errors are nothing."""
    case, graph = observed.case, model.graph(observed.case.runs[0])
    runs = [
        [Expected(path, array.dtype.name, array, np.zeros(())) for path, array in run.items()]
        for run in observed.outputs
    ]
    reference = Reference(runs, graph.source, observed.missing)
    piece = held_to(Piece(_in_int8(case), reference, tried=observed.tried), interface, file)
    for inputs, expected in zip(case.runs, piece.reference.runs, strict=False):
        values = _record(model, inputs)
        values.outputs = [each.value for each in expected]
        piece.source_values.append(f"{folder}/source-values-{len(piece.source_values)}.npz")
        values.save(piece.source_values[-1])
    return piece


def by_itself(observed: Observed, file: str) -> Piece:
    """With no source, the file's own graph in float is the reference."""
    reference = Reference(name="its own graph, with no activation rounded")
    return Piece(_in_int8(observed.case), reference, file, tried=observed.tried)


def _in_int8(case: Case) -> Case:
    return replace(case, params={"precision": INT8})


def _record(model: SourceModel, inputs: Arrays) -> SourceValues:
    values, graph = SourceValues(), model.graph(inputs)
    # All that depends on the inputs, as copies, since a later node may write to a value.
    moving: dict[str, Any] = dict(inputs)
    for array in filter(_is_data, inputs.values()):
        values.add(array, ())

    def watch(node: Node, arguments: dict[str, Any], results: Sequence[Any]) -> None:
        given = [moving[name] for name in arguments if name in moving]
        for name, result in zip(node.outputs, results if given else (), strict=False):
            moving[name] = result.astype(np.float32) if _is_data(result) else None
            if _is_data(result):
                values.add(moving[name], filter(_is_data, given))

    # If a node cannot run alone, the later layers are held to the outputs only, less tightly.
    with suppress(Exception):
        graph.run(graph.whole, inputs, watch=watch)
    return values


def _is_data(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.size > 0
