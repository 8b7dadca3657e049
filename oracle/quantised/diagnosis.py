"""Is a quantised model's error a bug, bad calibration, or honest loss?"""

import math
import statistics
from collections.abc import Sized
from typing import NamedTuple

from msgspec.structs import replace

from oracle.core.quantisation import SATURATION, UNFAIR, Answer, Diagnosis
from oracle.core.verdict import Verdict
from oracle.judge.compare import WIDEST_BOUND, combine
from oracle.judge.quanta import LARGEST_ERROR
from oracle.quantised import losses
from oracle.quantised.evidence import UNFAITHFUL
from oracle.quantised.fairness import judge_fairness
from oracle.quantised.graph import Array, QuantisedNode, Recording, Undefined
from oracle.quantised.kernels import SATURATES, Judged, judge_node
from oracle.quantised.simulation import Simulation
from oracle.quantised.source_values import SourceValues

# Giving up one bit doubles the error of rounding, which is to add one that is √3 times as large.
# Wider ranges or narrower weights cure clipping and saturation at that price.
ONE_BIT = math.sqrt(3)
# Values that span less of their range than this have lost half of their bits.
LEAST_USED = 1 / 16


class Diagnosed(NamedTuple):
    verdict: Verdict
    diagnosis: Diagnosis
    # The graph's outputs with no activation rounded, if it came to computing them.
    exact: list[Array]


def diagnose(recording: Recording, source: SourceValues | None, seconds: float) -> Diagnosed:
    """`seconds` is the time for measuring what each layer costs."""
    found = _Diagnosis(recording, source, seconds)
    try:
        answer, verdict = found.answer()
    except Undefined as error:
        answer, verdict = "not verified", Verdict("unverified", "run", str(error))
    honest = min(2 * (found.result.rounding or 0), WIDEST_BOUND)
    verdict = replace(verdict, notes=found.notes, loss=honest if verdict.failed else None)
    return Diagnosed(verdict, replace(found.result, answer=answer), found.exact)


