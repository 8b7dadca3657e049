"""Take one graph through the stages of a route, and run it."""

import functools
import gc
import importlib
import inspect
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oracle.backends import routes
from oracle.backends.independent import stages_of
from oracle.core.case import Case
from oracle.core.precision import DEFAULT
from oracle.core.product import Product
from oracle.core.verdict import Verdict
from oracle.discovery.sources import spec_in
from oracle.frameworks.formats import format_of
from oracle.frameworks.live import function_named
from oracle.judge import exceptions
from oracle.quantised.diagnosis import Diagnosed
from oracle.quantised.evidence import QuantisedOutput
from oracle.route import Fault, Job, Kept, NoOutput, Runner, Stage
from oracle.spec import Spec
from oracle.stages import simplify
from oracle.stages.onnx_files import with_handovers
from oracle.worker.diagnose import diagnosing
from oracle.worker.messages import Converted, ModelFile, Output, Run, RunResult, SpecCall, Step
from oracle.worker.products import restored, saved

SHARED_PACKS = 32


@dataclass
class Conversion:
    """A graph on its way through a route."""

    job: Job
    stages: tuple[Stage, ...]
    # What the last stage that ran gave.
    product: Any = None
    # What the last of all stages was given, if a lossy model's nodes may be read next.
    loadable: Any = None
    runner: Runner | None = None
    # The route's own, of which `stages` are the last; and how many of those it has been through.
    all_stages: tuple[Stage, ...] = ()
    passed: int = 0
    # For each run, why the exported program does not claim to handle its sizes. None until asked.
    rejected: list[str] | None = None
    # It is removed once nothing refers to it, and a product may be a file in it.
    folder: tempfile.TemporaryDirectory[str] = field(default_factory=tempfile.TemporaryDirectory)

    def rejections(self) -> list[str]:
        job, count = self.job, len(self.job.cases[0].runs)
        if self.rejected is None and job.rejects and len(job.cases) == 1 and count > 1:
            self.rejected = ["", *(job.rejects(job.arrays(run)) for run in range(1, count))]
        return self.rejected or []

    def close(self) -> None:
        if self.runner:
            self.runner.close()


# Traced packs with their folders, for the next route that starts with the same stages.
_shared: dict[object, tuple[Any, object]] = {}
# A conversion that the next request may go on with, by its name.
_held: dict[str, Conversion] = {}


def run_route(request: Run, progress: Callable[[Step], None]) -> RunResult:
    held = _held.pop(request.resume, None)
    while _held:
        _held.popitem()[1].close()
    # coremltools collects all garbage on each conversion, and the frameworks' caches keep growing.
    # What has outlived a job is frozen, so that no later collection scans it.
    gc.collect()
    gc.freeze()
    # Converters make objects by the million, and few of them are garbage before the job ends.
    gc.set_threshold(200_000)
    conversion = _resumed(held, request) if held else _start(request)
    result = _finish(conversion, request, progress)
    if request.hold and conversion.runner:
        _held[request.hold] = conversion
    else:
        conversion.close()
    return result


def job_of(spec: Spec, subject: SpecCall, source: str, cases: list[Case]) -> Job:
    """With no settings. Constants that came as a file are read into the case."""
    call = spec.call(source, subject.rewrite)
    assert call is not None
    # A library may fail if it is first imported during a trace.
    for name in spec.needs:
        importlib.import_module(name)
    if subject.weights:
        cases[0].constants = dict(np.load(subject.weights))
    return Job(cases, call.function, {})


def _resumed(held: Conversion, request: Run) -> Conversion:
    held.job.cases, subject = request.cases, request.subject
    if not (isinstance(subject, ModelFile) and subject.diagnose):
        return held
    held.close()
    reading = routes()[request.route][1].reading_nodes().stages[-1]
    stages = (diagnosing(reading, subject.diagnose),)
    return Conversion(held.job, stages, held.loadable, folder=held.folder)


def _start(request: Run) -> Conversion:
    subject, (backend, route) = request.subject, routes()[request.route]
    job = Job(request.cases, lambda: None, request.settings, request.fast, output=request.output)
    if isinstance(subject, ModelFile):
        route = route.lowered(job.precision) if subject.is_to_be_lowered else route
        route = route.reading_nodes() if subject.diagnose else route
    else:
        route = route.in_precision(job.precision)
    if isinstance(subject, SpecCall):
        spec = spec_in(subject.source, subject.op)
        job.function = job_of(spec, subject, route.source, job.cases).function
        job.settings = {**spec.settings.get(backend.name, {}), **request.settings}
    route = simplify.as_set(route, job.settings)
    stages = stages_of(route, request.experiment) if request.experiment else route.stages
    if "setup" in job.settings:
        job.converters = _set_up(job.settings["setup"])
    given, product = "", None
    if isinstance(subject, ModelFile):
        form = format_of(subject.path)
        assert form.load is not None
        given, product = form.stages[0].gives, form.load(subject.path, job)
        stages = form.later_stages(route, stages)
        if subject.diagnose:
            stages = (*stages[:-1], diagnosing(stages[-1], subject.diagnose))
    if isinstance(subject, Converted):
        given, stages = stages[subject.product.count - 1].gives, stages[subject.product.count :]
    if request.until in (names := [stage.name for stage in stages]):
        stages = stages[: names.index(request.until) + 1]
    conversion = Conversion(job, tuple(with_handovers(stages, given)), product)
    job.folder, conversion.all_stages = conversion.folder.name, route.stages
    return conversion


