"""`matrix.md`, and a finding as an upstream issue. Text from specs and errors stays text."""

import re

from oracle.core.cell import Cell
from oracle.core.finding import Finding
from oracle.report import words
from oracle.report.records import Matrix


def escape(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&#~!$@:])", r"\\\1", " ".join(text.split()))


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`+", text) or [""]))
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def matrix(report: Matrix) -> str:
    cases = sum(cell.cases for cell in report.cells)
    lines = [
        "# Op compatibility matrix",
        "",
        f"Profile {report.profile}, seed {report.seed}, {len(report.cells)} cells, {cases} cases.",
        "",
        escape(words.LEGEND),
        *(["", escape(f"Host: {report.host}.")] if report.host.cpu else []),
    ]
    if not report.complete:
        lines += [
            "",
            f"**Incomplete:** {len(report.missing) or 'some'} selected cells did not run.",
        ]
    lines += [
        line
        for note in (*report.notes, *words.cache_lines(report), *words.unchecked_lines(report))
        for line in ("", escape(note))
    ]
    if report.changes is not None:
        changes = [f"- {c.what}: {escape(c.where)}: {escape(c.detail)}" for c in report.changes]
        lines += ["", "## Changes", "", *(changes or ["None."])]
    for backend in dict.fromkeys(cell.backend for cell in report.cells):
        cells = [cell for cell in report.cells if cell.backend == backend]
        lines += ["", f"## {escape(words.label(report, backend))}", "", *_table(cells)]
    return "\n".join(lines) + "\n"


def _table(cells: list[Cell]) -> list[str]:
    routes = list(dict.fromkeys(cell.route for cell in cells))
    notes: dict[str, int] = {}
    rows: dict[str, dict[str, str]] = {}
    for cell in cells:
        numbers = [notes.setdefault(note, len(notes) + 1) for note in _notes(cell)]
        text = escape(words.cell_text(cell))
        text = f"**{text}**" if cell.silent else text
        text += f" ({', '.join(map(str, numbers))})" if numbers else ""
        rows.setdefault(f"{escape(cell.op)} {words.variant(cell)}", {})[cell.route] = text
    return [
        f"| op | {' | '.join(map(escape, routes))} |",
        "|---" * (len(routes) + 1) + "|",
        *(
            f"| {row} | {' | '.join(found.get(r, '') for r in routes)} |"
            for row, found in rows.items()
        ),
        "",
        *(f"{number}. {note}" for note, number in notes.items()),
    ]


def _notes(cell: Cell) -> list[str]:
    notes = [
        escape(
            f"{cell.op}: {each.kind} at {each.stage} ({words.standing(each)}), "
            f"when: {each.condition}."
        )
        + "".join(
            f" {escape(line[0].upper() + line[1:].rstrip('.'))}."
            for line in words.workaround_lines(each)
        )
        + (f" Documented at {escape(each.link)}." if each.documented else "")
        + f" [repro]({each.repro})"
        for each in cell.findings
    ]
    notes += [
        escape(f"{cell.op}: fixed: {each.kind}, when: {each.condition}") for each in cell.fixed
    ]
    notes += [
        escape(f"{cell.op}: not seen on this CPU: {each.kind}, when: {each.condition}")
        for each in cell.not_seen
    ]
    return notes + [escape(note) for note in (*cell.notes, cell.error) if note]


def issue(report: Matrix, cell: Cell, finding: Finding, script: str) -> str:
    versions = {k: v for k, v in report.environment.get(cell.backend, {}).items() if k != "version"}
    label = words.label(report, cell.backend)
    parts = [
        f"# {escape(f'{cell.op}: {finding.kind} at {finding.stage} on {cell.route}')}",
        f"**Backend:** {escape(label)}",
        f"**When:** {escape(words.condition_text(finding))}",
        f"**Inputs:** {escape(words.inputs_text(finding.case))}",
        *(f"**{name.title()}:** {escape(text)}" for name, text in words.blocker_fields(finding)),
        *([escape(finding.reason)] if finding.reason else []),
        "## What happens",
        fenced("\n".join([finding.message, *words.side_by_side(finding)])),
        *([f"The expected result is from {escape(cell.reference)}."] if finding.silent else []),
        *(["## What the converter emitted", fenced(finding.emitted)] if finding.emitted else []),
        "## To reproduce",
        fenced(script, "python"),
        "## Versions",
        "\n".join(f"- {escape(name)} {escape(version)}" for name, version in versions.items()),
    ]
    return "\n\n".join(parts) + "\n"
