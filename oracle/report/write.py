"""Write a report's files."""

import io
import itertools
import uuid
import zipfile
from collections.abc import Callable
from pathlib import Path

import msgspec

from oracle.report import html, markdown
from oracle.report.folder import LOG, LOG_HEADING, check_writable, own_repros, replace_all
from oracle.report.records import Matrix
from oracle.report.store import CASES, CASES_FORMAT, MATRIX, Index, Report


def write(report: Report, folder: Path, page: Callable[[Matrix], str] | None = None) -> None:
    """Other files in the folder are left alone, bar the repros of the report being replaced.

    `page` renders `index.html`, if that is not to show the matrix of ops.
    """
    check_writable(folder, "the report")
    matrix, old = report.matrix, own_repros(folder)
    matrix.run = uuid.uuid4().hex
    _avoid(report, {p.stem for p in folder.glob("repro/*") if f"repro/{p.name}" not in old})
    texts = dict(report.scripts)
    for cell in reversed(matrix.shown):
        for finding in (each for each in cell.findings if each.repro):
            issue = markdown.issue(matrix, cell, finding, report.scripts[finding.repro])
            texts[finding.repro.removesuffix(".py") + ".md"] = issue
    texts["matrix.md"] = markdown.matrix(matrix)
    texts["index.html"] = page(matrix) if page else html.page(matrix, report.scripts)
    files: dict[str, bytes | Path] = {name: text.encode() for name, text in texts.items()}
    for script, beside in report.attachments.items():
        files |= {script.removesuffix(".py") + ending: data for ending, data in beside.items()}
    if report.log is not None:
        files[LOG] = LOG_HEADING + report.log
    files[CASES] = _archive(report)
    # Last, so that it never names a file that is not there yet.
    files[MATRIX] = msgspec.json.format(msgspec.json.encode(matrix), indent=1) + b"\n"
    replace_all(folder, files, old)


def _avoid(report: Report, taken: set[str]) -> None:
    """Renumber each script whose name, without its ending, a file of the user's has."""
    for old in [name for name in report.scripts if Path(name).stem in taken]:
        names = (f"{old.rpartition('-')[0]}-{number}.py" for number in itertools.count(1))
        new = next(n for n in names if n not in report.scripts and Path(n).stem not in taken)
        report.scripts[new] = report.scripts.pop(old)
        report.attachments[new] = report.attachments.pop(old, {})
        for finding in (each for cell in report.matrix.shown for each in cell.findings):
            finding.repro = new if finding.repro == old else finding.repro


def _archive(report: Report) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        index = Index(
            CASES_FORMAT, report.matrix.run, report.records, report.histories, report.packs
        )
        archive.writestr("index.json", msgspec.json.encode(index))
        for name, data in report.cases.items():
            archive.writestr(f"{name}.msgpack", data)
    return file.getvalue()
