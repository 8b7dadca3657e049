"""The second question, for a whole model: does each layer compute what its source's does?

The graph runs with no activation rounded, and with the source's values for each weight that is a
rounding of them. Beside it run twins whose other weights are off by half a quantum. A tensor that
is as close to one of the source's as the twins are to it takes the source's values. So errors do
not pile up, and each layer is judged on its own.
"""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from oracle.judge import quanta
from oracle.judge.compare import WIDEST_BOUND
from oracle.quantised.counterparts import UNRELATED, Counterparts
from oracle.quantised.graph import Array, QuantisedNode
from oracle.quantised.simulation import Simulation
from oracle.quantised.source_values import SourceValues

TWINS = 8
# A twin's errors are √3 times those of rounding, so this allows 5 standard deviations.
MARGIN = 3
# A runtime folds rounded constants into attributes, where no twin can vary them. This many
# roundings of 16 bits are allowed for those.
FOLDED = 4


class UnfairLayer(NamedTuple):
    """The first node that is off. Its error and its bound are relative."""

    node: QuantisedNode
    error: float
    bound: float


class Fairness(NamedTuple):
    fault: UnfairLayer | None
    # The widest bound on an output or on a layer with weights, if that would hide a fault.
    too_wide: float | None
    # Layers with weights that match nothing in the source.
    unmatched: list[QuantisedNode]


def judge_fairness(
    simulation: Simulation, source: SourceValues, error_of: Callable[[int, Array], float]
) -> Fairness:
    """`error_of` says how far some values are from the source's output in that place."""
    walk, outputs = _Walk(simulation, source), simulation.recording.outputs
    widest = 0.0
    for node in simulation.nodes:
        real, spread = walk.compute(node)
        if node.output.dtype == object:
            continue
        noise = MARGIN * float(np.sqrt(np.mean(np.square(spread))))
        bound = noise + walk.floor
        fault = walk.compare(node, real, noise, spread)
        if any(each.in_blocks for each in node.inputs):
            widest = max(widest, bound)
        if not fault and node.output.name in outputs:
            error, widest = error_of(outputs.index(node.output.name), real), max(widest, bound)
            suspect = walk.suspects.get(node.output.name)
            # Beyond that, rounding no longer acts as small noise, and the twins prove nothing.
            if (noise + quanta.FLOAT_OP if suspect else bound) < min(error, UNRELATED):
                fault = suspect or walk.first_astray(node, error, bound)
        if fault:
            return Fairness(fault, None, [])
    unmatched = [
        node
        for node in walk.unmatched.values()
        if node.arithmetic == "product" and not walk.moving >= {x.name for x in node.inputs}
    ]
    return Fairness(None, widest if widest > WIDEST_BOUND else None, unmatched)


