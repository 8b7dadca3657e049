"""The result of a check, for a terminal or an assertion."""

from collections.abc import Iterator
from pathlib import Path

from oracle.core.finding import Finding
from oracle.report import words
from oracle.report.records import Matrix


def is_equivalent(matrix: Matrix) -> bool:
    return all(cell.status == "pass" for cell in matrix.cells)


def lines(matrix: Matrix, report: Path | None) -> Iterator[str]:
    for cell in matrix.cells:
        title = f"{cell.route}, {words.label(matrix, cell.backend)}, {cell.shapes} shapes"
        if cell.status == "pass":
            yield f"{title}: equivalent (the largest error is {cell.worst:.0%} of its bound)"
        else:
            yield f"{title}: {'NOT VERIFIED' if cell.status == 'unverified' else 'NOT EQUIVALENT'}"
        for finding in cell.findings:
            yield from _finding(finding, report)
        yield from (f"  note: {note}" for note in cell.notes)
    yield from matrix.notes
    yield f"against {matrix.cells[0].reference}"
    if report:
        yield f"report: {report / 'index.html'}"


def _finding(finding: Finding, report: Path | None) -> Iterator[str]:
    yield f"  {finding.condition}"
    fields = [
        ("call", finding.call),
        ("inputs", words.inputs_text(finding.case)),
        *words.blocker_fields(finding),
        ("problem", f"{finding.kind} at stage {finding.stage}: {finding.message}"),
        ("known", f"{finding.reason} {finding.link}".strip()),
        ("instead", "\n".join(words.workaround_lines(finding))),
        ("repro", str(report / finding.repro) if report else ""),
    ]
    for name, text in fields:
        for number, line in enumerate(text.splitlines()):
            yield f"    {'' if number else name:<9}{line}"
