"""Where a lossy model loses accuracy: the tensors that clip, and the cost of each layer."""

import math
import time
from collections.abc import Callable, Sequence

import numpy as np

from oracle.core.quantisation import Clipped, Cost
from oracle.judge.quanta import relative_error
from oracle.quantised.graph import Array, QuantisedNode, Recording
from oracle.quantised.simulation import Simulation

# How far some outputs are from the right ones.
Measure = Callable[[Sequence[Array]], float]


def layer_of(recording: Recording, node: QuantisedNode) -> QuantisedNode:
    """The node that a reader would name: for a quantise step, the one whose result it rounds."""
    found = node
    while found.arithmetic in ("convert", "layout"):
        source = found.inputs[0]
        if recording.is_weight(source):
            return _first_reader(recording, node)
        if source.name not in recording.producers:
            return node
        found = recording.producers[source.name]
    return found


def _first_reader(recording: Recording, weight: QuantisedNode) -> QuantisedNode:
    """The node that computes with a weight, once that is converted and laid out."""
    found = weight
    for node in recording.nodes:
        is_step = found.arithmetic in ("convert", "layout")
        if is_step and any(each.name == found.output.name for each in node.inputs):
            found = node
    return found


def clipped_tensors(simulation: Simulation) -> list[Clipped]:
    """Those that lose more to clipping than to rounding, on the values that the source has."""
    found: dict[str, Clipped] = {}
    for node in simulation.nodes:
        output, exact = node.output, simulation.exact[node.output.name]
        if not output.limits:
            continue
        kept = exact.clip(*output.limits)
        beyond = np.abs(exact - kept)
        # Rounding has a mean square of 1/12, and may itself move the end of a range by a quantum.
        if beyond.max(initial=0) > 1 and np.mean(np.square(beyond)) > 1 / 12:
            layer, real = layer_of(simulation.recording, node), output.real(exact)
            low, high = (output.real(np.array(each)) for each in output.limits)
            span, seen = (float(low.min()), float(high.max())), (real.min(), real.max())
            error, share = relative_error(output.real(kept), real), float(np.mean(beyond > 1))
            clipped = Clipped(
                layer.name, layer.op, span, (float(seen[0]), float(seen[1])), share, error
            )
            found.setdefault(layer.name, clipped)
    return sorted(found.values(), key=lambda each: -each.error)


def range_used(simulation: Simulation) -> dict[str, float]:
    """By layer, the share of its range that its values span."""
    return {
        layer_of(simulation.recording, node).name: float(np.ptp(exact)) / (limits[1] - limits[0])
        for node in simulation.nodes
        if (limits := node.output.limits)
        and (exact := simulation.exact[node.output.name]).size > 16
    }


def costs(simulation: Simulation, measure: Measure, seconds: float) -> tuple[list[Cost], int]:
    """The dearest first, and the number of layers for which there was no time."""
    deadline, layers, found = time.monotonic() + seconds, _layers(simulation), []
    # The noisiest first, in case time runs out.
    for layer, nodes in sorted(layers, key=lambda each: -_noise(simulation, each[1])):
        if time.monotonic() >= deadline:
            break
        outputs = simulation.outputs(rounded=[node.output.name for node in nodes])
        names = [*dict.fromkeys(node.name for node in (layer, *nodes))]
        found.append(Cost(layer.name, layer.op, measure(outputs), names))
    return sorted(found, key=lambda each: -each.error), len(layers) - len(found)


def _layers(simulation: Simulation) -> list[tuple[QuantisedNode, list[QuantisedNode]]]:
    """Each with the nodes that round for it. In 16 bits all do, so a product takes in others."""
    recording, layers = simulation.recording, dict[int, tuple[QuantisedNode, list[QuantisedNode]]]()
    heads: dict[int, QuantisedNode] = {}
    head = simulation.nodes[-1]
    for node in reversed(simulation.nodes):
        head = heads[id(node)] = node if node.arithmetic == "product" else head
    for node in filter(simulation.rounds, simulation.nodes):
        layer = layer_of(recording, node)
        if not (node.output.limits or node.is_integer):
            layer = heads.get(id(layer), layer)
        layers.setdefault(id(layer), (layer, []))[1].append(node)
    return [*layers.values()]


def _noise(simulation: Simulation, nodes: Sequence[QuantisedNode]) -> float:
    """The largest quantum, as a share of the typical value, among the integers that they round."""
    recording = simulation.recording
    rounded = [(n.output, simulation.exact[n.output.name]) for n in nodes if n.output.limits]
    weights = (x for n in nodes for x in n.inputs if recording.is_weight(x) and not x.half)
    rounded += [(each, recording.values[each.name]) for each in weights]
    sizes = [np.mean(np.square(stored - np.float32(each.zero))) for each, stored in rounded]
    return 1 / math.sqrt(max(min(sizes, default=math.inf), 1e-12))
