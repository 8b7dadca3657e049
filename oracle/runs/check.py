"""Check one model on some backends."""

import datetime
import functools
import importlib.util
import re
import time
from collections.abc import Callable
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from oracle.core.cell import Cell
from oracle.core.model import Captured, InputPlan, Piece
from oracle.core.precision import DEFAULT
from oracle.core.quantisation import INT8
from oracle.errors import UsageError
from oracle.execute.executor import Executor
from oracle.execute.piece_runner import LoadedModel, PieceRunner
from oracle.execute.pool import Pool
from oracle.frameworks import live
from oracle.frameworks.formats import format_of, formats, require_safe
from oracle.frameworks.graph import LARGE_FILE
from oracle.report import model_page
from oracle.report.folder import check_writable
from oracle.report.records import Matrix
from oracle.report.store import Report
from oracle.report.write import write
from oracle.runs import check_routes, plan
from oracle.runs.check_quantised import QuantisedCheck
from oracle.runs.check_route import RouteCheck
from oracle.runs.check_routes import Target, Wanted
from oracle.stages.torch_private import EXPORTER
from oracle.worker import messages


class LiveModel(NamedTuple):
    """A model that is an object in this process, and the inputs that show how it is called."""

    model: Any
    example: Any


class SourceFile(NamedTuple):
    """The model that is the reference, as a file."""

    file: str
    # If that file was made from a live model.
    captured: Captured | None

    @property
    def is_module(self) -> bool:
        return bool(self.captured) and format_of(self.file).reader == "torch"

    @property
    def description(self) -> str:
        return "a torch module" if self.is_module else format_of(self.file).description

    @property
    def targets(self) -> list[Target]:
        if self.is_module:
            return check_routes.for_module()
        return check_routes.for_file(format_of(self.file))


