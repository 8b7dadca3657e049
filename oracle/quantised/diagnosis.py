"""Is a lossy model's error a bug, a bad range, or honest loss?"""

import math
import statistics
from collections.abc import Sequence, Sized
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from oracle.core.quantisation import SATURATION, UNFAIR, Answer, Diagnosis, SourceRun
from oracle.core.verdict import Verdict
from oracle.judge import quanta
from oracle.judge.compare import WIDEST_BOUND, combine
from oracle.quantised import losses, overflow
from oracle.quantised.counterparts import FILL_RATIO, HIGHEST_FILL
from oracle.quantised.fairness import judge_fairness
from oracle.quantised.graph import Array, QuantisedNode, Recording, Undefined
from oracle.quantised.kernels import SATURATES, Judged, judge_node
from oracle.quantised.simulation import Simulation
from oracle.quantised.source_values import SourceValues
from oracle.quantised.weights import Weights

# Giving up one bit doubles the error of rounding, which is to add one that is √3 times as large.
# Wider ranges or narrower weights cure clipping and saturation at that price.
ONE_BIT = math.sqrt(3)
# Values that span less of their range than this have lost half of their bits.
LEAST_USED = 1 / 16
# Two runs that round at the same places in other ways are √2 times one's error apart. This is
# twice that.
OTHER_ROUNDINGS = 2 * math.sqrt(2)
# An error of up to so many times that of rounding and clipping is put down to those.
MOST_EXPLAINED = 3
SHORT_SUMS = "most of the loss is what rounding each partial sum to 16 bits would give"
STALE = "The file may also be of another model"


class Unexplained(Undefined):
    """A result is off, and neither a bug nor honest loss can be shown."""


class Diagnosed(NamedTuple):
    verdict: Verdict
    diagnosis: Diagnosis
    # The graph's outputs with no activation rounded, if it came to computing them.
    exact: list[Array]


def diagnose(recording: Recording, run: SourceRun, weights: Weights, seconds: float) -> Diagnosed:
    """`seconds` is the time for measuring what each layer costs."""
    found = _Diagnosis(recording, run, weights, seconds)
    try:
        answer, verdict = found.answer()
    except Undefined as error:
        answer, verdict = "not verified", Verdict("unverified", "run", str(error))
        if not (run.is_given or isinstance(error, Unexplained)):
            # A probe is the oracle's own choice, so one that cannot be judged is only left out.
            answer, verdict = "honest loss", Verdict("pass")
    honest = min(2 * (found.result.rounding or 0), WIDEST_BOUND)
    verdict = replace(verdict, notes=found.notes, loss=honest if verdict.failed else None)
    return Diagnosed(verdict, replace(found.result, answer=answer), found.exact)


