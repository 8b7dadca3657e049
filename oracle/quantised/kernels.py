"""The first question: did each node compute what the graph says, from the inputs that it got?"""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from oracle.core.quantisation import KERNEL, SATURATION
from oracle.core.verdict import Verdict
from oracle.judge import quanta
from oracle.judge.compare import WIDEST_BOUND
from oracle.quantised.graph import Array, QuantisedNode, Recording, Undefined

SATURATES = (
    "The result is exactly what adding pairs of uint8 x int8 products in 16 bits gives, as ONNX "
    "Runtime documents for x86 CPUs without VNNI. Quantise with reduce_range=True, or with uint8 "
    "weights"
)


class Judged(NamedTuple):
    verdict: Verdict
    # What saturation added to the node's real result, if that explains a failure.
    saturated: Array | None = None


def judge_node(recording: Recording, node: QuantisedNode) -> Judged:
    stored = [recording.values[each.name] for each in node.inputs]
    real = [each.real(array) for each, array in zip(node.inputs, stored, strict=True)]
    got = recording.values[node.output.name]
    if any(each.is_float and np.isnan(x).any() for each, x in zip(node.inputs, real, strict=True)):
        # Few ops say what becomes of a NaN. The node that made it is the one in question.
        return Judged(Verdict("pass"))
    try:
        results = [node(*real, compute=each) for each in (node.compute, *node.alternatives)]
        if results[0].shape != got.shape:
            raise Undefined(
                f"the oracle reads the node {node.name} ({node.op}) as giving the shape "
                f"{results[0].shape}, and the runtime gave {got.shape}"
            )
        bound = _bound(node, real, results[0])
    except Undefined as error:
        return Judged(Verdict("unverified", "run", str(error)))
    answers = [_stored(node, each) for each in results]
    verdict = quanta.judge_kernel([*answers, *_overflowed(node, answers[0], bound)], bound, got)
    # A mean near zero has far finer steps than its input, and is held to half of one of those.
    is_wide = node.arithmetic != "average" and np.median(bound) > WIDEST_BOUND * 2**8
    if not verdict.failed and node.output.is_narrow and is_wide:
        message = f"the scales of the node {node.name} ({node.op}) are too far apart to judge it"
        return Judged(Verdict("unverified", "run", message))
    if not verdict.failed:
        # A single rounding always comes close to its bound, which says nothing.
        return Judged(replace(verdict, worst=0) if node.arithmetic == "convert" else verdict)
    if node.doubt:
        message = (
            f"the node {node.name} ({node.op}) is off by {verdict.worst:.3g} times the usual "
            f"bound, but {node.doubt}"
        )
        return Judged(Verdict("unverified", "run", message))
    assert verdict.element and verdict.difference
    unit = "in quanta" if node.output.is_narrow else "in float"
    failure = replace(
        verdict,
        stage="run",
        message=f"the node {node.name} ({node.op}), {unit}: {verdict.message.partition(': ')[2]}",
        signature=f"{KERNEL} {node.op}",
        element=replace(verdict.element, output=recording.places[node.output.name]),
        difference=replace(verdict.difference, output=node.name),
    )
    if node.pair_error:
        added = node.pair_error(*stored)
        if not quanta.judge_kernel([_stored(node, results[0] + added)], bound, got).failed:
            message = f"{failure.message}. {SATURATES}"
            return Judged(replace(failure, message=message, signature=SATURATION), added)
    return Judged(failure)


def _stored(node: QuantisedNode, real: Array) -> Array:
    exact, limits = node.output.stored(node.activation(real)), node.output.limits
    return np.asarray(np.clip(exact, *limits) if limits else exact)


def _overflowed(node: QuantisedNode, exact: Array, bound: Array) -> list[Array]:
    """With an infinity wherever a float may be beyond its range."""
    if not node.output.is_float:
        return []
    largest = node.output.half.largest if node.output.half else np.finfo(node.output.dtype).max
    is_beyond = np.abs(exact) + bound > largest
    return [np.where(is_beyond, np.copysign(np.inf, exact), exact)] if is_beyond.any() else []


def _bound(node: QuantisedNode, real: list[Array], result: Array) -> Array:
    """In the units in which the output is stored."""
    output, largest = node.output, max(map(_largest, real), default=0.0)
    if output.is_narrow:
        step = np.min(output.step)
        scales = [np.max(x.step) for x in node.inputs if x.is_narrow]
        gain = float(max(scales, key=lambda s: (s != step, s)) / step) if scales else None
        # Integer sums are exact. Anything else may pass through float32 on its way.
        slack = 0.0 if node.arithmetic == "product" else quanta.FLOAT_STEPS * largest
        if node.arithmetic == "elementwise" and len(scales) > 1:
            slack += quanta.COMMON_SCALE * max(scales)
        # That happens before the clamp, so a result far beyond its range has none of it.
        moved = _stored(node, result + slack) - _stored(node, result - slack)
        steps = quanta.quanta(node.arithmetic, gain) + node.extra_quanta
        return steps + quanta.FLOAT_STEPS * 2**8 + moved
    with np.errstate(all="ignore"):
        bound = _float32_bound(node, real, result, largest)
    if output.half:
        # The result is computed in float32, and then rounded once more.
        bound = bound + quanta.ROUNDING * quanta.spacing(np.abs(result) + bound, output.half)
    return np.where(np.isnan(bound), np.inf, bound)


def _float32_bound(node: QuantisedNode, real: list[Array], result: Array, largest: float) -> Array:
    if node.arithmetic == "product":
        sizes = [*map(np.abs, real)]
        terms = np.abs(node(*sizes))
        if node.is_hybrid:
            sizes[0] = sizes[0] + quanta.hidden_rounding(real[0])
            return np.abs(node(*sizes)) - terms + quanta.FLOAT_SUM * terms
        return (quanta.FLOAT_SUM + node.term_error) * terms
    if node.arithmetic in ("convert", "layout", "select"):
        return quanta.FLOAT_STEPS * np.abs(np.nan_to_num(result))
    # A mask's fill counts only in its own place.
    size = np.maximum(max(largest, _largest(result)), np.abs(np.nan_to_num(result)))
    return np.asarray(quanta.FLOAT_OP * size)


def _largest(array: Array) -> float:
    return float(np.abs(array[np.isfinite(array) & (array > quanta.FILL)]).max(initial=0))