@dataclass
class Check:
    # A file or a folder, "module:function", or a live model.
    model: str | LiveModel
    backends: str | None
    routes: str | None = None
    input_plan: InputPlan = field(default_factory=InputPlan)
    # The source that `model`, a converted file, is held to.
    against: str | LiveModel | None = None
    # By backend: its settings, and the command that starts its Python.
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    commands: dict[str, list[str]] = field(default_factory=dict)
    # The project whose own specs are loaded, to be matched with blockers.
    project: Path | None = None
    report: Path | None = None
    # Seconds for one conversion and its runs, and for the search on one route.
    timeout: float = 1800
    budget: float = 180
    progress: Callable[[str], None] = lambda text: None
    # Whether a model's file is loaded even if that may run code, or touch other files.
    trust: bool = False

    def run(self, folder: str, warm: Pool | None = None) -> Matrix:
        """`folder` is for temporary files. After Ctrl-C, the matrix is not `complete`.

        A `warm` pool saves starting the frameworks for each of many checks.
        """
        started, converted = time.monotonic(), self._converted()
        wanted = self.wanted()
        if self.report:
            check_writable(self.report, "--report")
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        report = Report(Matrix(seed=0, profile="check", complete=True, started=now, cells=[]))
        with nullcontext(warm) if warm else closing(Pool(self.commands)) as pool:
            pool.printed.clear()
            worker = LoadedModel(pool, [], folder, self.timeout)
            source = self.source(worker)
            chosen, report.matrix.notes = self._choose(source, converted, wanted)
            diagnoses = all(each.route.quantised for each in chosen)
            opened = self.open(worker, source, converted, chosen, diagnoses=diagnoses)
            checks = [
                self._on(each, worker, source, opened.source, opened.converted) for each in chosen
            ]
            try:
                # Every verdict comes before the first search, which may be long.
                failed = [each for each in checks if each.judge().failed]
                if converted and failed and failed[0].cell.dtype != INT8:
                    checks += self._convert_again(failed[0], worker, source, opened.source)
                for each in checks:
                    each.explain(self.budget, with_layers=bool(self.report))
                pool.release()
            except KeyboardInterrupt:
                report.matrix.complete = False
                report.matrix.notes.append("interrupted: this is what had been found by then")
            report.log = b"".join(pool.printed)
            self._finish(report, checks, time.monotonic() - started)
        return report.matrix

    @property
    def file(self) -> str:
        """Empty for a function or a live model."""
        return _file_of(self.model)

    @property
    def is_converted(self) -> bool:
        return bool(self.file) and not format_of(self.file).open

    def wanted(self) -> Wanted:
        """The backends and routes that were asked for. A converted file names its backend."""
        backends, converted = self.backends, self._converted()
        if converted and backends is None and not check_routes.names_a_route(self.routes):
            backends = format_of(converted).backend
        wanted = check_routes.wanted(backends, self.routes)
        if not self.file:
            model = self.model
            framework = live.framework_of(model.model) if isinstance(model, LiveModel) else ""
            check_routes.refuse_early(framework, wanted, self.input_plan.precision, self.commands)
        return wanted

    def _converted(self) -> str:
        """The file that is held to `against`. Empty without one."""
        file = _file_of(self.model)
        form = format_of(file) if file else None
        if self.against is None and form and not form.open:
            raise UsageError(
                f"{self.model} is {form.description}, which has no reference of its own: "
                "pass the model that it was converted from, with --against"
            )
        if self.against is not None and not (form and form.interface):
            endings = ", ".join(suffix for suffix, each in formats().items() if each.interface)
            raise UsageError(f"with --against, the model is a converted file: one of {endings}")
        return file if self.against is not None else ""

    def source(self, worker: LoadedModel) -> SourceFile:
        """A module is also traced, for the routes that were named and need that."""
        model = self.model if self.against is None else self.against
        # Every command comes by here before a worker loads anything.
        for file in dict.fromkeys([self.file, _file_of(model)]):
            if file and not self.trust:
                require_safe(file)
        file = _file_of(model)
        if file and not format_of(file).open:
            raise UsageError(f"--against takes a source model, and {model} is a converted one")
        if self.against is not None:
            self._read_interface(worker)
        if file:
            return SourceFile(file, None)
        targets = check_routes.for_module() if self.against is None else []
        suffixes = [t.suffix for t in targets if check_routes.is_named(t, self.routes)]
        self.progress("building the model, and running it")
        if isinstance(model, LiveModel):
            with live.left_as_it_was(model.model):
                captured = live.capture(*model, self.input_plan, suffixes, worker.folder)
        else:
            worker.readers = _likely_imports(model)
            setups = [each["setup"] for each in self.settings.values() if "setup" in each]
            captured = worker.request(
                messages.Capture(
                    model, str(Path.cwd()), self.input_plan, suffixes, worker.folder, setups
                )
            )
        return SourceFile(captured.graph_file, captured)

    def _read_interface(self, worker: LoadedModel) -> None:
        """The converted file says which sizes are dynamic, and which values it can be fed."""
        worker.readers = _readers([self.file])
        interface = worker.request(messages.ReadInterface(self.file)).interface
        probes = "sizes" if interface.is_quantised else self.input_plan.probes
        self.input_plan = replace(self.input_plan, converted=interface, probes=probes)

    def _choose(
        self, source: SourceFile, converted: str, wanted: Wanted
    ) -> tuple[list[Target], list[str]]:
        usable, what, precision = source.targets, source.description, self.input_plan.precision
        if converted:
            # The file's own precision is settled, so any route will do.
            form = format_of(converted)
            usable, what, precision = check_routes.for_file(form), form.description, DEFAULT
        chosen, untried, left_out = check_routes.choose(usable, wanted, what, precision)
        plan.require_installed([each.route.name for each in chosen], self.commands)
        notes = []
        on_coreml = any(each.backend.name == "coreml" for each in chosen)
        if on_coreml and precision == DEFAULT and not converted:
            notes.append("Core ML's own default is float16: for that, pass --precision float16")
        if untried:
            notes.append(f"not tried: {', '.join(untried)}. For those, pass --routes all")
        return chosen, notes + left_out

    def open(
        self,
        worker: LoadedModel,
        source: SourceFile,
        converted: str,
        chosen: list[Target],
        judged: bool = True,
        diagnoses: bool = False,
    ) -> messages.Opened:
        worker.readers = _readers([source.file])
        self.progress("starting the frameworks")
        # First, since a later import would replace the fork that holds the model.
        for each in chosen:
            worker.pool.target(each.backend, each.route)
        self.progress(
            "measuring how rounding errors move the model's outputs"
            if judged
            else "running the model"
        )
        observed = source.captured.observed if source.captured else None
        opened = worker.request(
            messages.Open(
                source.file, worker.folder, self.input_plan, observed, converted, judged, diagnoses
            )
        )
        if Path(opened.source.file).stat().st_size > LARGE_FILE:
            # Most models pass, so this one need not stay in memory beside the backend's copy.
            worker.pool.unload_model()
        return opened

    def _on(
        self,
        target: Target,
        worker: LoadedModel,
        source: SourceFile,
        piece: Piece,
        converted: Piece | None,
    ) -> RouteCheck:
        backend, route = target.backend, target.route
        cell = Cell(
            _name_of(self.model), backend.name, target.name, piece.case.shapes, piece.case.precision
        )
        executor = Executor(worker.pool, backend, route, self.timeout)
        executor.overrides = self.settings.get(backend.name, {})
        runner = PieceRunner(worker, piece, source.file, executor)
        if piece.case.precision == INT8:
            return QuantisedCheck(cell, runner, piece, self.progress, [], None, budget=self.budget)
        graphs = [] if converted else [source.file]
        check = RouteCheck(cell, runner, converted or piece, self.progress, graphs, self.project)
        if source.captured and target.suffix:
            files = source.captured.files
            check.whole = source.captured.as_file(piece, target.suffix)
            check.verdict = source.captured.failures.get(target.suffix)
            if target.suffix != ".pt2" and files.get(".pt", source.file) != source.file:
                # A trace has views that an export leaves out, and converters go wrong on them.
                graphs.append(files[".pt"])
        return check

    def _convert_again(
        self, failed: RouteCheck, worker: LoadedModel, source: SourceFile, piece: Piece
    ) -> list[RouteCheck]:
        """A fresh conversion tells a stale file from a fault of the converter, and has pieces."""
        backend = failed.runner.executor.backend
        try:
            (target,) = check_routes.choose(
                source.targets, Wanted([backend]), "", self.input_plan.precision
            ).targets
            plan.require_installed([target.route.name], self.commands)
        except UsageError:
            return []
        if target.name == failed.cell.route:
            return []
        fresh = self._on(target, worker, source, piece, None)
        if fresh.judge().outcome != "pass":
            failed.cell.notes.append(f"a fresh conversion, on {target.name}, does not pass either")
            return [fresh]
        failed.cell.notes.append(
            f"a fresh conversion, on {target.name}, passes: the file is stale, or was converted "
            "in another way"
        )
        return []

    def _finish(self, report: Report, checks: list[RouteCheck], seconds: float) -> None:
        described = []
        for check in checks:
            if check.verdict is None:
                report.matrix.missing.append(check.cell.name)
                report.matrix.notes.append(f"not checked: {check.cell.route} had not finished")
                continue
            result, findings = check.result()
            report.add(result)
            described += findings
        report.matrix.seconds = round(seconds, 1)
        if self.report:
            report.attachments = {each.finding.repro: each.beside for each in described}
            layers = {check.cell.route: check.layers for check in checks}
            write(
                report,
                self.report,
                functools.partial(model_page.page, _name_of(self.model), layers),
            )


