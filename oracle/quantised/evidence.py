"""Run a cell's quantised graph, and gather what the judge needs to know of each output."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from oracle.core.quantisation import SATURATION, UNFAIR, Evidence
from oracle.core.verdict import Verdict
from oracle.judge import quanta
from oracle.judge.compare import combine
from oracle.quantised.graph import Array, QuantisedNode, Recording, Undefined
from oracle.quantised.intervals import propagate
from oracle.quantised.kernels import judge_node
from oracle.quantised.weights import Weights, match_weights

# A second run has inputs this many times the calibrated ones, so that every range saturates.
OVERDRIVE = 4
UNFAITHFUL = "the runtime gives another result when its inner tensors are read"


class QuantisedOutput(NamedTuple):
    array: Array
    evidence: Evidence


@dataclass
class Examiner:
    """What a stage that reads each tensor returns."""

    record: Callable[[Sequence[Array]], Recording]
    # The constants of the cases, as their source has them.
    constants: Collection[Array] = ()

    def __call__(self, arrays: Sequence[Array]) -> list[Any]:
        plain = loud = self.record(arrays)
        if plain.is_read:
            louder = [np.asarray(x * OVERDRIVE) if x.dtype.kind == "f" else x for x in arrays]
            loud = self.record(louder)
        # Half a quantum of so few bits would hide any fault, so each is held to the source's.
        has_blocks = any(each.in_blocks for node in plain.nodes for each in node.inputs)
        weights = match_weights(plain, self.constants) if has_blocks else Weights()
        return [
            _examine(plain, loud, place, weights) if isinstance(result, np.ndarray) else result
            for place, result in enumerate(plain.results)
        ]


def stayed_in_float(nodes: Sequence[QuantisedNode]) -> str:
    """Why these nodes do not count as having run quantised. Empty if they do."""
    working = [node for node in nodes if node.arithmetic != "convert"]
    if any(x.in_blocks for node in nodes for x in node.inputs):
        return ""
    if any(node.is_dynamic for node in nodes):
        # Dynamic quantisation scales and adds in float, by design.
        working = [node for node in working if node.arithmetic == "product"]
    elif any(node.arithmetic != "layout" for node in working):
        working = [node for node in working if node.arithmetic != "layout"]
    ops = sorted({node.op for node in working if not node.is_integer})
    if ops or not any(node.is_integer for node in nodes):
        return f"it stayed in float ({', '.join(ops) or 'no tensor is quantised'})"
    return ""


def fair_bound(recording: Recording, place: int, weights: Weights | None = None) -> Array:
    """How far the runtime's output is from the furthest result that a fair source could give."""
    name, got = recording.outputs[place], recording.results[place]
    restored = weights.restored if weights else {}
    low, high = propagate(recording, recording.leading_to([name]), restored)[name]
    if low.shape != got.shape:
        raise Undefined(f"the oracle reads the graph as giving the shape {low.shape}")
    with np.errstate(all="ignore"):
        bound = np.maximum(high - got, got - low) + quanta.FLOAT_STEPS * np.abs(got)
    # A tensor that was always 0 gets a range that ends at the least normal number.
    bound = bound + np.finfo(np.float32).smallest_normal
    return np.asarray(np.where(np.isnan(bound), np.inf, bound))


def _examine(plain: Recording, loud: Recording, place: int, weights: Weights) -> QuantisedOutput:
    name, got = plain.outputs[place], plain.results[place]
    nodes = plain.leading_to([name])
    evidence = Evidence(Verdict("unverified", "run", stayed_in_float(nodes)))
    if not any(node.is_integer for node in nodes):
        return QuantisedOutput(got, evidence)
    if not plain.is_read:
        # Only its weights are quantised, and its kernels stay in float.
        evidence.kernels.message = ""
    elif not (plain.is_faithful(place) and loud.is_faithful(place)):
        return QuantisedOutput(got, Evidence(Verdict("unverified", "run", UNFAITHFUL)))

    def judged(recording: Recording) -> list[Verdict]:
        # A fault in an op that stayed in float is for the float cells to report.
        return [
            judge_node(recording, node).verdict
            for node in recording.leading_to([name])
            if node.is_integer or node.output.is_narrow or not evidence.kernels.message
        ]

    verdicts = [*judged(plain), *map(_overdriven, judged(loud))] if plain.is_read else []
    verdicts += [
        Verdict("value", "run", f"in the node {each.node.name}, {each.message}", UNFAIR, loss=0.0)
        for each in weights.moved
        if any(each.node is node for node in nodes)
    ]
    verdicts += [evidence.kernels] if evidence.kernels.message else []
    # Saturation is documented, and must not hide a fault that is not.
    evidence.kernels = combine(sorted(verdicts, key=lambda each: each.signature == SATURATION))
    try:
        evidence.bound = fair_bound(plain, place, weights)
    except Undefined as error:
        evidence.kernels = combine([evidence.kernels, Verdict("unverified", "run", str(error))])
    return QuantisedOutput(got, evidence)


def _overdriven(verdict: Verdict) -> Verdict:
    if not verdict.failed:
        return verdict
    message = f"on {OVERDRIVE} times the calibrated inputs, {verdict.message}"
    return replace(verdict, message=message, input_gain=OVERDRIVE)
