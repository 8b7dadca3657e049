"""Check one model on some backends."""

import datetime
import re
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from oracle import catalogue, known, wire
from oracle.backends import routes
from oracle.check import data, write_up
from oracle.check.inputs import Arrays
from oracle.check.isolate import Isolation
from oracle.check.runner import Model, Runner
from oracle.engine import plan
from oracle.engine.pool import Pool
from oracle.errors import UsageError
from oracle.judge.verdict import Truth
from oracle.report.folder import check_writable
from oracle.report.records import Cell, Matrix
from oracle.report.store import CellResult, Report
from oracle.report.write import write
from oracle.route import Backend, Route
from oracle.stages import files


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
    tell: Callable[[str], None] = lambda text: None

    def run(self, folder: str) -> Matrix:
        """`folder` is for temporary files."""
        started, (name, model, suffix) = time.monotonic(), _locate(self.model)
        if self.report:
            check_writable(self.report, "--report")
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        report = Report(Matrix(seed=0, profile="check", complete=True, started=now, cells=[]))
        chosen = self._routes(suffix, report.matrix.notes)
        written: list[write_up.Written] = []
        with closing(Pool({})) as pool:
            self.tell("starting the frameworks")
            # First, since a later import would replace the fork that holds the model.
            for backend, route in chosen:
                pool.target(backend, route)
            self.tell("loading the model, and running it in float32 and float64")
            source = Model(pool, files.FORMATS[suffix].reader, folder, self.timeout)
            whole = source.ask(data.Open(model, folder, str(Path.cwd()), self.inputs, self.dynamic))
            for backend, route in chosen:
                cell = Cell(
                    op=name,
                    backend=backend.name,
                    route=files.route_name(route, suffix),
                    shapes="dynamic" if whole.case.symbols else "static",
                    status="broken",
                )
                own = self._fill(cell, Runner(source, whole, backend, route))
                scripts = [each.script for each in own]
                cases = {each.case.id: wire.encode(each.case) for each in own}
                host = pool.hosts[route.name]
                report.add(
                    CellResult(cell, scripts, [], cases, pool.environment, pool.labels, [], host)
                )
                written += own
            report.matrix.seconds = round(time.monotonic() - started, 1)
            if self.report:
                report.attachments = {each.finding.repro: each.beside for each in written}
                write(report, self.report)
        return report.matrix

    def _routes(self, suffix: str, notes: list[str]) -> list[tuple[Backend, Route]]:
        """Unless routes are named, each backend's first that takes such a file."""
        backends = plan.choose_backends(self.backends)
        usable = {
            files.route_name(route, suffix): (backend, route)
            for backend, route in reversed(routes().values())
            if files.stages_after(route, suffix)
        }
        what = "a torch.export program" if suffix == ".pt2" else "an ONNX model"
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

    def _fill(self, cell: Cell, runner: Runner) -> list[write_up.Written]:
        def tell(text: str) -> None:
            self.tell(f"{cell.route}: {text}")

        started = time.monotonic()
        tell("the whole model")
        verdict = runner.run(runner.whole)
        cell.cases, cell.reference = 1, runner.whole.truth.reference
        cell.notes = list(dict.fromkeys([*runner.whole.truth.notes, *verdict.notes]))
        written = []
        if verdict.outcome == "pass":
            cell.status, cell.passed, cell.worst = "pass", 1, round(verdict.worst, 4)
        elif verdict.outcome == "unverified":
            cell.status, cell.unverified = "unverified", 1
            cell.notes.append(verdict.message)
        else:
            cell.status = "unsupported" if verdict.outcome == "unsupported" else "fail"
            survey = data.Survey(data.Piece(runner.whole.case, Truth(), runner.whole.file))
            nodes = runner.model.ask(survey).nodes
            isolation = Isolation(nodes, runner.cut, tell)
            isolation.run(verdict)
            tell("describing the blockers")
            entries = catalogue.find(Path.cwd())
            recorded = known.load(Path.cwd(), entries)
            suspects = sorted(isolation.suspects, key=lambda each: not each.confirmed)
            written = [write_up.whole(runner, verdict)]
            written += [write_up.blocker(runner, s, nodes, entries, recorded) for s in suspects]
            cell.findings = [each.finding for each in written]
            cell.notes += isolation.notes
        cell.probes, cell.seconds = runner.runs - 1, round(time.monotonic() - started, 2)
        return written


def parse_dynamic(texts: Sequence[str]) -> list[tuple[str, int]]:
    """Each is "AXIS" for every input, or "INPUT:AXIS"."""
    found = []
    for text in filter(None, map(str.strip, ",".join(texts).split(","))):
        name, _, axis = text.rpartition(":")
        if not re.fullmatch(r"\s*-?[0-9]+", axis):
            raise UsageError(f"dynamic takes AXIS or INPUT:AXIS, such as 0 or x:1, not {text!r}")
        found.append((name.strip(), int(axis)))
    return found


def _locate(model: str) -> tuple[str, str, str]:
    """The model's name in the report, what to load, and its format."""
    path = Path(model).expanduser()
    if not path.exists() and (function := re.fullmatch(r".+:(\w+)", model)):
        return function[1], model, ".pt2"
    if not path.is_file():
        raise UsageError(f"{model} is a folder" if path.is_dir() else f"{model}: no such file")
    if path.suffix.lower() not in files.FORMATS:
        raise UsageError(f"{model}: a model is a .pt2 or .onnx file, or module:function")
    return re.sub(r"\W", "_", path.stem), str(path.absolute()), path.suffix.lower()
