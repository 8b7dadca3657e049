"""The source of a lossy file: its outputs, and all that it computes on the way to them."""

import uuid
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from msgspec.structs import replace

from oracle.core.model import Arrays, Declared, InputPlan, Node, Observed, Piece
from oracle.core.verdict import Expected, Reference
from oracle.frameworks.graph import Graph
from oracle.frameworks.source_model import NoReference, SourceModel
from oracle.judge import quanta
from oracle.judge.model_outputs import as_real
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


def computes_in_half(model: SourceModel, observed: Observed) -> bool:
    """Then a file in float16 has not been lowered, and is held to the source's own bound."""
    inputs = observed.case.runs[0]
    arrays = [inputs, *observed.outputs[:1], model.graph(inputs).weights]
    return any(each.dtype == np.float16 for named in arrays for each in named.values())


def with_own_outputs(model: SourceModel, observed: Observed, file: str, precision: str) -> Piece:
    """The source's own results serve: beside a quantum, its rounding errors are nothing."""
    runs = [
        [Expected(path, x.dtype.name, as_real(x), np.zeros(())) for path, x in run.items()]
        for run in observed.outputs
    ]
    piece = by_itself(observed, file, precision)
    name = model.graph(observed.case.runs[0]).source
    piece.reference = replace(piece.reference, runs=runs, name=name, missing=observed.missing)
    piece.state, piece.unprovable = observed.state, observed.unprovable
    return piece


def by_itself(observed: Observed, file: str, precision: str) -> Piece:
    """With no source, the file's own graph in float is the reference."""
    name = "its own graph, with no activation rounded"
    reference = Reference(name=name, probes=observed.probes, steps=observed.steps)
    case = replace(observed.case, params={"precision": precision})
    return Piece(case, reference, file, tried=observed.tried, labels=observed.labels)


def save_weights(model: SourceModel, inputs: Arrays, folder: str) -> str:
    file = f"{folder}/weights-{uuid.uuid4().hex}.npz"
    np.savez(file, *filter(_is_data, model.graph(inputs).weights.values()))
    return file


def save_activations(model: SourceModel, inputs: Arrays, folder: str) -> tuple[str, str]:
    """The file, and a note on the first node whose result is too large for float16, if one is."""
    values, graph, notes = SourceValues(), model.graph(inputs), list[str]()
    # All that depends on the inputs, as copies, since a later node may write to a value.
    moving: dict[str, Any] = dict(inputs)
    for array in filter(_is_data, inputs.values()):
        values.add(array, ())

    def watch(node: Node, arguments: dict[str, Any], results: Sequence[Any]) -> None:
        given = [moving[name] for name in arguments if name in moving]
        for name, result in zip(node.outputs, results if given else (), strict=False):
            moving[name] = result.astype(np.float32, "C") if _is_data(result) else None
            if _is_data(result):
                values.add(moving[name], filter(_is_data, given))
                if not notes and np.inf > result.max() > quanta.HALVES["float16"].largest:
                    notes.append(
                        f"the first layer that overflows float16 is {node.name} ({node.op}): "
                        f"it reaches {result.max():.6g}{node.at_line}"
                    )

    # If a node cannot run alone, the later layers are held to the outputs only, less tightly.
    with suppress(Exception):
        graph.run(graph.whole, inputs, watch=watch)
    values.save(file := f"{folder}/activations-{uuid.uuid4().hex}.npz")
    return file, "".join(notes)


def _is_data(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.size > 0