class _Walk:
    def __init__(self, simulation: Simulation, source: SourceValues) -> None:
        self.simulation, self.counterparts = simulation, Counterparts(source.activations)
        # The graph's own values, and then its twins'.
        self.runs: list[dict[str, Array]] = [{} for _ in range(1 + TWINS)]
        self.last_reader = {x.name: node for node in simulation.nodes for x in node.inputs}
        # By tensor: those that depend on the inputs; those of them that match nothing in the
        # source; and those that follow a node which is near its counterpart, but not near enough.
        self.moving = set(simulation.recording.inputs)
        self.unmatched: dict[str, QuantisedNode] = {}
        self.suspects: dict[str, UnfairLayer] = {}
        # For each tensor that follows a suspect: its values if the source had computed its inputs.
        self.mended: dict[str, Array] = {}
        halves = (x.half for n in simulation.nodes for x in (*n.inputs, n.output) if x.half)
        epsilon = max((each.epsilon for each in halves), default=0.0)
        # What a layer may be off by, whatever the twins show.
        self.floor = quanta.FLOAT_OP + FOLDED * quanta.ROUNDING * epsilon

    def compute(self, node: QuantisedNode) -> tuple[Array, list[float]]:
        """The node's real result, and how far from it each twin is."""
        simulation, (first, *others) = self.simulation, self.runs
        own = simulation.step(node, first)
        if mended := {x.name: self.mended[x.name] for x in node.inputs if x.name in self.mended}:
            self.mended[node.output.name] = simulation.step(node, first | mended)
        agree = all(run.get(x.name) is first.get(x.name) for run in others for x in node.inputs)
        if node.arithmetic == "convert" and node.alternatives:
            # A cast may truncate a whole number of the source's that a scale has just missed.
            ways = zip(others, itertools.cycle(node.alternatives))
            twins = [simulation.step(node, run, compute=way) for run, way in ways]
        elif agree and not node.has_body and all(map(simulation.is_known, node.inputs)):
            twins = [own for _ in others]
        else:
            twins = [simulation.step(node, run, simulation.as_a_twin) for run in others]
        for run, value in zip(self.runs, (own, *twins), strict=True):
            run[node.output.name] = value
            for each in (x for x in node.inputs if self.last_reader[x.name] is node):
                run.pop(each.name, None)
        if node.output.dtype == object:
            return own, []
        real = own if node.output.scale is None else node.output.real(own)
        others_real = (None if each is own else node.output.real(each) for each in twins)
        return real, [0.0 if x is None else quanta.relative_error(x, real) for x in others_real]

    def compare(
        self, node: QuantisedNode, real: Array, noise: float, spread: list[float]
    ) -> UnfairLayer | None:
        """A converter may move a bias or a scale to the next layer. So a node that is off is only
        a suspect, until the next layer with weights is further off than any twin would be.
        """
        name, inputs = node.output.name, [each.name for each in node.inputs]
        # A lookup depends on the inputs through its indices, which are not among its operands.
        if node.arithmetic != "select" and self.moving.isdisjoint(inputs):
            return None
        self.moving.add(name)
        error, values = self.counterparts.of(real)
        suspect = next((self.suspects[each] for each in inputs if each in self.suspects), None)
        mended, stored = self.mended.pop(name, None), self._stored(node, values)
        # A skip connection makes a suspect's error smaller, and must not clear it.
        is_inherited = False
        if mended is not None and values is not None:
            is_inherited = 2 * quanta.relative_error(node.output.real(mended), values) < error
        floor = quanta.FLOAT_SUM if is_inherited else self.floor
        if suspect and node.arithmetic == "product":
            if values is not None and error > np.mean(spread) + 5 * np.std(spread) + floor:
                return suspect
            suspect, floor = None, self.floor
        if error <= noise + floor:
            if stored is not None and not self._awaits_a_bias(name):
                for run in self.runs:
                    run[name] = stored
            return None
        follows = not self.unmatched.keys().isdisjoint(inputs)
        # Integers without a scale cannot match, whether they are right or not.
        is_data = node.output.scale is not None or node.output.is_float
        if follows or is_data:
            self.unmatched[name] = node
        if suspect or (values is not None and is_data and not follows):
            self.suspects[name] = suspect or UnfairLayer(node, error, noise + floor)
            if (best := mended if stored is None else stored) is not None:
                self.mended[name] = best
        return None

    def _awaits_a_bias(self, name: str) -> bool:
        """Its counterpart may be the sum with a small bias, which would then be added twice."""
        reader, recording = self.last_reader.get(name), self.simulation.recording
        if reader is None or reader.op.lower().removeprefix("qlinear") != "add":
            return False
        others = {x.name for x in reader.inputs}.difference(recording.inputs)
        return not others <= recording.producers.keys()

    def _stored(self, node: QuantisedNode, values: Array | None) -> Any:
        dtype = self.runs[0][node.output.name].dtype
        return None if values is None else np.asarray(node.output.stored(values), dtype)

    def first_astray(self, output: QuantisedNode, error: float, bound: float) -> UnfairLayer:
        """The earliest node from which only unmatched tensors lead to this output."""
        astray = {output.output.name}
        for node in reversed(self.simulation.nodes):
            if node.output.name in astray:
                astray.update(each.name for each in node.inputs if each.name in self.unmatched)
        first = next(node for node in self.simulation.nodes if node.output.name in astray)
        return UnfairLayer(first, error, bound)
