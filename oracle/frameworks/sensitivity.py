"""Run a graph with and without rounding errors, for its right outputs and their bounds."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oracle.core.model import Arrays, Node
from oracle.core.precision import DEFAULT
from oracle.core.verdict import Expected, Measured, Selection
from oracle.frameworks.graph import Graph, Part
from oracle.judge import model_bound, rounding
from oracle.judge.model_outputs import as_real
from oracle.judge.op_table import CASTS, RANKINGS, RESHAPES, plain_name


@dataclass
class Survey:
    """What a run without errors shows of each node."""

    precision: str
    terms: dict[str, float] = field(default_factory=dict)
    # A value of indices -> the value that they select from, and the axis.
    selections: dict[str, tuple[str, int | None]] = field(default_factory=dict)
    # The first node with a value beyond the range of the precision.
    overflow: str = ""

    def __call__(self, node: Node, arguments: dict[str, Any], results: list[Any]) -> None:
        name = plain_name(node.op)
        inputs, outputs = ([*filter(rounding.is_inexact, x)] for x in (arguments.values(), results))
        if inputs and outputs:
            self.terms[node.name] = rounding.count_terms(node, inputs, outputs[0])
        if name in CASTS | RESHAPES and node.inputs[0] in self.selections:
            self.selections[node.outputs[0]] = self.selections[node.inputs[0]]
        elif name in RANKINGS:
            self._note_selection(node, name, arguments, results)
        if self.precision != DEFAULT and not self.overflow:
            self._note_overflow(node, outputs)

    def _note_selection(
        self, node: Node, name: str, arguments: dict[str, Any], results: list[Any]
    ) -> None:
        # Of two outputs the first has the values, which may be integers too.
        if np.asarray(results[-1]).dtype.kind not in "iu" or (
            len(results) == 1 and not name.startswith("arg")
        ):
            return
        axis = node.attributes.get("dim", node.attributes.get("axis", RANKINGS[name]))
        if name in ("argmax", "argmin") and len(node.inputs) == 2:
            # TensorFlow passes the axis as an input.
            axis = int(arguments[node.inputs[1]])
        elif node.op.startswith(("aten.argmax", "aten.argmin")):
            axis = node.attributes.get("dim")
        if not node.branch:
            self.selections[node.outputs[-1]] = node.inputs[0], axis

    def _note_overflow(self, node: Node, outputs: Sequence[np.ndarray]) -> None:
        if largest := max((rounding.overflow(each, self.precision) for each in outputs), default=0):
            self.overflow = (
                f"the first layer that overflows {self.precision} is {node.name} ({node.op}): "
                f"it reaches {largest:.6g}, and the limit is {np.finfo(self.precision).max:g}"
                + node.at_line
            )


def measure(
    graph: Graph,
    part: Part,
    inputs: Arrays,
    paths: list[str],
    survey: Survey,
    earlier: Sequence[Arrays] = (),
    patterns: Sequence[tuple[int, int]] = model_bound.PATTERNS,
) -> Measured:
    run = functools.partial(graph.run, inputs=inputs, earlier=earlier)
    own = run(part, watch=survey)
    selections = [survey.selections.get(name) for name in part.outputs]
    if scores := [each[0] for each in selections if each]:
        part = part._replace(outputs=[*part.outputs, *scores])
        own = run(part)
    moved, is_unstable = [np.zeros(as_real(each).shape) for each in own], False
    for seed, sign in patterns:
        errors = rounding.Errors(
            seed, sign, survey.precision, survey.terms, part.constants, graph.spatial
        )
        try:
            results = run(part, errors=errors)
        except Exception:
            # An error has moved a computed index or size out of its range.
            results = []
        if [each.shape for each in results] != [each.shape for each in own]:
            is_unstable = True
            continue
        for furthest, clean, result in zip(moved, own, results, strict=True):
            np.maximum(furthest, model_bound.distance(clean, result), out=furthest)
    wide = run(part, wide=True)
    expected = [
        model_bound.expect(*each, survey.precision)
        for each in zip([*paths, *scores], own, wide, moved, strict=True)
    ]
    selected = iter(expected[len(paths) :])
    for indices, selection in zip(expected, selections, strict=False):
        if selection:
            _judge_by_scores(indices, next(selected), selection[1])
    return Measured(expected[: len(paths)], is_unstable)


def _judge_by_scores(indices: Expected, scores: Expected, axis: int | None) -> None:
    values, bound = scores.value.astype("float64"), scores.bound
    if indices.value.dtype.kind not in "iu" or not np.isfinite(bound).all():
        return
    if axis is None or not values.ndim:
        values, bound, axis = values.ravel(), bound.ravel(), 0
    indices.selection = Selection(values, bound, axis)
    indices.bound = np.zeros(indices.value.shape)
