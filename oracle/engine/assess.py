"""Turn what a worker returned for a case into a verdict."""

from msgspec.structs import replace

from oracle.case import Case
from oracle.judge.compare import combine, compare, fits
from oracle.judge.verdict import GUARDED, Truth, Verdict
from oracle.route import Route
from oracle.worker.messages import Failure, Ran


def failed(failure: Failure) -> Verdict:
    return Verdict(
        outcome=failure.outcome,
        stage=failure.stage,
        message=failure.message,
        signature=failure.signature,
        run=failure.run,
        raised_in=failure.raised_in,
    )


def unjudgeable(route: Route, case: Case, truth: Truth) -> str:
    """Why no output of this route could be judged on this case, if so."""
    arrays = [array for inputs in (case.constants, *case.runs) for array in inputs.values()]
    for array in arrays:
        narrow = route.narrows.get(array.dtype.name)
        if narrow and not fits(array, narrow):
            return f"an input does not fit in {narrow}, which the backend uses for {array.dtype}"
    return truth.missing


def assess(route: Route, case: Case, truth: Truth, ran: Ran, outputs: slice) -> Verdict:
    """`outputs` is the case's part of the graph's outputs."""
    narrows = dict(route.narrows)
    if route.lowers_to_half and case.precision == "float16":
        narrows["float32"] = "float16"
    verdicts = []
    for run, (expected, results) in enumerate(zip(truth.runs, ran.runs, strict=False)):
        failures = [failed(each.failure) for each in results[outputs] if each.failure]
        actual = [each.array for each in results[outputs]]
        verdict = combine(failures) if failures else compare(expected, actual, narrows)
        verdicts.append(replace(verdict, stage="run", run=run))
    if ran.failure:
        verdicts.append(failed(ran.failure))
    for run, reason in enumerate(ran.rejected[: len(verdicts)]):
        if reason and verdicts[run].failed:
            # torch.export assumed something of the size, so what follows is not to blame.
            message = f"the exported program is guarded against this size: {reason}"
            verdicts[run] = failed(Failure("unsupported", "export", message, GUARDED, run))
    verdict = (
        combine(verdicts) if verdicts else Verdict(outcome="unverified", message=truth.missing)
    )
    return replace(
        verdict,
        emitted=ran.emitted if verdict.failed else "",
        notes=[*verdict.notes, *truth.notes, *_flattening(truth, ran)],
    )


def is_nested(truth: Truth) -> bool:
    paths = [expected.path for run in truth.runs[:1] for expected in run]
    return paths not in ([""], [f"[{index}]" for index in range(len(paths))])


def _flattening(truth: Truth, ran: Ran) -> list[str]:
    if not is_nested(truth) or len(ran.output_names) != len(truth.runs[0]):
        return []
    pairs = zip(truth.runs[0], ran.output_names, strict=True)
    mapping = ", ".join(f"output{expected.path} is {name}" for expected, name in pairs)
    return [f"the route flattens the outputs and loses their names: {mapping}"]
