"""Compare two finished reports."""

from pathlib import Path

from oracle.core.cell import ReportChange
from oracle.errors import UsageError
from oracle.report import changes
from oracle.report.changes import regressed
from oracle.report.store import read


def diff(old: Path, new: Path) -> list[ReportChange]:
    before, now = read(old), read(new)
    found = changes.compare(before, now)
    if not before.matrix.compared_values or not (now.matrix.compared_values or regressed(found)):
        empty = new if before.matrix.compared_values else old
        raise UsageError(f"{empty} verified nothing: no case in it compared a value")
    return found
