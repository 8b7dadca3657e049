"""The second question, for a whole model: is each layer a fair quantisation of its source's?

The graph runs with no activation rounded, beside twins whose weights are off by half a quantum.
A tensor that is as close to one of the source's as the twins are to it takes the source's values.
So errors do not pile up, and each layer is judged on its own.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from oracle.judge import quanta
from oracle.judge.compare import WIDEST_BOUND
from oracle.quantised.graph import Array, Node
from oracle.quantised.simulation import Simulation
from oracle.quantised.source_values import SourceValues

TWINS = 8
# A twin's errors are √3 times those of rounding, so this allows 5 standard deviations.
MARGIN = 3
# Elements by which a tensor is compared with the source's.
SAMPLE = 4096


class Fairness(NamedTuple):
    # The first node from which on the graph differs from its source, if an output does.
    culprit: Node | None
    # At that output, or else at the one with the widest bound. Both are relative.
    error: float
    bound: float
    # Layers with weights that match nothing in the source, though the outputs do.
    unmatched: list[Node]

    @property
    def is_too_wide(self) -> bool:
        return not self.culprit and self.bound > WIDEST_BOUND


def judge_fairness(simulation: Simulation, source: SourceValues) -> Fairness:
    recording, candidates = simulation.recording, source.by_size()
    runs: list[dict[str, Array]] = [{} for _ in range(1 + TWINS)]
    last = {each.name: node for node in simulation.nodes for each in node.inputs}
    # Tensors that depend on the inputs, and those of them that match nothing in the source.
    moving, unmatched, at_outputs = set(recording.inputs), set(), []

    def signs(shape: tuple[int, ...]) -> Array:
        return simulation.random.integers(0, 2, shape, np.int8) - np.float32(quanta.ROUNDING)

    for node in simulation.nodes:
        name, own = node.output.name, simulation.step(node, runs[0])
        agree = all(run.get(x.name) is runs[0].get(x.name) for run in runs for x in node.inputs)
        is_exact = agree and not any(map(recording.is_weight, node.inputs))
        twins = [own if is_exact else simulation.step(node, run, signs) for run in runs[1:]]
        real = node.output.real(own)
        spread = [quanta.relative_error(node.output.real(each), real) for each in twins]
        bound = MARGIN * float(np.sqrt(np.mean(np.square(spread)))) + quanta.FLOAT_OP
        if name in recording.outputs:
            right = source.outputs[recording.outputs.index(name)]
            at_outputs.append((quanta.relative_error(right, real), bound, name))
        if any(each.name in moving for each in node.inputs):
            moving.add(name)
            matches, values = _counterpart(real, candidates.get(real.size, ()), bound)
            is_bare = node.output.scale is None and node.output.dtype.kind != "f"
            if not matches and (not is_bare or any(x.name in unmatched for x in node.inputs)):
                unmatched.add(name)
            if values is not None:
                own = np.asarray(node.output.stored(values), np.float32)
                twins = [own] * TWINS
        for run, value in zip(runs, (own, *twins), strict=True):
            run[name] = value
            for each in (x for x in node.inputs if last[x.name] is node):
                run.pop(each.name, None)
    weighted = [n for n in simulation.nodes if n.output.name in unmatched]
    weighted = [n for n in weighted if n.arithmetic == "product"]
    for error, bound, name in at_outputs:
        if error > bound:
            return Fairness(_first_astray(simulation, name, unmatched), error, bound, weighted)
    return Fairness(None, *max(at_outputs, key=lambda each: each[1])[:2], weighted)


def _counterpart(
    real: Array, candidates: Sequence[Array], bound: float
) -> tuple[bool, Array | None]:
    """Whether a tensor of the source is within the bound; and its values, if no other is near."""
    places = np.random.default_rng(0).choice(real.size, min(real.size, SAMPLE), replace=False)
    found = []
    for axes in _layouts(real.ndim):
        sample = real.transpose(axes).flat[places]
        for each in candidates:
            theirs = each.flat[places]
            found.append((quanta.relative_error(theirs, sample), axes, each, theirs))
    if not found:
        return False, None
    error, axes, best, sample = min(found, key=lambda each: each[0])
    rivals = [other for other, *_, theirs in found if not np.array_equal(theirs, sample)]
    if error > bound or 2 * error > min([1.0, *rivals]):
        return error <= bound, None
    return True, best.reshape(real.transpose(axes).shape).transpose(np.argsort(axes))


def _layouts(rank: int) -> Iterator[tuple[int, ...]]:
    """As it is, and with channels moved to the front or to the back."""
    yield tuple(range(rank))
    if rank > 2:
        yield 0, rank - 1, *range(1, rank - 1)
        yield 0, *range(2, rank), 1


def _first_astray(simulation: Simulation, output: str, unmatched: set[str]) -> Node:
    """The earliest node from which only unmatched tensors lead to the output."""
    astray = {output}
    for node in reversed(simulation.nodes):
        if node.output.name in astray:
            astray.update(each.name for each in node.inputs if each.name in unmatched)
    return next(node for node in simulation.nodes if node.output.name in astray)
