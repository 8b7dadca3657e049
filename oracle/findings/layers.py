"""The error of a model layer by layer, from one conversion that returns the values inside it."""

import math

import numpy as np

from oracle.core.model import Layer
from oracle.core.verdict import Expected
from oracle.errors import OracleError
from oracle.execute.piece_runner import PieceRunner, subject_of
from oracle.judge.model_bound import distance
from oracle.worker import messages

# Each costs the memory of its values. A larger model is sampled evenly.
MOST_LAYERS = 48


def error_by_layer(runner: PieceRunner, graph: messages.Nodes) -> list[Layer]:
    """Empty if the model does not run in this form."""
    count = len(graph.layers)
    spaced = np.linspace(0, count - 1, min(count, MOST_LAYERS)).round().astype(int)
    nodes = [graph.nodes[graph.layers[index]] for index in spaced]
    if len(nodes) < 2:
        return []
    places = [place for place, node in enumerate(graph.nodes) if not node.computes_sizes]
    try:
        piece = runner.piece(places, outputs=[node.outputs[0] for node in nodes])
    except OracleError:
        return []
    runs = zip(
        piece.reference.runs, runner.executor.outputs(subject_of(piece), piece.case), strict=False
    )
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
