"""A cell's result on a choice of its cases. Every summary, and the page, gets its words here."""

import re
from dataclasses import dataclass, field
from typing import Literal

from oracle.core.cell import Cell, Tally
from oracle.core.finding import Finding
from oracle.core.precision import DEFAULT
from oracle.report.records import Matrix, source_by_name

# In place of a dtype: the cases of every dtype.
ALL = "all"
STATUS_WORDS = {"not-applicable": "n/a", "broken": "BROKEN", "unsupported": "refused"}
# The worst thing that happened in a cell names it.
LOUD_WORDS = {"crash": "crash", "timeout": "timeout", "error": "error", "unsupported": "refused"}
# A summary's heading -> the words that it counts. Other words, such as n/a, are not counted.
GROUPS = {
    "pass": ("pass",),
    "WRONG": ("WRONG",),
    "error": ("crash", "timeout", "error", "fail", "partial"),
    "refused": ("refused",),
    "unchecked": ("BROKEN", "not run", "unverified", "no case", "unclassified"),
}
CELL_NAME = re.compile(
    r"(?P<op>.+)\[(?P<route>.+)-(?P<shapes>static|dynamic)(?:-(?P<dtype>\w+))?\]"
)


@dataclass
class Result:
    word: str
    passed: int = 0
    cases: int = 0
    unverified: int = 0
    findings: list[Finding] = field(default_factory=list)

    @property
    def group(self) -> str:
        return next((name for name, words in GROUPS.items() if self.word in words), "")

    @property
    def failed(self) -> bool:
        return self.group in ("WRONG", "error", "refused")

    @property
    def text(self) -> str:
        new = "!" if any(finding.fails_run for finding in self.findings) else ""
        return self.word + new + (f" {self.passed}/{self.cases}" if self.cases else "")


def result(cell: Cell, ordinary: bool = False, dtype: str = ALL) -> Result:
    """On the cell's ordinary cases or on all, whose data has this dtype."""
    findings = [each for each in cell.findings if _shows(each, cell, ordinary, dtype)]
    tally = _tally(cell, ordinary, dtype)
    if findings:
        word = worst_word(findings)
    elif cell.status in ("broken", "not-applicable"):
        word = STATUS_WORDS[cell.status]
    elif ordinary and cell.ordinary is None:
        word = "unclassified"
    elif tally is None:
        word = "other dtype" if cell.by_dtype else "no case"
    elif not tally.cases and (ordinary or dtype != ALL):
        word = "no case"
    else:
        word = STATUS_WORDS.get(tally.status, tally.status)
    counts = (tally.passed, tally.cases, tally.unverified) if tally else (0, 0, 0)
    return Result(word, *counts, findings)


def worst_word(findings: list[Finding]) -> str:
    if any(finding.silent for finding in findings):
        return "WRONG"
    kinds = {str(finding.kind) for finding in findings}
    return next(word for kind, word in LOUD_WORDS.items() if kind in kinds)


def dtypes(cell: Cell) -> list[str]:
    """Those of its cases' data, with the cell's own first. Empty if the report has none."""
    found = {*cell.by_dtype, *(name for each in cell.findings for name in each.dtypes)}
    return sorted(found, key=lambda name: (name != cell.dtype, name))


def has_ordinary(matrix: Matrix) -> bool:
    """False where no cell tells ordinary cases from edge cases, as in a model's report."""
    return any(cell.ordinary is not None for cell in matrix.cells)


def missing_cells(matrix: Matrix) -> list[Cell]:
    """Empty cells for those that did not run. A route that never ran stands for its backend."""
    ran = {cell.route: cell for cell in matrix.cells}
    cells = []
    for parts in filter(None, map(CELL_NAME.fullmatch, matrix.missing)):
        route, twin = parts["route"], ran.get(parts["route"])
        backend, source = (twin.backend, twin.source) if twin else (route, source_by_name(route))
        shapes: Literal["static", "dynamic"] = (
            "static" if parts["shapes"] == "static" else "dynamic"
        )
        dtype = parts["dtype"] or DEFAULT
        cells.append(Cell(parts["op"], backend, route, shapes, dtype, source=source))
    return cells


def _tally(cell: Cell, ordinary: bool, dtype: str) -> Tally | None:
    if dtype == ALL:
        every = Tally(cell.status, cell.cases, cell.passed, cell.unverified)
        return cell.ordinary if ordinary else every
    if not (both := cell.by_dtype.get(dtype)):
        return None
    return both.ordinary if ordinary else both.every


def _shows(finding: Finding, cell: Cell, ordinary: bool, dtype: str) -> bool:
    if ordinary and not finding.ordinary:
        return False
    listed = finding.ordinary_dtypes if ordinary else finding.dtypes
    # A finding that lists no dtype must not drop out of every view.
    return dtype == ALL or dtype in (listed or [cell.dtype])
