"""A quantised model in float, with rounding and clipping only where they are asked for."""

from collections.abc import Callable, Collection, Mapping

import numpy as np

from oracle.judge import quanta
from oracle.quantised.graph import Array, Compute, Operand, QuantisedNode, Recording
from oracle.quantised.source_values import SourceValues

# Without a source, a range that ends where relu or relu6 does is taken to stand for that op.
USUAL_CLAMPS = ([0.0], [6.0])
ANY = (-np.inf, np.inf)


class Simulation:
    """Values are in the units in which they are stored."""

    def __init__(self, recording: Recording, source: SourceValues | None) -> None:
        self.recording, self.nodes = recording, recording.leading_to(recording.outputs)
        self.random = np.random.default_rng(0)
        self._constants: dict[tuple[int, int], Array] = {}
        self._meant = {
            node.output.name: _meant_limits(node.output, recording, source)
            for node in self.nodes
            if node.output.limits
        }
        # With no rounding, and no clipping but what the source does too.
        self.exact: dict[str, Array] = {}
        for node in self.nodes:
            self.exact[node.output.name] = self.step(node, self.exact)

    def step(
        self,
        node: QuantisedNode,
        values: Mapping[str, Array],
        noise: Callable[[tuple[int, ...]], Array] | None = None,
        compute: Compute | None = None,
    ) -> Array:
        """`noise` gives errors for the node's weights, in quanta. `compute` replaces its own."""
        inputs = [self._input(node, place, values, noise) for place in range(len(node.inputs))]
        result = node.output.stored(node.activation(node(*inputs, compute=compute)))
        return np.asarray(np.clip(result, *self._meant.get(node.output.name, ANY)), np.float32)

    def outputs(
        self,
        rounded: Collection[str] = (),
        clipped: bool = False,
        added: Mapping[str, Array] | None = None,
    ) -> list[Array]:
        """Nodes are named by their outputs. `added` has errors for some, as real values."""
        values, changed, added = dict(self.exact), set(), added or {}
        for node in self.nodes:
            name, rounds = node.output.name, node.output.name in rounded
            is_reached = any(each.name in changed for each in node.inputs)
            if not (is_reached or rounds or clipped or name in added):
                continue
            inputs = self._as_quantised_inside(node, values) if rounds else values
            result = self.step(node, inputs, self._uniform if rounds else None)
            if name in added:
                error = node.output.stored(added[name]) - node.output.stored(np.zeros(()))
                result = np.clip(result + error, *self._meant.get(name, ANY))
            if limits := node.output.limits:
                result = np.clip(result, *limits) if clipped else result
                result = np.round(result) if rounds else result
            values[name] = result
            changed.add(name)
        return [values[name] for name in self.recording.outputs]

    def rounds(self, node: QuantisedNode) -> bool:
        return bool(node.output.limits) or any(map(self.recording.is_weight, node.inputs))

    def _input(
        self,
        node: QuantisedNode,
        place: int,
        values: Mapping[str, Array],
        noise: Callable[[tuple[int, ...]], Array] | None,
    ) -> Array:
        operand, key = node.inputs[place], (id(node), place)
        if operand.name in values:
            return operand.real(values[operand.name]).astype(np.float32)
        if key not in self._constants:
            stored = self.recording.values[operand.name]
            self._constants[key] = operand.real(stored).astype(np.float32)
        real = self._constants[key]
        if noise and self.recording.is_weight(operand):
            return real + noise(real.shape) * np.asarray(operand.step, np.float32)
        return real

    def _as_quantised_inside(
        self, node: QuantisedNode, values: dict[str, Array]
    ) -> dict[str, Array]:
        if not node.is_hybrid:
            return values
        x = values.get(name := node.inputs[0].name, self.recording.values[name])
        return values | {name: x + 2 * quanta.hidden_rounding(x) * self._uniform(x.shape)}

    def _uniform(self, shape: tuple[int, ...]) -> Array:
        return self.random.random(shape, np.float32) - np.float32(quanta.ROUNDING)


def _meant_limits(
    output: Operand, recording: Recording, source: SourceValues | None
) -> tuple[float, float]:
    """The limits that stand for a clamp of the source, as stored. Others are infinite."""
    if np.ndim(output.scale):
        return ANY
    size = recording.values[output.name].size
    lows, highs = USUAL_CLAMPS
    if source:
        lows, highs = ([each[end] for each in source.clamps if each[0] == size] for end in (1, 2))
    low, high = output.real(np.array(output.limits))
    at_low, at_high = (
        [each for each in known if abs(each - end) <= output.scale]
        for known, end in ((lows, low), (highs, high))
    )
    # A relu6 whose calibration never reached 6 has a range that ends below it.
    above = [each for each in highs if each >= high and at_low and source]
    ends = max(at_low, default=-np.inf), min(at_high or above, default=np.inf)
    least, most = output.stored(np.array(ends)).tolist()
    return least, most
