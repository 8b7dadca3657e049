"""The second question: what could the source give, if this graph is a fair quantisation of it?

Each rounded constant stands for any number within half a quantum of it, and each end of a range for
any within one quantum. Interval arithmetic carries that to the outputs,
with no activation rounded.
"""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from oracle.judge import quanta
from oracle.quantised.functions import TURNING_POINTS
from oracle.quantised.graph import Array, QuantisedNode, Recording
from oracle.quantised.weights import Restored

# Rounding a zero point moves a range by half a quantum. A fixed range, such as [0, 255/256] for a
# softmax, ends one quantum short.
RANGE_END = 1


class Interval(NamedTuple):
    low: Array
    high: Array


def propagate(
    recording: Recording, nodes: Sequence[QuantisedNode], restored: Mapping[str, Restored]
) -> dict[str, Interval]:
    """For the output of each node, in the units in which it is stored."""
    found: dict[str, Interval] = {}
    for node in nodes:
        inputs = []
        for each in node.inputs:
            if each.name not in found:
                value = recording.values[each.name].astype(np.float64)
                slack: Array | float = quanta.ROUNDING * recording.is_weight(each)
                if node.arithmetic == "select" and len(node.inputs) > 1:
                    # It is rounded on its own range, and again on the one that all operands share.
                    slack = 2 * slack
                if each.name in restored:
                    value, slack = each.stored(restored[each.name].values.astype(np.float64)), 0.0
                if each.name not in recording.inputs:
                    # A converter folds constants in float32.
                    slack = slack + quanta.FLOAT_STEPS * np.abs(np.nan_to_num(value))
                found[each.name] = Interval(value - slack, value + slack)
            inputs.append(Interval(*map(each.real, found[each.name])))
        with np.errstate(all="ignore"):
            low, high = (node.output.stored(node.activation(y)) for y in _through(node, inputs))
        low, high = np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)
        if limits := node.output.limits:
            # A scale is itself a float32.
            slack = quanta.FLOAT_STEPS * (limits[1] - limits[0])
            low = np.clip(low - slack, limits[0] - RANGE_END, limits[1] - RANGE_END)
            high = np.clip(high + slack, limits[0] + RANGE_END, limits[1] + RANGE_END)
        found[node.output.name] = Interval(low, high)
    return found


def _through(node: QuantisedNode, inputs: list[Interval]) -> Interval:
    if node.arithmetic == "elementwise":
        return _at_extremes(node, inputs)
    if node.arithmetic not in ("product", "softmax", "other"):
        # None of these falls as an input grows.
        return Interval(node(*(x.low for x in inputs)), node(*(x.high for x in inputs)))
    middles = [(each.low + each.high) / 2 for each in inputs]
    radii = [(each.high - each.low) / 2 for each in inputs]
    middle = node(*middles)
    if node.arithmetic == "product":
        terms = np.abs(node(*map(np.abs, middles)))
        grown = node(*(np.abs(x) + r for x, r in zip(middles, radii, strict=True)))
        radius = np.abs(grown) - terms + quanta.FLOAT_SUM * terms
    elif node.arithmetic == "softmax":
        # Its logarithm moves by at most twice as much as any input.
        shift = 2 * radii[0].max(initial=0)
        radius = np.asarray(shift) if "log" in node.op.lower() else middle * np.expm1(shift)
    else:
        radius = np.asarray(np.inf if any(map(np.any, radii)) else 0.0)
    return Interval(middle - radius, middle + radius)


def _at_extremes(node: QuantisedNode, inputs: list[Interval]) -> Interval:
    # A division has its pole at 0, and prelu its corner.
    turns = TURNING_POINTS if len(inputs) == 1 else (0.0,)
    points = [[*each, *(np.clip(turn, *each) for turn in turns)] for each in inputs]
    results = [node(*corner) for corner in itertools.product(*points)]
    low, high = np.minimum.reduce(results), np.maximum.reduce(results)
    is_bounded = np.isfinite(low) & np.isfinite(high)
    return Interval(np.where(is_bounded, low, -np.inf), np.where(is_bounded, high, np.inf))
