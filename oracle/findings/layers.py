"""The error of a model layer by layer, from one conversion that returns the values inside it."""

import math

import numpy as np

from oracle.core.model import Layer
from oracle.core.verdict import Expected
from oracle.errors import OracleError
from oracle.execute.model_runner import subject_of
from oracle.findings.cutter import Cutter
from oracle.judge.model_bound import distance

# Each costs the memory of its values. A larger model is sampled evenly.
MOST_LAYERS = 48


def error_by_layer(cutter: Cutter) -> list[Layer]:
    """Empty if the model does not run in this form."""
    graph = cutter.graph
    count = len(graph.layers)
    spaced = np.linspace(0, count - 1, min(count, MOST_LAYERS)).round().astype(int)
    nodes = [graph.nodes[graph.layers[index]] for index in spaced]
    if len(nodes) < 2:
        return []
    try:
        piece = cutter.piece(cutter.places, outputs=[node.outputs[0] for node in nodes])
        result = cutter.runner.executor.unjudged(subject_of(piece), piece.case)
    except OracleError:
        return []
    runs = zip(piece.reference.runs, result.runs, strict=False)
    shares = [
        [_share(want, got.array) for want, got in zip(expected, outputs, strict=True)]
        for expected, outputs in runs
        if len(outputs) == len(expected) and not any(each.failure for each in outputs)
    ]
    by_node = zip(nodes, zip(*shares, strict=True), strict=False)
    return [Layer(node.name, node.op, max(each)) for node, each in by_node]


def _share(want: Expected, got: np.ndarray) -> float:
    if got.shape != want.value.shape:
        return math.inf
    error = np.minimum.reduce([distance(each, got) for each in (want.value, *want.alternatives)])
    bounded = np.isfinite(want.bound)
    return float((error[bounded] / want.bound[bounded]).max(initial=0))
