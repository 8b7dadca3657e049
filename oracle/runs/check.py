"""Check one model on some backends."""

import datetime
import re
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from oracle.backends import routes
from oracle.core.cell import Cell, CellResult
from oracle.errors import UsageError
from oracle.execute.executor import Executor
from oracle.execute.piece_runner import LoadedModel, PieceRunner
from oracle.execute.pool import Pool
from oracle.findings.blockers import BlockerSearch
from oracle.findings.describe import Described
from oracle.findings.describe_blockers import describe_model
from oracle.frameworks.formats import ModelFormat, format_of, formats
from oracle.generate.model_inputs import Arrays
from oracle.judge.tally import tally
from oracle.report.folder import check_writable
from oracle.report.records import Matrix
from oracle.report.store import Report
from oracle.report.write import write
from oracle.route import Backend, Route
from oracle.runs import plan
from oracle.worker import messages


@dataclass
class Check:
    # A `.pt2` or `.onnx` file, or "module:function".
    model: str
    backends: str
    routes: str | None = None
    inputs: Arrays | None = None
    dynamic: list[tuple[str, int]] = field(default_factory=list)
    report: Path | None = None
    # Seconds for one conversion and its runs.
    timeout: float = 1800
    progress: Callable[[str], None] = lambda text: None

    def run(self, folder: str) -> Matrix:
        """`folder` is for temporary files."""
        started, (name, model, form) = time.monotonic(), _locate(self.model)
        if self.report:
            check_writable(self.report, "--report")
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        report = Report(Matrix(seed=0, profile="check", complete=True, started=now, cells=[]))
        chosen = self._routes(form, report.matrix.notes)
        described: list[Described] = []
        with closing(Pool({})) as pool:
            self.progress("starting the frameworks")
            # First, since a later import would replace the fork that holds the model.
            for backend, route in chosen:
                pool.target(backend, route)
            self.progress("loading the model, and running it in float32 and float64")
            source = LoadedModel(pool, form.reader, folder, self.timeout)
            whole = source.request(
                messages.Open(model, folder, str(Path.cwd()), self.inputs, self.dynamic)
            )
            for backend, route in chosen:
                shown = route.name.removeprefix(form.unknown_source)
                cell = Cell(op=name, backend=backend.name, route=shown, shapes=whole.case.shapes)
                result = pool.stamp(CellResult(cell), backend, route)
                executor = Executor(pool, backend, route, self.timeout)
                described += self._fill(result, PieceRunner(source, whole, executor))
                report.add(result)
            report.matrix.seconds = round(time.monotonic() - started, 1)
            if self.report:
                report.attachments = {each.finding.repro: each.beside for each in described}
                write(report, self.report)
        return report.matrix

    def _routes(self, form: ModelFormat, notes: list[str]) -> list[tuple[Backend, Route]]:
        """Unless routes are named, each backend's first that takes such a file."""
        backends, what = plan.choose_backends(self.backends), form.description
        usable = {
            route.name.removeprefix(form.unknown_source): (backend, route)
            for backend, route in reversed(routes().values())
            if form.stages_after(route)
        }
        if self.routes is not None:
            valid = {name: pair for name, pair in usable.items() if pair[0] in backends}
            chosen = plan.named(f"route for {what}", self.routes, valid)
        else:
            first = {backend.name: (backend, route) for backend, route in usable.values()}
            chosen = [first[each.name] for each in backends if each.name in first]
            lacking = [each.name for each in backends if each.name not in first]
            notes += [f"not checked: {name} has no route for {what}" for name in lacking]
        if not chosen:
            raise UsageError("; ".join(notes))
        plan.require_installed([route.name for _, route in chosen], ())
        return chosen

    def _fill(self, result: CellResult, runner: PieceRunner) -> list[Described]:
        def progress(text: str) -> None:
            self.progress(f"{cell.route}: {text}")

        cell, started, described = result.cell, time.monotonic(), []
        progress("the whole model")
        verdict = runner.run(runner.whole)
        if verdict.failed:
            nodes = runner.model.request(messages.RecordValues(runner.without_reference)).nodes
            search = BlockerSearch(nodes, runner.cut, progress)
            search.run(verdict)
            progress("describing the blockers")
            described = describe_model(runner, verdict, search)
            cell.notes += search.notes
        for each in described:
            each.add_to(result)
        tally(cell, [verdict])
        cell.probes, cell.seconds = runner.runs - 1, round(time.monotonic() - started, 2)
        cell.reference = runner.whole.reference.name
        return described


def parse_dynamic(texts: Sequence[str]) -> list[tuple[str, int]]:
    """Each is "AXIS" for every input, or "INPUT:AXIS"."""
    found = []
    for text in filter(None, map(str.strip, ",".join(texts).split(","))):
        name, _, axis = text.rpartition(":")
        if not re.fullmatch(r"\s*-?[0-9]+", axis):
            raise UsageError(f"dynamic takes AXIS or INPUT:AXIS, such as 0 or x:1, not {text!r}")
        found.append((name.strip(), int(axis)))
    return found


def _locate(model: str) -> tuple[str, str, ModelFormat]:
    """The model's name in the report, what to load, and its format."""
    path = Path(model).expanduser()
    if not path.exists() and (function := re.fullmatch(r".+:(\w+)", model)):
        return function[1], model, formats()[".pt2"]
    if not path.is_file():
        raise UsageError(f"{model} is a folder" if path.is_dir() else f"{model}: no such file")
    if path.suffix.lower() not in formats():
        endings = " or ".join(sorted(formats(), reverse=True))
        raise UsageError(f"{model}: a model is a {endings} file, or module:function")
    return re.sub(r"\W", "_", path.stem), str(path.absolute()), format_of(str(path))
