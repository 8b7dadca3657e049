"""Take one graph through the stages of a route."""

import functools
import gc
import inspect
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np

from oracle.backends import routes
from oracle.backends.independent import stages_of
from oracle.core.case import Case
from oracle.core.quantisation import INT8
from oracle.core.verdict import Verdict
from oracle.discovery.sources import spec_in
from oracle.frameworks.formats import format_of
from oracle.frameworks.live import function_named
from oracle.judge import exceptions
from oracle.quantised.diagnosis import Diagnosed
from oracle.quantised.evidence import QuantisedOutput
from oracle.route import Fault, Job, NoOutput, Stage
from oracle.spec import Spec
from oracle.worker.diagnose import diagnosing
from oracle.worker.messages import ModelFile, Output, Progress, Run, RunResult, SpecCall

# Exported packs, kept for the next route that starts with the same stages.
_shared: dict[object, Any] = {}
SHARED_PACKS = 32


def run_route(request: Run, progress: Callable[[Progress], None]) -> RunResult:
    subject, (backend, route) = request.subject, routes()[request.route]
    job = Job(request.cases, lambda: None, request.settings, request.fast, output=request.output)
    route = route.in_precision(job.precision, isinstance(subject, ModelFile))
    stages = stages_of(route, request.experiment) if request.experiment else route.stages
    if isinstance(subject, ModelFile):
        form = format_of(subject.path)
        assert form.load is not None
        if "setup" in job.settings:
            _set_up(job.settings["setup"])
        later = form.later_stages(route)
        if request.experiment:
            # It changes one stage, by which a file may find its place in the route.
            changed = dict(zip(route.stages, stages, strict=True))
            later = tuple(changed.get(each, each) for each in later)
        if job.precision == INT8:
            later = (diagnosing(later[-1], subject),)
        job.onnx_file = form.needs_onnx_file(subject.path, route)
        load = functools.partial(form.load, subject.path, job)
        return _through(later, load, job, request.until, progress, backend.boilerplate)
    spec = spec_in(subject.source, subject.op)
    job.function = job_of(spec, subject, route.source, job.cases).function
    job.settings = {**spec.settings.get(backend.name, {}), **request.settings}
    if "setup" in job.settings:
        _set_up(job.settings["setup"])
    return _through(stages, lambda: None, job, request.until, progress, backend.boilerplate)


def job_of(spec: Spec, subject: SpecCall, source: str, cases: list[Case]) -> Job:
    """With no settings. Constants that came as a file are read into the case."""
    call = spec.call(source, subject.rewrite)
    assert call is not None
    if subject.weights:
        cases[0].constants = dict(np.load(subject.weights))
    return Job(cases, call.function, {})


def _through(
    stages: tuple[Stage, ...],
    start: Callable[[], Any],
    job: Job,
    until: str,
    progress: Callable[[Progress], None],
    boilerplate: str,
) -> RunResult:
    if until in (names := [stage.name for stage in stages]):
        stages = stages[: names.index(until) + 1]
    # coremltools collects all garbage on each conversion, and the frameworks' caches keep growing.
    # What has outlived a job is frozen, so that no later collection scans it.
    gc.collect()
    gc.freeze()
    # Converters make objects by the million, and few of them are garbage before the job ends.
    gc.set_threshold(200_000)
    # In a list, so that the first stage can take the only reference to it.
    result, at, first = RunResult(), Progress(""), [start()]

    def enter(stage: str, run: int = 0) -> None:
        at.stage, at.run = stage, run
        progress(at)

    with tempfile.TemporaryDirectory() as job.folder:
        runs = range(0 if until else len(job.cases[0].runs))
        try:
            function = _convert(stages, first.pop(), job, enter)
            for run in runs:
                enter("run", run)
                job.reset()
                for earlier in job.cases[0].history.get(run, ()):
                    function(job.arrays(earlier))
                result.runs.append([_output(each, run) for each in function(job.arrays(run))])
        except Fault as fault:
            result.failure = Verdict(fault.kind, at.stage, str(fault), run=at.run)
        except Exception as error:
            authors = [job.function, *(stage.run for stage in stages), *job.settings.values()]
            written = {_file_of(each) for each in authors if callable(each)}
            if exceptions.is_ours(error, written):
                raise
            result.failure = exceptions.verdict_of(error, at.stage, at.run, boilerplate)
        if job.rejects and len(job.cases) == 1 and len(runs) > 1 and at.stage == "run":
            result.rejected = ["", *(job.rejects(job.arrays(run)) for run in runs[1:])]
    result.output_names, result.emitted = job.output_names, job.emitted
    result.output_notes, result.limits = job.output_notes, job.limits
    return result


def _file_of(function: Any) -> str:
    """The file that defines a function, a method, a partial or a callable object."""
    function = inspect.unwrap(getattr(function, "func", function))
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    return code.co_filename if code else ""


@functools.cache
def _set_up(setup: Callable[[], object] | str) -> None:
    """A function cannot cross the pipe, so `oracle check` names it, as "file.py:function"."""
    (function_named(setup, "") if isinstance(setup, str) else setup)()


def _convert(
    stages: tuple[Stage, ...], product: Any, job: Job, enter: Callable[[str], None]
) -> Any:
    done = 0
    # A case alone may be confirming a finding, so it shares nothing.
    packed = len(job.cases) > 1
    identity = (job.function, *(case.id for case in job.cases if packed))
    for count in range(1, len(stages)):
        if packed and (key := (stages[:count], identity)) in _shared:
            product, done = _shared[key], count
    for count, stage in enumerate(stages[done:], done + 1):
        enter(stage.name)
        stage.speed_up()
        product = stage.run(product, job)
        if job.onnx_file:
            gc.collect()
        if packed and stage.shared:
            _shared[stages[:count], identity] = product
            if len(_shared) > SHARED_PACKS:
                del _shared[next(iter(_shared))]
    return product


def _output(result: Any, run: int) -> Output:
    if isinstance(result, NoOutput):
        failure = Verdict(
            result.outcome, "run", result.message, exceptions.signature(result.message), run
        )
        return Output(np.empty(0), failure)
    if isinstance(result, QuantisedOutput):
        return Output(np.array(result.array), evidence=result.evidence)
    if isinstance(result, Diagnosed):
        return Output(np.empty(0), result.verdict, diagnosis=result.diagnosis)
    # A copy, since a runtime may reuse its buffer in the next run.
    array = np.array(result)
    if array.dtype == object:
        # ONNX Runtime 1.20 gives None for some empty results.
        message = f"an output is a {type(result).__name__}, and not a tensor"
        return _output(NoOutput("structure", message), run)
    return Output(array)
