"""Run a graph with and without rounding errors, for its right outputs and their bounds."""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oracle.core.calling import steps_of
from oracle.core.model import Arrays, Node
from oracle.core.verdict import Expected, Measured, Rows, Selection
from oracle.frameworks.graph import Graph, Part
from oracle.judge import model_bound, rounding
from oracle.judge.model_outputs import as_real
from oracle.judge.op_table import CASTS, CHOOSING_ROWS, RANKINGS, RESHAPES, plain_name
from oracle.judge.rounding import Decisions
from oracle.judge.rows import as_rows, have_rows, in_order_of, moving_rows, pair, tied_rows


@dataclass
class Survey:
    """What a run without errors shows of each node."""

    terms: dict[str, float] = field(default_factory=dict)
    # A value of indices -> the value that they select from, and the axis.
    selections: dict[str, tuple[str, int | None]] = field(default_factory=dict)
    # Whether a threshold or a ranking chooses some rows of a value.
    chooses_rows: bool = False

    def __call__(self, node: Node, arguments: dict[str, Any], results: list[Any]) -> None:
        name = plain_name(node.op)
        inputs, outputs = ([*filter(rounding.is_inexact, x)] for x in (arguments.values(), results))
        is_masked = name == "index" and any(np.asarray(x).dtype == bool for x in arguments.values())
        # With only a condition, `where` gives the places at which that holds.
        self.chooses_rows |= name in CHOOSING_ROWS or is_masked or node.op == "aten.where.default"
        if inputs and outputs:
            self.terms[node.name] = rounding.count_terms(node, inputs, outputs[0])
        if name in CASTS | RESHAPES and node.inputs and node.inputs[0] in self.selections:
            self.selections[node.outputs[0]] = self.selections[node.inputs[0]]
        elif name in RANKINGS:
            self._note_selection(node, name, arguments, results)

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

    def with_errors(seed: int, sign: int, decided: Decisions | None = None) -> list[np.ndarray]:
        errors = rounding.Errors(
            seed, sign, survey.terms, part.constants, graph.spatial, decided or {}
        )
        try:
            return run(part, errors=errors)
        except Exception:
            # An error has moved a computed index or size out of its range.
            return []

    # Only for a graph that chooses rows are all the results held at once.
    results: Iterable[list[np.ndarray]] = itertools.starmap(with_errors, patterns)
    rows: list[Rows | None] = [None] * len(own)
    is_unstable = False
    if survey.chooses_rows:
        results = [*results]
        if is_unstable := not all(results):
            # A recorded graph holds the number of rows. With each decision kept it still runs.
            decided = _decisions(run, part)
            results = [with_errors(*each, decided) for each in patterns]
            results = [x for x in results if [*map(np.shape, x)] == [*map(np.shape, own)]]
        ranked = {place for place, each in enumerate(selections) if each}
        rows = _rows(
            own, results, [None if i in ranked else x for i, x in enumerate(paths)], is_unstable
        )
    moved = [np.zeros(as_real(each).shape) for each in own]
    for result in results:
        result = _in_order(own, result, rows)
        if [each.shape for each in result] != [each.shape for each in own]:
            is_unstable = True
            continue
        for furthest, clean, each in zip(moved, own, result, strict=True):
            np.maximum(furthest, model_bound.distance(clean, each), out=furthest)
    for furthest, found in zip(moved, rows, strict=True):
        if found and furthest.size:
            # A row that some runs dropped has been measured too seldom.
            flat = as_rows(furthest, found.axis)
            flat[(found.places < 0).any(0)] = flat.max(0)
    try:
        wide = _in_order(own, run(part, wide=True), rows)
    except Exception:
        if not survey.chooses_rows:
            raise
        wide = own
    expected = [
        model_bound.expect(*each) for each in zip([*paths, *scores], own, wide, moved, strict=True)
    ]
    for want, found in zip(expected, rows, strict=True):
        want.rows = found
    selected = iter(expected[len(paths) :])
    for indices, selection in zip(expected, selections, strict=False):
        if selection:
            _judge_by_scores(indices, next(selected), selection[1])
    return Measured(expected[: len(paths)], is_unstable)


def _decisions(run: Callable[..., Any], part: Part) -> Decisions:
    found: Decisions = {}

    def watch(node: Node, arguments: dict[str, Any], results: list[Any]) -> None:
        for name, each in zip(node.outputs, results, strict=True):
            if isinstance(each, np.ndarray) and each.dtype.kind in "iub" and not node.is_view:
                found[name] = each.copy()

    run(part, watch=watch)
    return found


def _rows(
    own: list[np.ndarray],
    results: Sequence[list[np.ndarray]],
    paths: list[str | None],
    is_unknown: bool,
) -> list[Rows | None]:
    """Outputs side by side with one length share their rows. `is_unknown` if none could move."""
    found: list[Rows | None] = [None] * len(own)
    groups: dict[object, list[int]] = {}
    for place, (path, array) in enumerate(zip(paths, own, strict=False)):
        if path is not None and array.ndim and array.dtype.kind != "c":
            lengths = [each[place].shape[:1] for each in (own, *results)]
            groups.setdefault((*steps_of(path)[:-1], *lengths), []).append(place)
    waiting = [*groups.values()] if results else []
    while waiting:
        places = waiting.pop()
        right, others = [own[i] for i in places], [[each[i] for i in places] for each in results]
        rows = (tied_rows if is_unknown else moving_rows)(right, others, places[0])
        is_poor = rows is None or 2 * (rows.places >= 0).sum() < rows.places.size
        if is_poor and len(places) > 1:
            # They may only happen to be equally long, as the results for two images are.
            waiting += [[place] for place in places]
        else:
            for place in places:
                found[place] = rows
    for places in groups.values():
        sets = [each for each in map(found.__getitem__, places) if each]
        if any(2 * (each.places >= 0).all(0).sum() < each.places.shape[1] for each in sets):
            # Beside boxes that rounding chooses, a label is there only because many are alike.
            for each in sets:
                each.places[0] = -1
    return found


def _in_order(
    own: list[np.ndarray], result: list[np.ndarray], rows: Sequence[Rows | None]
) -> list[np.ndarray]:
    result = [*result]
    for group in {each.group: each for each in rows if each}.values():
        places = [i for i, each in enumerate(rows) if each is group]
        right, other = [own[i] for i in places], [result[i] for i in places]
        if have_rows(right, other, group.axis):
            ordered = in_order_of(right, other, group.axis, pair(right, other, group.axis))
            for place, array in zip(places, ordered, strict=True):
                result[place] = array
    return result


def _judge_by_scores(indices: Expected, scores: Expected, axis: int | None) -> None:
    values, bound = scores.value.astype("float64"), scores.bound
    if indices.value.dtype.kind not in "iu" or not np.isfinite(bound).all():
        return
    if axis is None or not values.ndim:
        values, bound, axis = values.ravel(), bound.ravel(), 0
    indices.selection = Selection(values, bound, axis)
    indices.bound = np.zeros(indices.value.shape)
