"""Write a report's folder, so that a reader never sees half a file."""

import io
import os
import uuid
import zipfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

import msgspec

from oracle.errors import UsageError
from oracle.report import html, markdown
from oracle.report.changes import compare
from oracle.report.records import Summary
from oracle.report.store import CASES, CASES_FORMAT, MATRIX, Index, Report, read, read_matrix

HISTORY = 120
# Of a repro, and of the files that go with it.
ENDINGS = (".py", ".md", ".npz", ".onnx", ".pt2")


def write(report: Report, folder: Path) -> None:
    """Other files in the folder are left alone, bar the repros of the report being replaced."""
    matrix = report.matrix
    matrix.run = uuid.uuid4().hex
    stale = []
    with suppress(UsageError):
        old = [Path(f.repro).name for cell in read_matrix(folder).cells for f in cell.findings]
        stale = [f"repro/{Path(name).stem}{end}" for name in old if name for end in ENDINGS]
    files = dict(report.scripts)
    for cell in reversed(matrix.cells):
        for finding in cell.findings:
            issue = markdown.issue(matrix, cell, finding, report.scripts[finding.repro])
            files[finding.repro.removesuffix(".py") + ".md"] = issue
    files["matrix.md"] = markdown.matrix(matrix)
    files["index.html"] = html.page(matrix, report.scripts)
    (folder / "repro").mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        replace(folder / name, text.encode())
    replace(folder / CASES, _archive(report))
    # Last, so that it never names a file that is not there yet.
    replace(folder / MATRIX, msgspec.json.format(msgspec.json.encode(matrix), indent=1) + b"\n")
    for name in set(stale) - files.keys():
        (folder / name).unlink(missing_ok=True)


def follow(report: Report, folder: Path) -> None:
    """Compare with the report that is in `folder` now, and carry its history on."""
    matrix = report.matrix
    if (folder / MATRIX).exists():
        try:
            previous = read(folder, finished=False)
        except UsageError as error:
            matrix.notes.append(f"The previous report could not be read: {error}")
        else:
            matrix.history = previous.matrix.history
            if matrix.changes is None and matrix.complete:
                matrix.changes = compare(previous, report)
    if matrix.complete:
        statuses = Counter(str(cell.status) for cell in matrix.cells)
        silent = sum(cell.silent for cell in matrix.cells)
        today = Summary(matrix.started, matrix.seed, dict(statuses), silent)
        matrix.history = [*matrix.history, today][-HISTORY:]


def replace(path: Path, data: bytes) -> None:
    temporary = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        temporary.write_bytes(data)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _archive(report: Report) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        index = Index(CASES_FORMAT, report.matrix.run, report.records)
        archive.writestr("index.json", msgspec.json.encode(index))
        for name, data in report.cases.items():
            archive.writestr(f"{name}.msgpack", data)
    return file.getvalue()
