"""A cell's counts, status and notes, from its findings and the verdicts on its cases."""

from collections import Counter
from collections.abc import Sequence

from oracle.core.cell import Cell, Status
from oracle.core.finding import Finding
from oracle.core.verdict import Verdict


def tally(cell: Cell, verdicts: Sequence[Verdict]) -> None:
    passes = [each for each in verdicts if each.outcome == "pass"]
    reasons = Counter(each.message for each in verdicts if each.outcome == "unverified")
    if passes and not any(each.compared for each in passes):
        reasons["no value was compared, since the outputs are empty or NaN"] = len(passes)
        passes = []
    cell.cases, cell.passed, cell.unverified = len(verdicts), len(passes), reasons.total()
    cell.status = _status(cell.passed, cell.findings)
    cell.worst = round(max((each.worst for each in passes), default=0.0), 4)
    cell.reference = ", or ".join(sorted({each.reference for each in verdicts} - {""}))
    cell.notes += [f"{count} unverified: {why}" for why, count in reasons.most_common(3)]
    # Of notes that differ only in their details, the fullest is kept.
    notes = sorted((note for verdict in verdicts for note in verdict.notes), key=len)
    cell.notes += sorted({note.partition(":")[0]: note for note in notes}.values())


def _status(passed: int, findings: Sequence[Finding]) -> Status:
    if not findings:
        return "pass" if passed else "unverified"
    if passed:
        return "partial"
    return "unsupported" if all(each.kind == "unsupported" for each in findings) else "fail"
