"""The second question, for a whole model: is each layer a fair quantisation of its source's?

The graph runs with no activation rounded, beside twins whose weights are off by half a quantum.
A tensor that is as close to one of the source's as the twins are to it takes the source's values.
So errors do not pile up, and each layer is judged on its own.
"""

import itertools
from typing import NamedTuple

import numpy as np

from oracle.judge import quanta
from oracle.judge.compare import WIDEST_BOUND
from oracle.quantised.counterparts import UNRELATED, counterpart
from oracle.quantised.graph import Array, QuantisedNode
from oracle.quantised.simulation import Simulation
from oracle.quantised.source_values import SourceValues

TWINS = 8
# A twin's errors are √3 times those of rounding, so this allows 5 standard deviations.
MARGIN = 3


class UnfairLayer(NamedTuple):
    """The first node that is off. Its error and its bound are relative."""

    node: QuantisedNode
    error: float
    bound: float


class Fairness(NamedTuple):
    fault: UnfairLayer | None
    # The widest bound on an output, if that would hide a fault.
    too_wide: float | None
    # Layers with weights that match nothing in the source.
    unmatched: list[QuantisedNode]


def judge_fairness(simulation: Simulation, source: SourceValues) -> Fairness:
    walk, outputs = _Walk(simulation, source), simulation.recording.outputs
    widest = 0.0
    for node in simulation.nodes:
        real, spread = walk.compute(node)
        bound = MARGIN * float(np.sqrt(np.mean(np.square(spread)))) + quanta.FLOAT_OP
        fault = walk.compare(node, real, bound, spread)
        if not fault and node.output.name in outputs:
            error = quanta.relative_error(source.outputs[outputs.index(node.output.name)], real)
            widest = max(widest, bound)
            # Beyond that, rounding no longer acts as small noise, and the twins prove nothing.
            if bound < min(error, UNRELATED):
                fault = walk.suspects.get(node.output.name) or walk.first_astray(node, error, bound)
        if fault:
            return Fairness(fault, None, [])
    unmatched = [node for node in walk.unmatched.values() if node.arithmetic == "product"]
    return Fairness(None, widest if widest > WIDEST_BOUND else None, unmatched)


class _Walk:
    def __init__(self, simulation: Simulation, source: SourceValues) -> None:
        self.simulation, self.candidates = simulation, source.by_size()
        # The graph's own values, and then its twins'.
        self.runs: list[dict[str, Array]] = [{} for _ in range(1 + TWINS)]
        self.last_reader = {x.name: node for node in simulation.nodes for x in node.inputs}
        # By tensor: those that depend on the inputs; those of them that match nothing in the
        # source; and those that follow a node which is near its counterpart, but not near enough.
        self.moving = set(simulation.recording.inputs)
        self.unmatched: dict[str, QuantisedNode] = {}
        self.suspects: dict[str, UnfairLayer] = {}

    def compute(self, node: QuantisedNode) -> tuple[Array, list[float]]:
        """The node's real result, and how far from it each twin is."""
        simulation, (first, *others) = self.simulation, self.runs
        own = simulation.step(node, first)
        agree = all(run.get(x.name) is first.get(x.name) for run in others for x in node.inputs)
        is_exact = agree and not any(map(simulation.recording.is_weight, node.inputs))
        if node.arithmetic == "convert" and node.alternatives:
            # A cast may truncate a whole number of the source's that a scale has just missed.
            ways = zip(others, itertools.cycle(node.alternatives))
            twins = [simulation.step(node, run, compute=way) for run, way in ways]
        elif is_exact:
            twins = [own for _ in others]
        else:
            twins = [simulation.step(node, run, self._signs) for run in others]
        for run, value in zip(self.runs, (own, *twins), strict=True):
            run[node.output.name] = value
            for each in (x for x in node.inputs if self.last_reader[x.name] is node):
                run.pop(each.name, None)
        real = node.output.real(own)
        return real, [quanta.relative_error(node.output.real(each), real) for each in twins]

    def compare(
        self, node: QuantisedNode, real: Array, bound: float, spread: list[float]
    ) -> UnfairLayer | None:
        """A converter may move a bias or a scale to the next layer. So a node that is off is only
        a suspect, until the next layer with weights is further off than any twin would be.
        """
        name, inputs = node.output.name, [each.name for each in node.inputs]
        # A lookup depends on the inputs through its indices, which are not among its operands.
        if node.arithmetic != "select" and self.moving.isdisjoint(inputs):
            return None
        self.moving.add(name)
        error, values = counterpart(real, self.candidates.get(real.size, ()))
        suspect = next((self.suspects[each] for each in inputs if each in self.suspects), None)
        if suspect and node.arithmetic == "product":
            if (
                values is not None
                and error > np.mean(spread) + 5 * np.std(spread) + quanta.FLOAT_OP
            ):
                return suspect
            suspect = None
        if error <= bound:
            if values is not None:
                stored = np.asarray(node.output.stored(values), np.float32)
                for run in self.runs:
                    run[name] = stored
            return None
        follows = not self.unmatched.keys().isdisjoint(inputs)
        # Integers without a scale cannot match, whether they are right or not.
        if follows or node.output.scale is not None or node.output.dtype.kind == "f":
            self.unmatched[name] = node
        if suspect or (values is not None and not follows):
            self.suspects[name] = suspect or UnfairLayer(node, error, bound)
        return None

    def first_astray(self, output: QuantisedNode, error: float, bound: float) -> UnfairLayer:
        """The earliest node from which only unmatched tensors lead to this output."""
        astray = {output.output.name}
        for node in reversed(self.simulation.nodes):
            if node.output.name in astray:
                astray.update(each.name for each in node.inputs if each.name in self.unmatched)
        first = next(node for node in self.simulation.nodes if node.output.name in astray)
        return UnfairLayer(first, error, bound)

    def _signs(self, shape: tuple[int, ...]) -> Array:
        return self.simulation.random.integers(0, 2, shape, np.int8) - np.float32(quanta.ROUNDING)
