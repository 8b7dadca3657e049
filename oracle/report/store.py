"""A report in memory, and reading one from its folder."""

import itertools
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from oracle.core import wire
from oracle.core.case import Case
from oracle.core.cell import Cell, CellHistory, CellResult, Record
from oracle.core.host import Host
from oracle.discovery.real_use import models_at_risk
from oracle.errors import UsageError
from oracle.report.records import FORMAT, Matrix, source_by_name

MATRIX, CASES = "matrix.json", "cases.zip"
CASES_FORMAT = 1


class Index(msgspec.Struct):
    """`index.json` in `cases.zip`. Each case is beside it, as `<id>.msgpack`."""

    format: int
    run: str
    cells: dict[str, list[Record]]
    histories: dict[str, CellHistory] = {}
    packs: dict[str, list[list[str]]] = {}


@dataclass
class Report:
    matrix: Matrix
    # Path within the report -> the script's text.
    scripts: dict[str, str] = field(default_factory=dict)
    # Cell name -> verdicts. Empty if the report was read without its cases.
    records: dict[str, list[Record]] = field(default_factory=dict)
    cases: dict[str, bytes] = field(default_factory=dict)
    # A script's path -> ending -> a file beside it: its bytes, or the Path of one to copy.
    attachments: dict[str, dict[str, Any]] = field(default_factory=dict)
    # What the frameworks printed, if that was kept.
    log: bytes | None = None
    # By cell name, in the report of a run that follows earlier ones.
    histories: dict[str, CellHistory] = field(default_factory=dict)
    # Cell name -> the ids of the cases in each graph that held several.
    packs: dict[str, list[list[str]]] = field(default_factory=dict)

    def cell(self, name: str) -> Cell:
        return next(cell for cell in self.matrix.cells if cell.name == name)

    def case(self, name: str) -> Case:
        return wire.decode(self.cases[name], Case)

    def add(self, result: CellResult) -> None:
        cell, matrix = result.cell, self.matrix
        matrix.cells.append(cell)
        for place, (finding, text) in enumerate(zip(cell.findings, result.scripts, strict=False)):
            beside = result.beside[place] if result.beside else {}
            # A module that never became a file has no script.
            finding.repro = text and self._place(cell, text, beside)
        self.records[cell.name] = result.records
        if result.packs is not None:
            self.packs[cell.name] = result.packs
        self.cases |= result.cases
        for name, versions in result.environment.items():
            matrix.environment.setdefault(name, {}).update(versions)
        matrix.labels |= result.labels
        self._add_causes(result)
        notes = list(result.notes)
        if result.host.cpu and matrix.host.cpu and matrix.host.differences(result.host):
            notes.append(f"Some cells of {cell.backend} ran on another host: {result.host}.")
        elif result.host.cpu:
            libraries = matrix.host.libraries | result.host.libraries
            matrix.host = Host(result.host.cpu, result.host.features, libraries)
        matrix.notes += [note for note in notes if note not in matrix.notes]

    def add_earlier(self, cell: Cell, old: "Report") -> None:
        """Keep the result that `old` has for a cell that has not been run since."""
        matrix = self.matrix
        cell.last_run, cell.changes = cell.last_run or old.matrix.started[:10] or "earlier", []
        matrix.earlier.append(cell)
        for finding in cell.findings:
            script = old.scripts.get(finding.repro, "")
            finding.repro = self._place(cell, script, old.attachments.get(finding.repro, {}))
            self.cases[finding.case.id] = old.cases[finding.case.id]
        matrix.environment.setdefault(cell.backend, old.matrix.environment.get(cell.backend, {}))
        matrix.labels.setdefault(cell.backend, old.matrix.labels.get(cell.backend, cell.backend))
        if cell.findings:
            environment = old.matrix.environment
            self._add_causes(CellResult(cell, environment=environment, causes=old.matrix.causes))

    def results(self) -> list[CellResult]:
        """The inverse of `add`."""
        matrix = self.matrix
        return [
            CellResult(
                cell,
                [self.scripts.get(finding.repro, "") for finding in cell.findings],
                self.records.get(cell.name, []),
                self.cases if place == 0 else {},
                matrix.environment,
                matrix.labels,
                matrix.notes,
                matrix.host,
                matrix.causes,
                self.packs.get(cell.name),
                [self.attachments.get(finding.repro, {}) for finding in cell.findings],
            )
            for place, cell in enumerate(matrix.cells)
        ]

    def _add_causes(self, result: CellResult) -> None:
        cell, listed = result.cell, {cause.id: cause for cause in self.matrix.causes}
        given = {cause.id: cause for cause in result.causes}
        for finding in (each for each in cell.findings if each.cause in given):
            if finding.cause not in listed:
                listed[finding.cause] = given[finding.cause].without_findings()
                self.matrix.causes.append(listed[finding.cause])
            cause = listed[finding.cause]
            cause.add(finding, cell.op, cell.route, result.environment.get(cell.backend, {}))
            if finding.ordinary:
                met = models_at_risk(cell, finding.clauses, finding.kind)
                cause.models = sorted(met.union(cause.models))

    def _place(self, cell: Cell, text: str, beside: dict[str, bytes]) -> str:
        """Cells that have the same finding share its script."""
        for number in itertools.count(1):
            name = f"repro/{cell.op}-{cell.route}-{number}.py"
            known = self.scripts.setdefault(name, text), self.attachments.setdefault(name, beside)
            if known == (text, beside):
                break
        return name


