"""A cell's counts, status and notes, from its findings and the verdicts on its cases."""

import statistics
from collections import Counter
from collections.abc import Sequence

from msgspec import structs

from oracle.core.cell import Cell, DtypeTally, Status, Tally
from oracle.core.finding import Finding
from oracle.core.verdict import Verdict


def tally(cell: Cell, verdicts: Sequence[Verdict], counts: bool = True) -> None:
    """Without `counts`, as for a model, a note does not say how many cases it is about."""
    whole = _count(verdicts, cell.findings)
    cell.status, cell.cases, cell.passed, cell.unverified = structs.astuple(whole)
    passes = [each for each in verdicts if each.outcome == "pass"]
    reasons = Counter(each.message for each in verdicts if each.outcome == "unverified")
    if passes and not cell.passed:
        reasons["no value was compared, since the outputs are empty or NaN"] = len(passes)
    cell.worst = round(max((each.worst for each in passes), default=0.0), 4)
    cell.reference = ", or ".join(sorted({each.reference for each in verdicts} - {""}))
    cell.notes += [f"{n} unverified: {why}" if counts else why for why, n in reasons.most_common(3)]
    if losses := [each.loss for each in passes if each.loss is not None]:
        cell.loss = float(f"{statistics.median(losses):.3g}")
        cell.notes.append(f"honest loss: the median error is {cell.loss:.2%} of the result")
    kernels = Counter("; ".join(each.kernels) for each in verdicts if each.kernels)
    for how, count in kernels.most_common():
        cell.notes.append(f"{count} of {len(verdicts)} cases: {how}" if verdicts[1:] else how)
    # Of notes that differ only in their details, the fullest is kept.
    notes = sorted((note for verdict in verdicts for note in verdict.notes), key=len)
    cell.notes += sorted({note.partition(":")[0]: note for note in notes}.values())


def tally_ordinary(cell: Cell, verdicts: Sequence[Verdict], dtypes: Sequence[str]) -> None:
    """`dtypes` has the data dtype of each verdict's case."""
    ordinary = [finding for finding in cell.findings if finding.ordinary]
    cell.ordinary = _count([each for each in verdicts if not each.edge], ordinary)
    for dtype in sorted({*dtypes, *(name for each in cell.findings for name in each.dtypes)}):
        own = [each for each, name in zip(verdicts, dtypes, strict=True) if name == dtype]
        every = _count(own, [each for each in cell.findings if dtype in each.dtypes])
        findings = [each for each in ordinary if dtype in each.ordinary_dtypes]
        cell.by_dtype[dtype] = DtypeTally(every, _count([v for v in own if not v.edge], findings))


def _count(verdicts: Sequence[Verdict], findings: Sequence[Finding]) -> Tally:
    passes = [each for each in verdicts if each.outcome == "pass"]
    # A pass with the right shape and no value counts only beside one that compared values.
    passed = len(passes) if any(each.compared for each in passes) else 0
    unverified = sum(not each.failed for each in verdicts) - passed
    return Tally(_status(passed, findings), len(verdicts), passed, unverified)


def _status(passed: int, findings: Sequence[Finding]) -> Status:
    if not findings:
        return "pass" if passed else "unverified"
    if passed:
        return "partial"
    return "unsupported" if all(each.kind == "unsupported" for each in findings) else "fail"