class _Diagnosis:
    def __init__(self, recording: Recording, source: SourceValues | None, seconds: float) -> None:
        self.recording, self.source, self.seconds = recording, source, seconds
        self.nodes = recording.leading_to(recording.outputs)
        self.doubt = ""
        self.exact: list[Array] = []
        self.result, self.notes = Diagnosis("not verified"), _left_in_float(self.nodes)

    def answer(self) -> tuple[Answer, Verdict]:
        recording, result = self.recording, self.result
        if self.source:
            for got, right in zip(recording.results, self.source.outputs, strict=True):
                if got.shape != right.shape:
                    message = f"expected an output of shape {right.shape}, got {got.shape}"
                    return "bug", Verdict("shape", "run", message)
            result.error = losses.output_error(recording.results, self.source.outputs)
        judged = [(node, judge_node(recording, node)) for node in self.nodes]
        saturated = [(node, each) for node, each in judged if each.verdict.signature == SATURATION]
        others = [(node, each) for node, each in judged if each.verdict.signature != SATURATION]
        if wrong := [(node, each) for node, each in others if each.verdict.failed]:
            if more := ", ".join(node.name for node, _ in wrong[1:6]):
                self.notes.append(f"wrong too: {more}" + (", and more" if len(wrong) > 6 else ""))
            return "bug", self._blame(wrong[0][0], wrong[0][1].verdict)
        kernels = combine([each.verdict for _, each in others])
        if kernels.outcome != "pass":
            raise Undefined(kernels.message)
        if not all(map(recording.is_faithful, range(len(recording.outputs)))):
            raise Undefined(UNFAITHFUL)
        if not set(recording.outputs) <= recording.producers.keys():
            raise Undefined("an output holds indices or a constant: export the scores instead")
        simulation = Simulation(recording, self.source)
        self.exact = simulation.outputs()
        if failure := self._calibration(simulation):
            return "bad calibration", failure
        if failure := self._fairness(simulation):
            return "bug", failure
        if saturated and (failure := self._saturation(simulation, saturated)):
            return "saturation", failure
        result.costs, left = losses.costs(simulation, self.seconds)
        if left and self.seconds:
            self.notes.append(f"the cost of {left} quieter layers was not measured: raise --budget")
        if self.doubt:
            raise Undefined(self.doubt)
        if result.error == LARGEST_ERROR:
            raise Undefined(
                "every kernel is right, but an output is not finite, or over a hundred times its "
                "right size. Look for an overflow, as in a cast to float16"
            )
        return "honest loss", kernels

    def _calibration(self, simulation: Simulation) -> Verdict | None:
        result, everything = self.result, simulation.exact.keys()
        rounding = result.rounding = losses.error_of(simulation, simulation.outputs(everything))
        clipping = result.clipping = losses.error_of(simulation, simulation.outputs(clipped=True))
        if not self.source:
            result.error = losses.error_of(simulation, self.recording.results)
        result.clipped = losses.clipped_tensors(simulation)
        used = losses.range_used(simulation)
        if narrow := [name for name, share in used.items() if share < LEAST_USED]:
            message = (
                f"under a sixteenth of the range is used in {_count(narrow, 'tensor')}, first in "
                f"{narrow[0]}. Calibrate on inputs like these, and without outliers"
            )
            typical = min(next(iter(used.values())), statistics.median(used.values()))
            if typical < LEAST_USED and self._is_dear(simulation, narrow):
                return Verdict("value", "run", message, "wide ranges")
            self.notes.append(message)
        worst = result.clipped[0] if result.clipped else None
        # Where rounding alone ruins the outputs, clipping cannot add much more.
        if worst and (clipping > ONE_BIT * rounding or min(clipping, worst.error) > WIDEST_BOUND):
            message = (
                f"values clip in {_count(result.clipped, 'tensor')}, and most in {worst.node}. "
                "Calibrate on inputs like these, with the same preprocessing"
            )
            return Verdict("value", "run", message, "clipping")
        return None

    def _is_dear(self, simulation: Simulation, layers: list[str]) -> bool:
        """Whether rounding these layers costs as much as a bit less in all the others would."""
        names = {
            node.output.name
            for node in simulation.nodes
            if losses.layer_of(self.recording, node).name in layers
        }
        own, others = (
            losses.error_of(simulation, simulation.outputs(rounded))
            for rounded in (names, simulation.exact.keys() - names)
        )
        return own > min(ONE_BIT * others, WIDEST_BOUND)

    def _fairness(self, simulation: Simulation) -> Verdict | None:
        if not self.source:
            self.notes.append("the quantiser was not checked: for that, pass --against SOURCE")
            return None
        fairness = judge_fairness(simulation, self.source)
        if fault := fairness.fault:
            self._require_followed()
            node = losses.layer_of(self.recording, fault.node)
            message = (
                f"from the node {node.name} ({node.op}) on, the graph is not a fair quantisation "
                f"of its source. Unrounded, a result is off by {fault.error:.2%}, and rounded "
                f"weights explain {fault.bound:.2%}. The file may also be of another model"
            )
            return self._blame(node, Verdict("value", "run", message, UNFAIR))
        if fairness.too_wide:
            self.doubt = (
                f"every kernel is right, but rounded weights can move an output by "
                f"{fairness.too_wide:.0%}, which would hide a fault of the quantiser"
            )
        elif names := ", ".join(node.name for node in fairness.unmatched[:5]):
            self.notes.append(
                f"these match no tensor of the source, though the outputs do: {names}"
            )
        return None

    def _require_followed(self) -> None:
        for node in self.nodes:
            if any(each.name in self.recording.unfollowed for each in node.inputs):
                raise Undefined(
                    f"the outputs differ from the source's, but the node {node.name} ({node.op}) "
                    "reads integers that rounding may have changed. Check the model up to them"
                )

    def _saturation(
        self, simulation: Simulation, saturated: list[tuple[QuantisedNode, Judged]]
    ) -> Verdict | None:
        added = {n.output.name: x.saturated for n, x in saturated if x.saturated is not None}
        cost = self.result.saturation = losses.error_of(simulation, simulation.outputs(added=added))
        node, worst = max(saturated, key=lambda pair: pair[1].verdict.worst)
        self.notes.append(
            f"sums saturate in {_count(saturated, 'node')} on this CPU, and most in {node.name}"
        )
        if cost > min(ONE_BIT * (self.result.rounding or 0), WIDEST_BOUND):
            return self._blame(node, worst.verdict)
        self.notes[-1] += f". {SATURATES}"
        return None

    def _blame(self, node: QuantisedNode, verdict: Verdict) -> Verdict:
        self.result.node, self.result.op = node.name, node.op
        return verdict


def _left_in_float(nodes: list[QuantisedNode]) -> list[str]:
    working = [node for node in nodes if node.arithmetic not in ("convert", "layout")]
    floats = [node.op for node in working if not node.is_integer]
    ops = ", ".join(sorted(set(floats)))
    return [f"{len(floats)} of {len(working)} layers ran in float: {ops}"] if floats else []


def _count(things: Sized, noun: str) -> str:
    return f"{len(things)} {noun}{'' if len(things) == 1 else 's'}"