def read(folder: Path, finished: bool = True, with_cases: bool = False) -> Report:
    """Cases are read if they are there; `with_cases` insists on them."""
    folder = folder.parent if folder.name == MATRIX else folder
    report = Report(read_matrix(folder))
    if finished and not report.matrix.complete:
        count = len(report.matrix.missing)
        raise UsageError(
            f"{folder / MATRIX}: the run is incomplete; {count or 'some'} cells did not run"
        )
    named = {each.repro: each.model for cell in report.matrix.shown for each in cell.findings}
    for path in sorted(folder.glob("repro/*")):
        script = f"repro/{path.stem}.py"
        if script in named and path.suffix == ".py":
            report.scripts[script] = path.read_text("utf-8")
        elif path.suffix and path.suffix == named.get(script):
            report.attachments[script] = {path.suffix: path.read_bytes()}
    if with_cases or (folder / CASES).exists():
        _read_cases(folder / CASES, report)
    return report


def read_matrix(folder: Path) -> Matrix:
    path = folder / MATRIX
    try:
        return _migrated(decode_versioned(path.read_text("utf-8-sig"), Matrix, FORMAT))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except (ValueError, msgspec.DecodeError) as error:
        raise UsageError(f"{path}: {error}") from None


def _migrated(matrix: Matrix) -> Matrix:
    """Fields that an earlier release did not write get their defaults, unless that is done here."""
    for cell in matrix.shown:
        cell.source = cell.source or source_by_name(cell.route)
    return matrix


def _read_cases(path: Path, report: Report) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            index = decode_versioned(archive.read("index.json"), Index, CASES_FORMAT)
            wanted = {record.case for records in index.cells.values() for record in records}
            wanted |= {each.case.id for cell in report.matrix.shown for each in cell.findings}
            wanted |= {name for each in index.histories.values() for name in each.passed}
            wanted |= {x for each in index.histories.values() for ids in each.packs for x in ids}
            if index.run != report.matrix.run:
                raise ValueError(f"it is from another run than the {MATRIX} beside it")
            report.records, report.histories = index.cells, index.histories
            report.packs = index.packs
            report.cases = {name: archive.read(f"{name}.msgpack") for name in wanted}
    except FileNotFoundError:
        raise UsageError(
            f"{path}: the report's cases are missing; run it again to make them"
        ) from None
    except (
        OSError,
        ValueError,
        KeyError,
        zipfile.BadZipFile,
        zlib.error,
        msgspec.DecodeError,
    ) as error:
        raise UsageError(f"{path}: {error}") from None


def decode_versioned(text: str | bytes, kind: Any, newest: int) -> Any:
    data = msgspec.json.decode(text, type=dict)
    if not isinstance(data.get("format"), int):
        raise ValueError("it has no format version, so it is not an oracle report")
    if data["format"] > newest:
        raise ValueError(
            f"format {data['format']} is newer than {newest}; upgrade pytest-op-oracle"
        )
    return msgspec.convert(data, kind)
