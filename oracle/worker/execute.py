"""Take one graph through the stages of a route."""

import functools
import gc
import inspect
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np

from oracle.backends import routes
from oracle.route import Fault, Job, NoOutput, Route
from oracle.spec import Spec
from oracle.worker import blame
from oracle.worker.messages import Failure, Output, Progress, Ran, Run

# Exported packs, kept for the next route that starts with the same stages.
_shared: dict[object, Any] = {}
SHARED_PACKS = 32


def execute(spec: Spec, request: Run, tell: Callable[[Progress], None]) -> Ran:
    backend, route = routes()[request.route]
    call = spec.call(route.source, request.rewrite)
    assert call is not None
    settings = {**spec.settings.get(backend.name, {}), **request.settings}
    if "setup" in settings:
        _set_up(settings["setup"])
    # coremltools collects all garbage on each conversion, and the frameworks' caches keep growing.
    # What has outlived a job is frozen, so that no later collection scans it.
    gc.collect()
    gc.freeze()
    # Converters make objects by the million, and few of them are garbage before the job ends.
    gc.set_threshold(200_000)
    ran, at = Ran(), Progress("")

    def enter(stage: str, run: int = 0) -> None:
        at.stage, at.run = stage, run
        tell(at)

    with tempfile.TemporaryDirectory() as folder:
        job = Job(request.cases, call.function, settings, request.hurry, folder)
        runs = range(len(request.cases[0].runs))
        try:
            function = _convert(route, job, enter)
            for run in runs:
                enter("run", run)
                ran.runs.append([_output(each, run) for each in function(job.arrays(run))])
        except Fault as fault:
            ran.failure = Failure(fault.kind, at.stage, str(fault), run=at.run)
        except Exception as error:
            authors = [call.function, *(stage.run for stage in route.stages), *settings.values()]
            files = {inspect.getfile(each) for each in authors if inspect.isfunction(each)}
            if blame.is_ours(error, files):
                raise
            text = blame.summary(error)
            ran.failure = Failure(
                blame.kind_of(error), at.stage, text, blame.signature(text), at.run
            )
        if job.rejects and len(job.cases) == 1 and len(runs) > 1 and at.stage == "run":
            ran.rejected = ["", *(job.rejects(job.arrays(run)) for run in runs[1:])]
    ran.output_names, ran.emitted = job.output_names, job.emitted
    return ran


@functools.cache
def _set_up(setup: Callable[[], object]) -> None:
    setup()


def _convert(route: Route, job: Job, enter: Callable[[str], None]) -> Any:
    product, done = None, 0
    # A case alone may be confirming a finding, so it shares nothing.
    packed = len(job.cases) > 1
    identity = (job.function, *(case.id for case in job.cases))
    for count in range(1, len(route.stages)):
        if packed and (key := (route.stages[:count], identity)) in _shared:
            product, done = _shared[key], count
    for count, stage in enumerate(route.stages[done:], done + 1):
        enter(stage.name)
        product = stage.run(product, job)
        if packed and stage.shared:
            _shared[route.stages[:count], identity] = product
            if len(_shared) > SHARED_PACKS:
                del _shared[next(iter(_shared))]
    return product


def _output(result: Any, run: int) -> Output:
    if isinstance(result, NoOutput):
        failure = Failure(
            result.outcome, "run", result.message, blame.signature(result.message), run
        )
        return Output(np.empty(0), failure)
    # A copy, since a runtime may reuse its buffer in the next run.
    return Output(np.array(result))