def _file_of(model: str | LiveModel) -> str:
    """Empty for a function or a live model."""
    if isinstance(model, LiveModel):
        return ""
    path = Path(model).expanduser()
    if not path.exists() and not re.fullmatch(r".+:\w+", model):
        raise UsageError(f"{model}: no such file")
    return str(path.absolute()) if path.exists() else ""


def _readers(files: list[str]) -> list[str]:
    """The modules that read these files."""
    forms = [*map(format_of, files)]
    for form in forms:
        if not importlib.util.find_spec(package := form.reader.partition(".")[0]):
            raise UsageError(f"reading {form.description} needs {package}: install it")
    return [form.reader for form in forms]


def _name_of(model: str | LiveModel) -> str:
    """The model's name in the report."""
    if isinstance(model, LiveModel):
        return "model"
    file = _file_of(model)
    return re.sub(r"\W", "_", Path(file).stem) if file else model.rpartition(":")[2]


def _likely_imports(function: str) -> list[str]:
    """Only a guess, to save time: what the worker imports, all its forks share."""
    where, text = function.rpartition(":")[0], b""
    with suppress(OSError):
        text = Path(
            where if where.endswith(".py") else f"{where.replace('.', '/')}.py"
        ).read_bytes()
    is_tf = re.search(rb"(import|from) (tensorflow|keras)", text)
    modules = ["tensorflow", "keras"] if is_tf else ["torch", EXPORTER]
    return modules if importlib.util.find_spec(modules[0]) else ["numpy"]