class _Diagnosis:
    def __init__(
        self, recording: Recording, run: SourceRun, weights: Weights, seconds: float
    ) -> None:
        self.recording, self.run, self.weights, self.seconds = recording, run, weights, seconds
        self.source = SourceValues.load(run.activations) if run.activations else None
        self.nodes = recording.leading_to(recording.outputs)
        self.doubt = ""
        self.exact: list[Array] = []
        rounded = {x.name for node in self.nodes for x in node.inputs if recording.is_weight(x)}
        # The weights inside a loop or a branch are not operands of its node.
        rounded |= {node.name for node in self.nodes if node.has_body}
        self.result = Diagnosis("not verified", weights=len(rounded))
        self.notes = _left_in_float(self.nodes) if recording.is_read else []

    def answer(self) -> tuple[Answer, Verdict]:
        result, run = self.result, self.run
        judged = [(x, judge_node(self.recording, x)) for x in self.nodes if self.recording.is_read]
        saturated = [(node, each) for node, each in judged if each.verdict.signature == SATURATION]
        others = [(node, each) for node, each in judged if each.verdict.signature != SATURATION]
        if wrong := [(node, each) for node, each in others if each.verdict.failed]:
            if more := ", ".join(node.name for node, _ in wrong[1:6]):
                self.notes.append(f"wrong too: {more}" + (", and more" if len(wrong) > 6 else ""))
            return "bug", self._blame(wrong[0][0], wrong[0][1].verdict)
        if failure := self._moved_weight():
            return "bug", failure
        kernels = combine([each.verdict for _, each in others])
        if kernels.outcome != "pass":
            raise Undefined(kernels.message)
        simulation = Simulation(self.recording, self.source, self.weights.restored)
        self.simulation, self.exact = simulation, simulation.outputs()
        if failure := self._wrong_shape():
            return "bug", failure
        result.error = self._distance(run.untouched, run.outputs or self.exact)
        if failure := self._overflow():
            return ("overflow", failure) if run.must_fit else ("honest loss", kernels)
        ranges = self._calibration(simulation) if run.is_given else self._lost_mask(simulation)
        if ranges and self._clipping_explains_it():
            return "bad calibration", ranges
        if failure := self._fairness(simulation):
            return "bug", failure
        if ranges:
            return "bad calibration", ranges
        if saturated and run.is_given and (failure := self._saturation(simulation, saturated)):
            return "saturation", failure
        self._require_the_same_untouched()
        result.costs, left = losses.costs(simulation, self._error, self.seconds)
        if left and self.seconds:
            self.notes.append(f"the cost of {_count(range(left), 'layer')} was not measured")
        if self.doubt:
            raise Undefined(self.doubt)
        return "honest loss", kernels

    def _distance(self, got: Sequence[Array], right: Sequence[Array]) -> float:
        """That of the worst output."""
        pairs = enumerate(zip(got, right, strict=True))
        return max(self._apart(place, *pair) for place, pair in pairs)

    def _apart(self, place: int, got: Array, right: Array) -> float:
        unpadded = self.run.unpadded[place] if self.run.unpadded else None
        if unpadded is not None and got.shape == right.shape == unpadded.shape:
            got, right = got[unpadded], right[unpadded]
        # Core ML holds a scalar as an array of one.
        return quanta.relative_error(np.atleast_1d(got), np.atleast_1d(right))

    def _error(self, outputs: Sequence[Array]) -> float:
        return self._distance(outputs, self.exact)

    @cached_property
    def _rounding(self) -> float:
        self.result.rounding = self._error(self.simulation.outputs(self.simulation.exact.keys()))
        return self.result.rounding

    @cached_property
    def _clipping(self) -> float:
        self.result.clipping = self._error(self.simulation.outputs(clipped=True))
        return self.result.clipping

    def _clipping_explains_it(self) -> bool:
        """A bug moves values out of their ranges too, but then wider ranges would not help."""
        error = self.result.error or 0
        unclipped = self._distance(self.exact, self.run.outputs or self.exact)
        return unclipped <= error <= MOST_EXPLAINED * math.hypot(self._rounding, self._clipping)

    def _lost_mask(self, simulation: Simulation) -> Verdict | None:
        """Other values than the user's may clip, but a mask must work whatever it hides."""
        clipped = losses.clipped_tensors(simulation) if self.run.must_fit else []
        lost = [x for x in clipped if x.seen[0] < FILL_RATIO * min(x.range[0], HIGHEST_FILL)]
        if not lost or self._clipping < self._rounding:
            return None
        self.result.clipped = lost
        message = (
            f"the range of {lost[0].node} does not reach its mask's fill, so the file ignores the "
            "mask. Quantise only the products, or dynamically"
        )
        return Verdict("value", "run", message, "clipping")

    def _moved_weight(self) -> Verdict | None:
        fault, moved = self.weights.fault, self.weights.moved
        if fault is None:
            if moved:
                self.notes.append(
                    f"{_count(moved, 'weight')} were not rounded to the nearest, as with GPTQ, so "
                    "only their layers' results were held to the source's"
                )
            return None
        node = losses.layer_of(self.recording, fault.node)
        message = (
            f"the node {node.name} ({node.op}) is not a fair quantisation of its source: "
            f"{fault.message}. {STALE}"
        )
        return self._blame(node, Verdict("value", "run", message, UNFAIR))

    def _wrong_shape(self) -> Verdict | None:
        for got, exact, right in zip(
            self.run.untouched, self.exact, self.run.outputs, strict=False
        ):
            if got.shape != right.shape:
                if exact.shape == right.shape != () and got.ndim == right.ndim:
                    raise Undefined(
                        f"rounding changes the shape of an output from {right.shape} to "
                        f"{got.shape}, so its loss cannot be measured: pass other inputs"
                    )
                message = f"expected an output of shape {right.shape}, got {got.shape}"
                return Verdict("shape", "run", message)
        return None

    def _overflow(self) -> Verdict | None:
        simulation, result = self.simulation, self.result
        if not any(x.half for node in self.nodes for x in (*node.inputs, node.output)):
            return None
        tensors = overflow.overflowing(simulation)
        is_broken = result.error == quanta.LARGEST_ERROR and not all(
            np.isfinite(each).all() for each in self.run.untouched
        )
        if not (tensors or is_broken):
            return None
        stored = simulation.values(simulation.exact.keys(), clipped=True)
        error = self._error([stored[name] for name in self.recording.outputs])
        # An infinity may do no harm, as before a sigmoid. A runtime may also compute in 32 bits.
        if not is_broken and min(error, result.error or 0) <= 2 * self._rounding + quanta.FLOAT_OP:
            return None
        values = self.recording.values if self.recording.is_read else stored
        nodes = overflow.near_the_limit(simulation) if tensors else []
        nodes = nodes or overflow.where_numbers_end(simulation, values)
        if not nodes:
            return None
        result.clipped, first = tensors, losses.layer_of(self.recording, nodes[0])
        result.out_of_range = [*dict.fromkeys(node.name for node in nodes)]
        if tensors:
            where = f"{_count(tensors, 'tensor')}, first in {tensors[0].node} ({tensors[0].op})"
            message = f"values overflow float16 in {where}"
        else:
            message = (
                f"the node {first.name} ({first.op}) gives no number, since a value before it is "
                "too large or too small for float16"
            )
        if not self.run.must_fit:
            result.out_of_range = []
            self.notes.append(f"on larger values than yours, {message}")
        return Verdict(
            "value", "run", f"{message}. `oracle fix` keeps those in float32", "overflow"
        )

    def _require_the_same_untouched(self) -> None:
        """Reading a node's values can prevent a fusion, and so hide a fault of it."""
        recording, run, simulation = self.recording, self.run, self.simulation
        everything = simulation.exact.keys()
        read = [recording.values[name] for name in recording.outputs] if recording.is_read else None
        apart = self._distance(run.untouched, read or recording.results)
        if apart <= quanta.FLOAT_OP or self.doubt:
            return
        unexplained = (apart / run.calls - quanta.FLOAT_OP) / OTHER_ROUNDINGS
        noise = self._error(simulation.outputs(everything, weights=False))
        if unexplained > noise and not recording.is_read:
            # No format says in how many bits a sum is kept, and this runtime does not show it.
            added = simulation.errors_of_short_sums()
            noise = self._error(simulation.outputs(everything, added=added, weights=False))
            self.notes += [SHORT_SUMS] if unexplained <= noise else []
        if unexplained > noise:
            raise Unexplained(
                f"the file's result is {apart:.2%} from the one whose nodes were read, and "
                f"rounding explains {OTHER_ROUNDINGS * noise:.2%}: suspect a fusion, the state, "
                "or a kernel that shows no tensor"
            )

    def _calibration(self, simulation: Simulation) -> Verdict | None:
        result, rounding = self.result, self._rounding
        if not any(node.output.limits for node in self.nodes):
            return None
        clipping = self._clipping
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
            self._error(simulation.outputs(rounded))
            for rounded in (names, simulation.exact.keys() - names)
        )
        return own > min(ONE_BIT * others, WIDEST_BOUND)

    def _fairness(self, simulation: Simulation) -> Verdict | None:
        if not self.source:
            self.notes.append("the quantiser was not checked: for that, pass --against SOURCE")
            return None

        def error_of(place: int, values: Array) -> float:
            return self._apart(place, values, self.run.outputs[place])

        fairness = judge_fairness(simulation, self.source, error_of)
        if fault := fairness.fault:
            if self._clips_a_probe():
                raise Undefined("a range may stand for a clamp that only this probe reaches")
            if body := next((node for node in self.nodes if node.has_body), None):
                raise Unexplained(
                    f"a result is off by {fault.error:.2%}, which the roundings inside "
                    f"{body.name} ({body.op}) may or may not explain"
                )
            node = losses.layer_of(self.recording, fault.node)
            message = (
                f"from the node {node.name} ({node.op}) on, the graph is not a fair quantisation "
                f"of its source. Unrounded, a result is off by {fault.error:.2%}, and rounded "
                f"weights explain {fault.bound:.2%}. {STALE}"
            )
            return self._blame(node, Verdict("value", "run", message, UNFAIR))
        if fairness.too_wide:
            self.doubt = (
                f"every kernel is right, but rounded weights can move a result by "
                f"{fairness.too_wide:.0%}, which would hide a fault of the quantiser"
            )
        elif names := ", ".join(node.name for node in fairness.unmatched[:5]):
            self.notes.append(
                f"these match no tensor of the source, though the outputs do: {names}"
            )
        return None

    def _clips_a_probe(self) -> bool:
        has_ranges = any(node.output.limits for node in self.nodes)
        return has_ranges and not self.run.is_given and self._clipping > ONE_BIT * self._rounding

    def _saturation(
        self, simulation: Simulation, saturated: list[tuple[QuantisedNode, Judged]]
    ) -> Verdict | None:
        added = {n.output.name: x.saturated for n, x in saturated if x.saturated is not None}
        cost = self.result.saturation = self._error(simulation.outputs(added=added))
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
    if not any(node.is_integer for node in nodes):
        return []
    working = [node for node in nodes if node.arithmetic not in ("convert", "layout")]
    if not any(node.output.limits and not node.is_dynamic for node in nodes):
        # Such a quantiser leaves all but the products in float, by design.
        working = [node for node in working if node.arithmetic == "product"]
    floats = [node.op for node in working if not node.is_integer]
    ops = ", ".join(sorted(set(floats)))
    return [f"{len(floats)} of {len(working)} layers ran in float: {ops}"] if floats else []


def _count(things: Sized, noun: str) -> str:
    return f"{len(things)} {noun}{'' if len(things) == 1 else 's'}"
