"""Turn what a worker returned for a case into a verdict."""

from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from oracle.core.case import Case
from oracle.core.placement import FALLS_BACK, joined
from oracle.core.precision import precision_of
from oracle.core.verdict import GUARDED, Reference, Verdict
from oracle.judge.compare import combine, compare, fits
from oracle.judge.model_bound import is_swamped
from oracle.judge.quantised import compare_quantised
from oracle.route import Route
from oracle.worker.messages import RunResult

# The signature of a probe that is left out.
UNJUDGED = "unjudged"
SWAMPED = "rounding alone decides the elements that differ, so pass other inputs"
TOO_SENSITIVE = "on most of the inputs that were tried, the bound is too wide to detect a fault"


def unjudgeable(route: Route, case: Case, reference: Reference) -> str:
    """Why no output of this route could be judged on this case, if so."""
    own = [inputs for run, inputs in enumerate(case.runs) if run not in reference.probes]
    arrays = [array for inputs in (case.constants, *own) for array in inputs.values()]
    if why := _why_too_wide(route, arrays):
        return why
    if precision_of(case.precision).quantised and not all(
        np.isfinite(array).all() for array in arrays
    ):
        return "an input is not finite, and no quantised range can hold it"
    return reference.missing


def _why_too_wide(route: Route, arrays: Iterable[np.ndarray]) -> str:
    for array in arrays:
        narrow = route.narrows.get(array.dtype.name)
        if narrow and not fits(array, narrow):
            return f"an input does not fit in {narrow}, which the backend uses for {array.dtype}"
    return ""


def assess(
    route: Route, case: Case, reference: Reference, result: RunResult, outputs: slice
) -> Verdict:
    """`outputs` is the case's part of the graph's outputs."""
    narrows, verdicts = route.narrows_in(case.precision), []
    device, placements = route.device, result.placements[outputs]
    is_simulated = reference.is_simulated or bool(reference.probes)
    for run, (expected, results) in enumerate(zip(reference.runs, result.runs, strict=False)):
        if device and len(placements) == len(expected):
            in_half = case.precision == "float16"
            expected = [device.widened(*x, in_half) for x in zip(expected, placements, strict=True)]
        failures = [each.failure for each in results[outputs] if each.failure]
        actual = [each.array for each in results[outputs]]
        evidence = [each.evidence for each in results[outputs] if each.evidence]
        if evidence and not failures:
            verdict = compare_quantised(expected, actual, evidence, narrows)
        else:
            verdict = combine(failures) if failures else compare(expected, actual, narrows)
        # A model's own inputs say nothing of what its functions get, so it has no such excuse.
        if device and verdict.outcome == "value" and not case.is_of_a_model:
            arrays = [*case.inputs(run).values(), *(each.value for each in expected)]
            if reason := device.why_unpromised(arrays, joined(placements)):
                verdict = Verdict("unverified", message=reason)
        if run in reference.probes and not failures:
            is_fed = not _why_too_wide(route, case.runs[run].values())
            is_judged = is_fed and not (verdict.outcome == "value" and is_swamped(expected, actual))
            verdict = _on_a_probe(verdict if is_judged else Verdict("unverified"), reference, run)
        elif is_simulated and verdict.outcome == "value" and is_swamped(expected, actual):
            verdict = Verdict("unverified", message=f"{SWAMPED}: {verdict.message}")
        verdicts.append(replace(verdict, stage="run", run=run))
    unjudged = [each for each in verdicts if each.signature == UNJUDGED]
    if result.failure:
        verdicts.append(result.failure)
    elif 2 * len(unjudged) > len(reference.probes):
        verdicts.append(Verdict("unverified", "run", TOO_SENSITIVE))
    for run, reason in enumerate(result.rejected[: len(verdicts)]):
        if reason and verdicts[run].failed:
            # torch.export excluded this size, so the later stages are not at fault.
            message = f"the exported program is guarded against this size: {reason}"
            verdicts[run] = Verdict("unsupported", "export", message, GUARDED, run)
    judged = min(len(reference.runs), len(result.runs))
    verdicts[:judged] = [verdicts[run] for run in reference.in_order(judged)]
    verdict = (
        combine(verdicts) if verdicts else Verdict(outcome="unverified", message=reference.missing)
    )
    placement = joined(placements) if placements else None
    must_stay = device and device.required and not case.is_of_a_model
    if device and must_stay and placement and placement.fallbacks and verdict.outcome == "pass":
        message = f"it fell back to {device.fallback} ({placement.fallen_ops})"
        verdict = Verdict("unverified", "run", message)
    return replace(
        verdict,
        placement=placement if case.is_of_a_model else None,
        reference=reference.name,
        emitted=result.emitted if verdict.failed else "",
        kernels=sorted({*map(device.describe, placements)}) if device else [],
        limits=result.limits,
        ports=result.ports,
        has_state=result.has_state,
        notes=[*verdict.notes, *reference.notes, *_flattening(case, reference, result)],
    )


def as_a_fallback(verdict: Verdict) -> Verdict:
    """A pass with nodes that fell back, as a refusal that the search for remedies can work on."""
    if verdict.outcome != "pass" or not (verdict.placement and verdict.placement.fallbacks):
        return verdict
    message = f"it falls back from the device: {verdict.placement.fallen_ops}"
    return replace(
        verdict, outcome="unsupported", stage="run", message=message, signature=FALLS_BACK
    )


def _on_a_probe(verdict: Verdict, reference: Reference, run: int) -> Verdict:
    """A probe is the oracle's own choice, so one that rounding errors swamp is only left out."""
    if verdict.outcome == "unverified" or (verdict.failed and run in reference.inconclusive):
        return Verdict("pass", signature=UNJUDGED)
    # The share of a bound that is not complete would mislead.
    worst = 0.0 if run in reference.provisional else verdict.worst
    return replace(verdict, worst=worst, notes=[])


def is_nested(reference: Reference) -> bool:
    paths = [expected.path for run in reference.runs[:1] for expected in run]
    return paths not in ([""], [f"[{index}]" for index in range(len(paths))])


def _flattening(case: Case, reference: Reference, result: RunResult) -> list[str]:
    if not is_nested(reference) or len(result.output_names) != len(reference.runs[0]):
        return []
    if [each.replace(".", "_") for each in result.output_names] == case.output_names:
        return []
    pairs = zip(reference.runs[0], result.output_names, strict=True)
    mapping = ", ".join(f"output{expected.path} is {name}" for expected, name in pairs)
    return [f"the route flattens the outputs and loses their names: {mapping}"]
