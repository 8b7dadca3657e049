"""Open a quantised file for a check: pair it with its source, and record the source's values."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from msgspec.structs import replace

from oracle.core.case import Case
from oracle.core.model import Arrays, Node, Observed, Piece
from oracle.core.quantisation import INT8
from oracle.core.verdict import Expected, Reference
from oracle.frameworks.interface import Interface, held_to
from oracle.frameworks.source_model import SourceModel
from oracle.quantised.source_values import SourceValues


def held_to_source(
    model: SourceModel, observed: Observed, interface: Interface, file: str, folder: str
) -> Piece:
    """The source's own results serve: beside a quantum, its rounding errors are nothing."""
    case, graph = observed.case, model.graph(observed.case.runs[0])
    runs = [
        [Expected(path, array.dtype.name, array, np.zeros(())) for path, array in run.items()]
        for run in observed.outputs
    ]
    reference = Reference(runs, graph.source, observed.missing, [*observed.notes, *model.notes])
    piece = held_to(Piece(_in_int8(case), reference), interface, file)
    for inputs, expected in zip(case.runs, piece.reference.runs, strict=False):
        values = _record(model, inputs)
        values.outputs = [each.value for each in expected]
        piece.source_values.append(f"{folder}/source-values-{len(piece.source_values)}.npz")
        values.save(piece.source_values[-1])
    return piece


def by_itself(observed: Observed, file: str) -> Piece:
    """With no source, the file's own graph in float is the reference."""
    reference = Reference(name="its own graph, with no activation rounded", notes=observed.notes)
    return Piece(_in_int8(observed.case), reference, file)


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
