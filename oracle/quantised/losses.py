"""Where a quantised model loses accuracy: the tensors that clip, and the cost of each layer."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from oracle.core.quantisation import Clipped, Cost
from oracle.judge.quanta import relative_error
from oracle.quantised.graph import Array, QuantisedNode, Recording
from oracle.quantised.simulation import Simulation


def output_error(got: Sequence[Array], right: Sequence[Array]) -> float:
    """That of the worst output."""
    return max(relative_error(*pair) for pair in zip(got, right, strict=True))


def error_of(simulation: Simulation, outputs: Sequence[Array]) -> float:
    return output_error(outputs, [simulation.exact[name] for name in simulation.recording.outputs])


def layer_of(recording: Recording, node: QuantisedNode) -> QuantisedNode:
    """The node that a reader would name: for a quantise step, the one whose result it rounds."""
    found = node
    while found.arithmetic in ("convert", "layout"):
        source = found.inputs[0]
        if recording.is_weight(source):
            readers = (n for n in recording.nodes for x in n.inputs if x.name == node.output.name)
            return next(readers, node)
        if source.name not in recording.producers:
            return node
        found = recording.producers[source.name]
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


def costs(simulation: Simulation, seconds: float) -> tuple[list[Cost], int]:
    """The dearest first, and the number of layers for which there was no time."""
    recording, deadline = simulation.recording, time.monotonic() + seconds
    layers: dict[tuple[str, str], list[QuantisedNode]] = defaultdict(list)
    for node in filter(simulation.rounds, simulation.nodes):
        layer = layer_of(recording, node)
        layers[layer.name, layer.op].append(node)
    found = []
    # The noisiest first, in case time runs out.
    for key in sorted(layers, key=lambda key: -_noise(simulation, layers[key])):
        if time.monotonic() >= deadline:
            break
        outputs = simulation.outputs(rounded=[node.output.name for node in layers[key]])
        found.append(Cost(*key, error_of(simulation, outputs)))
    return sorted(found, key=lambda each: -each.error), len(layers) - len(found)


def _noise(simulation: Simulation, nodes: Sequence[QuantisedNode]) -> float:
    """The largest quantum, as a share of the typical value, among the tensors that they round."""
    recording = simulation.recording
    rounded = [(n.output, simulation.exact[n.output.name]) for n in nodes if n.output.limits]
    rounded += [
        (x, recording.values[x.name]) for n in nodes for x in n.inputs if recording.is_weight(x)
    ]
    sizes = [np.mean(np.square(stored - np.float32(each.zero))) for each, stored in rounded]
    return 1 / math.sqrt(max(min(sizes), 1e-12))
