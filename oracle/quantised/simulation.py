"""A lossy model in float, with rounding and clipping only where they are asked for."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from oracle.judge import quanta
from oracle.quantised.graph import Array, Compute, Operand, QuantisedNode, Recording
from oracle.quantised.source_values import SourceValues
from oracle.quantised.weights import Restored

# Without a source, a range that ends where relu or relu6 does is taken to stand for that op.
USUAL_CLAMPS = ([0.0], [6.0])
ANY = (-np.inf, np.inf)
# The inputs of a loop or a branch are moved by this share, for the roundings inside it.
BODY_ERROR = 2.0**-8
# Gives a weight's values for one run. Its arguments are the operand, and its real values.
Vary = Callable[[Operand, Array], Array]


class Simulation:
    """Values are in the units in which they are stored."""

    def __init__(
        self, recording: Recording, source: SourceValues | None, restored: Mapping[str, Restored]
    ) -> None:
        self.recording, self.nodes = recording, recording.leading_to(recording.outputs)
        self.restored, self.random = restored, np.random.default_rng(0)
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
        vary: Vary | None = None,
        compute: Compute | None = None,
    ) -> Array:
        """`vary` gives the node's weights their errors. `compute` replaces its own."""
        inputs = [self._input(node, place, values, vary) for place in range(len(node.inputs))]
        if node.has_body and vary == self.as_a_twin:
            inputs = [
                self._shaken(x) if y.is_float else x
                for x, y in zip(inputs, node.inputs, strict=True)
            ]
        result = node(*inputs, compute=compute)
        if node.output.dtype == object:
            return result
        result = node.output.stored(node.activation(result))
        if node.output.name in self._meant:
            result = np.clip(result, *self._meant[node.output.name])
        with np.errstate(over="ignore"):
            return np.asarray(result, _computed_in(node.output))

    def values(
        self,
        rounded: Collection[str] = (),
        clipped: bool = False,
        added: Mapping[str, Array] | None = None,
        weights: bool = True,
    ) -> dict[str, Array]:
        """Nodes are named by their outputs. `added` has errors for some, as real values.

        Without `weights`, only the results of the `rounded` nodes are.
        """
        values, changed, added = dict(self.exact), set(), added or {}
        for node in self.nodes:
            name, rounds = node.output.name, node.output.name in rounded
            is_reached = any(each.name in changed for each in node.inputs)
            if not (is_reached or rounds or clipped or name in added):
                continue
            inputs = self._as_quantised_inside(node, values) if rounds else values
            result = self.step(node, inputs, self._as_stored if rounds and weights else None)
            if name in added:
                error = node.output.stored(added[name]) - node.output.stored(np.zeros(()))
                result = np.clip(result + error, *self._meant.get(name, ANY))
            values[name] = _kept(node.output, result, rounds, clipped)
            changed.add(name)
        return values

    def outputs(self, *arguments: Any, **keywords: Any) -> list[Array]:
        """Those of `values`."""
        values = self.values(*arguments, **keywords)
        return [values[name] for name in self.recording.outputs]

    def rounds(self, node: QuantisedNode) -> bool:
        return node.output.is_rounded or any(map(self.recording.is_weight, node.inputs))

    def errors_of_short_sums(self) -> dict[str, Array]:
        """For each product in 16 bits, a typical error if every partial sum is rounded too."""
        errors = {}
        for node in self.nodes:
            if node.arithmetic == "product" and (half := node.output.half):
                inputs = [self._input(node, i, self.exact, None) for i in range(len(node.inputs))]
                terms, squares = node(*map(np.ones_like, inputs)), node(*map(np.square, inputs))
                # The partial sums walk at random, and drift towards the result.
                partial_sums = np.abs(terms) * (np.abs(squares) / 2 + node(*inputs) ** 2 / 3)
                error = half.epsilon * np.sqrt(partial_sums) * self._uniform(terms.shape)
                errors[node.output.name] = np.nan_to_num(error, posinf=0, neginf=0)
        return errors

    def is_known(self, operand: Operand) -> bool:
        """Whether it has the source's values, as far as float32 can tell."""
        if restored := self.restored.get(operand.name):
            return bool(restored.doubt.max() < quanta.FLOAT_SUM)
        return not self.recording.is_weight(operand)

    def as_a_twin(self, operand: Operand, real: Array) -> Array:
        """As far from what we take the source's values to be as they may be."""
        if restored := self.restored.get(operand.name):
            return restored.varied(self._signs(restored.doubt.shape))
        step = np.asarray(operand.quantum(real), np.float32)
        return real + quanta.ROUNDING * step * self._signs(real.shape)

    def _as_stored(self, operand: Operand, real: Array) -> Array:
        if operand.name in self.restored:
            return operand.real(self.recording.values[operand.name]).astype(np.float32)
        return real + self._uniform(real.shape) * np.asarray(operand.quantum(real), np.float32)

    def _input(
        self, node: QuantisedNode, place: int, values: Mapping[str, Array], vary: Vary | None
    ) -> Array:
        operand, key = node.inputs[place], (id(node), place)
        if operand.name in values:
            return _real(operand, values[operand.name])
        if operand.name in self.restored:
            real = self.restored[operand.name].values
        else:
            if key not in self._constants:
                self._constants[key] = _real(operand, self.recording.values[operand.name])
            real = self._constants[key]
        return vary(operand, real) if vary and self.recording.is_weight(operand) else real

    def _as_quantised_inside(
        self, node: QuantisedNode, values: dict[str, Array]
    ) -> dict[str, Array]:
        if not node.is_hybrid:
            return values
        name = node.inputs[0].name
        x = values[name] if name in values else self.recording.values[name]
        return values | {name: x + 2 * quanta.hidden_rounding(x) * self._uniform(x.shape)}

    def _shaken(self, x: Array) -> Array:
        return x * (1 + BODY_ERROR * self._signs(x.shape))

    def _signs(self, shape: tuple[int, ...]) -> Array:
        return 2 * self.random.integers(0, 2, shape, np.int8) - np.float32(1)

    def _uniform(self, shape: tuple[int, ...]) -> Array:
        return self.random.random(shape, np.float32) - np.float32(quanta.ROUNDING)


def _computed_in(operand: Operand) -> type:
    """Indices and sizes may be too long for float32."""
    return np.float32 if operand.is_float or operand.is_narrow else np.float64


def _real(operand: Operand, stored: Array) -> Array:
    if operand.dtype == object:
        return stored
    real = stored if operand.scale is None else operand.real(stored)
    return np.asarray(real, np.float32 if operand.scale is not None else _computed_in(operand))


def _kept(output: Operand, result: Array, rounds: bool, clips: bool) -> Array:
    """What the output holds of a result."""
    if limits := output.limits:
        result = np.clip(result, *limits) if clips else result
        return np.round(result) if rounds else result
    if not (output.half and (rounds or clips)):
        return result
    with np.errstate(over="ignore"):
        stored = result.astype(output.dtype).astype(np.float32)
    return np.where(np.where(np.isinf(stored), clips, rounds), stored, result)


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
