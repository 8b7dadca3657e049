"""The result of a check, for a terminal or an assertion."""

from collections.abc import Iterator
from pathlib import Path

from oracle.core.finding import UNDECIDED, Finding
from oracle.core.verdict import Verdict
from oracle.report import diagnosis_text, words
from oracle.report.records import Matrix


def is_equivalent(matrix: Matrix) -> bool:
    return matrix.complete and all(cell.status == "pass" for cell in matrix.cells)


def verdict_words(status: str) -> str:
    return {"pass": "equivalent", "unverified": "NOT VERIFIED"}.get(status, "NOT EQUIVALENT")


def verdict_line(verdict: Verdict) -> str:
    problem = verdict.message.partition("\n")[0][:300]
    return ": ".join(filter(None, [verdict_words(verdict.outcome), problem]))


def lines(matrix: Matrix, report: Path | None) -> Iterator[str]:
    for cell in matrix.cells:
        title = f"{cell.route}, {words.label(matrix, cell.backend)}, {cell.shapes} shapes"
        if len({each.op for each in matrix.cells}) > 1:
            # The model has several parts.
            title = f"{cell.op}, {title}"
        margin = ""
        if cell.status == "pass":
            margin = f" (the largest error is {cell.worst:.0%} of its bound)"
        if cell.diagnosis:
            yield f"{title}, {cell.dtype}: {diagnosis_text.headline(cell.diagnosis)}"
            yield from diagnosis_text.lines(cell.diagnosis)
        else:
            yield f"{title}, {cell.dtype}: {verdict_words(cell.status)}{margin}"
        if cell.tried:
            yield f"  tried {cell.tried}"
        for finding in cell.findings:
            yield from _finding(finding, report)
        yield from (f"  note: {note}" for note in cell.notes)
    if matrix.cells and matrix.cells[0].reference:
        yield f"against {matrix.cells[0].reference}"
    if report:
        yield f"report: {report / 'index.html'}"
    # Last, so that what was left out is not missed.
    yield from matrix.notes


def fields(finding: Finding) -> list[tuple[str, str]]:
    """As (label, text), without those that are empty."""
    listed = [
        ("call", finding.call),
        ("inputs", words.inputs_text(finding.case)),
        *words.blocker_fields(finding),
        ("problem", f"{finding.kind} at stage {finding.stage}: {finding.message}"),
        ("fault in", "" if finding.component == UNDECIDED else words.component_text(finding)),
        ("known", f"{finding.reason} {finding.link}".strip()),
        ("instead", "\n".join(words.workaround_lines(finding))),
    ]
    return [(label, text) for label, text in listed if text]


def _finding(finding: Finding, report: Path | None) -> Iterator[str]:
    yield f"  {finding.condition}"
    repro = str(report / finding.repro) if report and finding.repro else ""
    for name, text in [*fields(finding), ("repro", repro)]:
        for number, line in enumerate(text.splitlines()):
            yield f"    {'' if number else name:<9}{line}"
