"""Find a model's right outputs, and meanwhile convert it for its first route."""

import glob
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from oracle.core.cell import Cell
from oracle.core.model import Piece
from oracle.core.precision import DEFAULT
from oracle.errors import UsageError
from oracle.execute.assess import assess, unjudgeable
from oracle.execute.executor import Executor, HeadStart
from oracle.execute.model_runner import ModelRunner, subject_of
from oracle.progress import log
from oracle.runs import plan
from oracle.runs.check_lossy import LossyCheck
from oracle.runs.check_route import RouteCheck
from oracle.runs.check_routes import Target
from oracle.runs.model_options import ModelOptions
from oracle.runs.source_file import SourceFile
from oracle.worker import messages

# Bytes of a model's file above which it is not held in two processes at once.
LARGE_MODEL = 2**30


@dataclass
class OpenModel:
    options: ModelOptions
    source: SourceFile
    _opened: messages.Opened | None = None

    @property
    def is_to_be_lowered(self) -> bool:
        """Whether each route is to take it to a lossy precision, once it is right in float32."""
        opened = self._opened
        is_converted = self.source.converted or (opened and opened.converted)
        return self.source.plan.precision != DEFAULT and not is_converted

    def open(self, targets: Sequence[Target]) -> list[RouteCheck]:
        """A check for each route. None has its verdict yet."""
        source, worker = self.source, self.source.worker
        plan.require_installed([each.route.name for each in targets], self.options.commands)
        log.info("starting the frameworks")
        for each in targets:
            worker.pool.prepare(each.backend, each.route)
        if piece := source.unopened(targets):
            self._opened = messages.Opened(piece)
            return [*map(self.check, targets)]
        diagnoses = all(x.route.lowering and x.route.lowering.reading for x in targets)
        output, waiting = self._output(), None
        if not source.converted:
            inputs = worker.request(source.opening("inputs", diagnoses)).source
            waiting = self._start(targets[0], inputs, output)
        log.info("measuring how rounding errors move the model's outputs")
        given = worker.request(source.opening("given")).source if waiting else None
        collect = worker.submit(source.opening("all", diagnoses))
        start = waiting() if waiting else None
        if start and given:
            _tell_first_verdict(targets[0], given, start)
        opened = self._opened = collect()
        is_lossy = self.is_to_be_lowered or opened.source.case.precision != DEFAULT
        if not is_lossy and (self.options.metric or self.options.max_loss is not None):
            raise UsageError("--metric and --max-loss are for a lossy model: pass --precision")
        if _is_large(opened.source):
            # Most models pass, so this one need not stay in memory beside the backend's copy.
            worker.pool.unload_model()
        for piece in (opened.source, opened.converted):
            if piece and source.captured:
                piece.reference.notes = [*source.captured.notes, *piece.reference.notes]
        checks = [self.check(each, opened.converted) for each in targets]
        checks[0].output, checks[0].head_start = output, start
        return checks

    def check(self, target: Target, converted: Piece | None = None) -> RouteCheck:
        """Without a `converted` file, of the source. The model must be open."""
        assert self._opened is not None
        source, piece = self.source, self._opened.source
        case, whole = piece.case, converted or source.for_route(piece, target)
        part = source.captured.part if source.captured else ""
        cell = Cell(
            "_".join(filter(None, [self.options.name, part])),
            target.backend.name,
            target.name,
            case.shapes,
            case.precision,
        )
        runner = ModelRunner(target.name, source.worker, piece, self._executor(target))
        judge = RouteCheck if case.precision == DEFAULT else LossyCheck
        check = judge(cell, runner, whole, self.options)
        check.output = self._output()
        check.calling = source.captured.calling if source.captured else None
        check.graph_files = [] if converted else [piece.file]
        if source.captured and target.suffix:
            check.verdict = source.captured.failures.get(target.suffix)
            check.graph_files = source.captured.graph_files(target.suffix)
            if not source.captured.files:
                # A route that was not asked for has no failure of its own.
                check.verdict = check.verdict or source.captured.failures[".pt2"]
            if target.suffix == ".pt2" or not {".pt", ".onnx"} & source.captured.files.keys():
                check.captured = source.captured
            elif diff := source.captured.trace_diff:
                refusals = source.captured.trace_refusals
                check.captured = replace(source.captured, refusals=refusals, diff=diff)
        elif whole.file != source.file and Path(f"{whole.file}.data").exists():
            # A repro script cannot take a copy of the weights along.
            check.repro = source.file
        return check

    def _executor(self, target: Target) -> Executor:
        pool, settings = self.source.worker.pool, self.options.settings.get(target.backend.name, {})
        return Executor(pool, target.backend, target.route, self.options.timeout, {}, settings)

    def _output(self) -> str:
        is_saved = self.source.plan.ships or self.is_to_be_lowered
        return tempfile.mkdtemp(dir=self.source.worker.folder) if is_saved else ""

    def _start(
        self, target: Target, inputs: Piece, output: str
    ) -> Callable[[], HeadStart | None] | None:
        whole, route = self.source.for_route(inputs, target), target.route
        case = whole.case
        if not whole.file or _is_large(whole) or case.precision != DEFAULT:
            return None
        # Such a file's ranges must cover the probes, which are not known yet.
        if (route.needs_ranges and case.symbols) or unjudgeable(route, case, whole.reference):
            return None
        log.info("%s: converting the whole model", target.name)
        return self._executor(target).start(subject_of(whole), case, output)


def _is_large(piece: Piece) -> bool:
    file = Path(piece.file)
    return (
        sum(x.stat().st_size for x in file.parent.glob(f"{glob.escape(file.name)}*")) > LARGE_MODEL
    )


def _tell_first_verdict(target: Target, given: Piece, start: HeadStart) -> None:
    """A failure waits for the whole verdict, which may find that the route is not at fault."""
    verdict = assess(target.route, given.case, given.reference, start.result, slice(None))
    if verdict.outcome == "pass" and not given.unprovable:
        log.info("%s: right on the first inputs, and now on to the probes", target.name)
