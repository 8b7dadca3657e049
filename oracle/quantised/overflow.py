"""Where a model in float16 leaves the range of its numbers."""

from collections.abc import Mapping

import numpy as np

from oracle.core.quantisation import Clipped
from oracle.judge import quanta
from oracle.quantised.graph import Array, QuantisedNode
from oracle.quantised.losses import layer_of
from oracle.quantised.simulation import Simulation

LARGEST = quanta.HALVES["float16"].largest
# Other inputs will give larger values than these did.
HEADROOM = 2
# Only a mask's fill is lower, and that may become minus infinity.
LOWEST = -1e9


def overflowing(simulation: Simulation) -> list[Clipped]:
    """The tensors that are stored in float16, and do not fit in it. The first comes first."""
    found: dict[str, Clipped] = {}
    for node in (each for each in simulation.nodes if each.output.dtype == np.float16):
        exact = simulation.exact[node.output.name]
        if (beyond := _is_beyond(exact, LARGEST)).any():
            layer, finite = layer_of(simulation.recording, node), exact[exact > LOWEST]
            seen, span = (float(finite.min()), float(finite.max())), (-LARGEST, LARGEST)
            clipped = Clipped(layer.name, layer.op, span, seen, float(beyond.mean()), 1.0)
            found.setdefault(layer.name, clipped)
    return [*found.values()]


def near_the_limit(simulation: Simulation) -> list[QuantisedNode]:
    """The nodes whose results are too large for float16, or nearly."""
    floats = (node for node in simulation.nodes if node.output.is_float)
    limit = LARGEST / HEADROOM
    return [x for x in floats if _is_beyond(simulation.exact[x.output.name], limit).any()]


def where_numbers_end(simulation: Simulation, values: Mapping[str, Array]) -> list[QuantisedNode]:
    """Each node that gives the first NaN on its way, and those that led it there.

    A NaN comes of infinities, and an infinity may come of a small number that has become zero.
    """
    recording = simulation.recording

    def has(test: np.ufunc, name: str) -> bool:
        value = values.get(name, recording.values.get(name))
        return value is not None and value.dtype.kind == "f" and bool(test(value).any())

    found: list[QuantisedNode] = []
    outputs = {*recording.outputs}
    for node in simulation.nodes:
        name, inputs = node.output.name, [each.name for each in node.inputs]
        is_first = has(np.isnan, name) and not any(has(np.isnan, each) for each in inputs)
        if is_first or (name in outputs and has(np.isinf, name)):
            found.append(node)
    # The list grows as it is walked, back through each infinity to the numbers that gave it.
    for node in found:
        infinite = [each for each in node.inputs if has(np.isinf, each.name)]
        is_broken = has(np.isnan, node.output.name) or has(np.isinf, node.output.name)
        if is_broken or node.arithmetic in ("convert", "layout"):
            before = (recording.producers.get(each.name) for each in infinite or node.inputs)
            found += [x for x in before if x and not any(x is known for known in found)]
    # If a mask's fill has led to one NaN, it would in each later layer, which that NaN hides.
    filled = [node for node in simulation.nodes if _has_a_fill(simulation, node)]
    is_to_blame = any(_has_a_fill(simulation, node) for node in found)
    return [*found, *filled] if is_to_blame else found


def _has_a_fill(simulation: Simulation, node: QuantisedNode) -> bool:
    return node.output.is_float and bool((simulation.exact[node.output.name] < LOWEST).any())


def _is_beyond(values: Array, limit: float) -> Array:
    # The lowest float16 is a mask's fill too.
    is_fill = (values < LOWEST) | (np.abs(values + LARGEST) < 2**7)
    return (np.abs(values) > limit) & np.isfinite(values) & ~is_fill