def _finish(conversion: Conversion, request: Run, progress: Callable[[Step], None]) -> RunResult:
    job, result, at = conversion.job, RunResult(), Step("")
    runs, started = range(0 if request.until else len(job.cases[0].runs)), [time.monotonic()]

    def enter(stage: str, run: int = 0, product: Product | None = None) -> None:
        started.append(time.monotonic())
        if at.stage:
            result.seconds[at.stage] = result.seconds.get(at.stage, 0) + started[-1] - started[-2]
        if stage:
            at.stage, at.run, at.total = stage, run, len(runs) if stage == "run" else None
            progress(Step(at.stage, at.run, at.total, product))

    # The calls since the last reset.
    made: list[int] = []
    try:
        if conversion.runner is None:
            _convert(conversion, request, enter)
        for run in runs:
            enter("run", run)
            product = conversion.product
            runner = conversion.runner = product if isinstance(product, Runner) else Runner(product)
            result.limits, result.ports = [*runner.limits], runner.ports
            result.has_state, calls = runner.has_state, job.cases[0].sequence(run)
            if not made or calls[:-1] != made:
                runner.reset()
                made = []
            for call in calls[len(made) :]:
                outputs = runner.run(job.arrays(call))
            made = calls
            result.runs.append([_output(each, run) for each in outputs])
    except Fault as fault:
        result.failure = Verdict(fault.kind, at.stage, str(fault), run=at.run)
    except Exception as error:
        authors = [job.function, *(each.run for each in conversion.stages), *job.settings.values()]
        if exceptions.is_ours(error, {_file_of(each) for each in authors if callable(each)}):
            raise
        backend, _ = routes()[request.route]
        words = exceptions.ErrorWords(backend.boilerplate, backend.refusals)
        result.failure = exceptions.verdict_of(error, at.stage, at.run, words)
    enter("")
    result.rejected = conversion.rejections() if at.stage == "run" else []
    result.passed = conversion.passed
    result.output_names, result.emitted = job.output_names, job.emitted
    result.placements = job.placements
    return result


def _convert(conversion: Conversion, request: Run, enter: Callable[..., None]) -> None:
    job, stages, subject, done = conversion.job, conversion.stages, request.subject, 0
    if isinstance(subject, Converted):
        kept = conversion.all_stages[subject.product.count - 1].kept
        assert kept is not None
        enter(stages[0].name)
        conversion.passed, conversion.rejected = subject.product.count, subject.product.rejected
        conversion.product = restored(kept, subject.product, job)
    # A case alone may be confirming a finding, so it shares nothing.
    shares = len(job.cases) > 1 and isinstance(subject, SpecCall)
    identity = (job.function, *(case.id for case in job.cases if shares))
    for count in range(1, len(stages)):
        if shares and (key := (stages[:count], identity)) in _shared:
            conversion.product, done = _shared[key][0], count
            conversion.passed = conversion.all_stages.index(stages[count - 1]) + 1
    for count, stage in enumerate(stages[done:], done + 1):
        enter(stage.name)
        stage.speed_up()
        conversion.loadable = conversion.product if job.precision != DEFAULT else None
        conversion.product = stage.run(conversion.product, job)
        if stage in conversion.all_stages:
            conversion.passed = conversion.all_stages.index(stage) + 1
        if stage.kept and conversion.passed in request.keeps:
            enter(stage.name, product=_kept(conversion, stage.kept))
        if isinstance(subject, ModelFile):
            # A stage's garbage may hold a model's weights.
            gc.collect()
        if shares and stage.shared:
            _shared[stages[:count], identity] = conversion.product, conversion.folder
            if len(_shared) > SHARED_PACKS:
                del _shared[next(iter(_shared))]


def _kept(conversion: Conversion, kept: Kept) -> Product | None:
    product = saved(kept, conversion.passed, conversion.product, conversion.job)
    if product:
        product.rejected = conversion.rejections()
    return product


def _file_of(function: Any) -> str:
    """The file that defines a function, a method, a partial or a callable object."""
    function = inspect.unwrap(getattr(function, "func", function))
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    return code.co_filename if code else ""


@functools.cache
def _set_up(setup: Callable[[], object] | str) -> object:
    """A function cannot cross the pipe, so `oracle check` names it, as "file.py:function"."""
    return (function_named(setup, "") if isinstance(setup, str) else setup)()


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
