"""`matrix.md`, and a finding as an upstream issue. Text from specs and errors stays text."""

import re

from oracle.core.cause import Cause
from oracle.core.cell import Cell
from oracle.core.finding import Finding
from oracle.report import absent, answer, results, words
from oracle.report.records import Matrix

# An underscore inside a word is no markup, and neither is a colon before a space.
MARKUP = re.compile(r"[\\`*\[\]<>|&#~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)")
# A code span that stands apart from its neighbours, or else a word.
TOKEN = re.compile(r"(?P<span>\(?`[^`]+`[.,;:)]*(?!\S))|(?P<word>\S+?)(?P<end>[.,;:]*)(?!\S)")
URL = re.compile(r"https?://[\w./#?=%+-]+")


def escape(text: str) -> str:
    return MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def code(text: str) -> str:
    text = " ".join(text.split())
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    space = " " if "`" in text else ""
    return f"{ticks}{space}{text}{space}{ticks}" if text else ""


def prose(text: str) -> str:
    """Text with no backslash added: a word that would be read as markup becomes code."""

    def safe(token: re.Match[str]) -> str:
        if token["span"] or not MARKUP.search(token["word"]):
            return token[0]
        return code(token["word"]) + token["end"]

    return TOKEN.sub(safe, " ".join(text.split()))


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`+", text) or [""]))
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def matrix(report: Matrix) -> str:
    cases = sum(cell.cases for cell in report.cells)
    lines = [
        "# Op compatibility matrix",
        "",
        f"Profile {report.profile}, seed {report.seed}, {len(report.cells)} cells, {cases} cases.",
    ]
    if not report.complete:
        lines += [
            "",
            f"**Incomplete:** {len(report.missing) or 'some'} selected cells did not run.",
        ]
    lines += _paragraphs(*words.unchecked_lines(report))
    lines += _answer(report)
    if results.has_ordinary(report) and (not_run := absent.summary(absent.absent(report))):
        lines += _paragraphs(f"Not run: {not_run}.")
    host = f"Host: {report.host}." if report.host.cpu else ""
    lines += _paragraphs(
        host, *report.notes, *words.cache_lines(report), *words.postponed_lines(report)
    )
    if report.changes is not None:
        changes = [f"- {c.what}: {escape(c.where)}: {escape(c.detail)}" for c in report.changes]
        lines += ["", "## Changes", "", *(changes or ["None."])]
    for backend in dict.fromkeys(cell.backend for cell in report.shown):
        cells = [cell for cell in report.shown if cell.backend == backend]
        lines += ["", f"## {escape(words.label(report, backend))}", "", *_table(report, cells)]
    return "\n".join(lines) + "\n"


def _paragraphs(*texts: str) -> list[str]:
    return [line for text in texts if text for line in ("", escape(text))]


def _answer(report: Matrix) -> list[str]:
    heading, *rows = (f"| {' | '.join(map(escape, row))} |" for row in answer.table(report))
    rule = "|---|---" + "|--:" * len(results.GROUPS) + "|"
    lines = [*_paragraphs(f"{answer.title(report)}:"), "", heading, rule, *rows]
    lines += _paragraphs(answer.left_out(report))
    if not results.has_ordinary(report):
        return lines + _paragraphs(words.LEGEND)
    if report.causes:
        worst = answer.worst_causes(report)
        lines += _paragraphs(answer.causes_title(report))
        lines += ["", *map(_cause_line, worst)] if worst else []
    return lines + _paragraphs(
        f"{words.ORDINARY} {words.LEGEND} Below, a cell gives its ordinary cases first, "
        "and all its cases too if an edge case shows more."
    )


def _cause_line(cause: Cause) -> str:
    size = words.error_text(cause.error_size)
    return (
        f"- {'**WRONG**' if cause.silent else 'fails'} in {escape(words.component_text(cause))}"
        f"{size and ', '}{size}{words.models_text(cause)}: {prose(cause.title)}"
    )


def _cell_text(cell: Cell, ordinary: bool) -> str:
    text = escape(words.ordinary_text(cell) if ordinary else results.result(cell).text)
    text = text.replace("WRONG", "**WRONG**")
    if ordinary and not all(finding.ordinary for finding in cell.findings):
        text += f"; all cases: {results.result(cell).text}"
    if cell.last_run:
        return f"{text}, last run {cell.last_run}"
    return f"{text} cached" if cell.cached else text


def _table(report: Matrix, cells: list[Cell]) -> list[str]:
    ordinary, causes = results.has_ordinary(report), {each.id: each for each in report.causes}
    routes = list(dict.fromkeys(cell.route for cell in cells))
    notes: dict[str, int] = {}
    rows: dict[str, dict[str, str]] = {}
    for cell in cells:
        numbers = [notes.setdefault(note, len(notes) + 1) for note in _notes(cell, causes)]
        text = _cell_text(cell, ordinary)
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


def _finding_note(cell: Cell, finding: Finding, cause: Cause | None) -> str:
    cases = {True: ", ordinary", False: ", edge", None: ""}[finding.ordinary]
    sentences = [
        f"{cell.op}: {finding.kind} at {finding.stage} ({words.standing(finding)}{cases}), "
        f"when: {finding.condition}",
        *([f"Cause: {cause.id}, in {words.component_text(cause)}"] if cause else []),
        *(f"Run: {words.rewrite_text(each)}" for each in finding.workarounds),
        *(f"Advice, not run: {text}" for text in words.advice(finding, cause)),
        *([f"Documented at {finding.link}"] if finding.documented else []),
    ]
    text = " ".join(f"{each.rstrip('.')}." for each in sentences)
    return f"{escape(text)} [repro]({finding.repro})" if finding.repro else escape(text)


def _notes(cell: Cell, causes: dict[str, Cause]) -> list[str]:
    notes = [_finding_note(cell, each, causes.get(each.cause)) for each in cell.findings]
    notes += [
        escape(f"{cell.op}: fixed: {each.kind}, when: {each.condition}") for each in cell.fixed
    ]
    notes += [
        escape(f"{cell.op}: not seen on this CPU: {each.kind}, when: {each.condition}")
        for each in cell.not_seen
    ]
    return notes + [escape(note) for note in (*cell.notes, cell.error) if note]


def issue(report: Matrix, cell: Cell, finding: Finding, script: str) -> str:
    """People paste and edit this text, so it has code spans where `matrix.md` has backslashes."""
    versions = {k: v for k, v in report.environment.get(cell.backend, {}).items() if k != "version"}
    cause = next((each for each in report.causes if each.id == finding.cause), None)
    failed, tried = finding.checked
    fresh = f" ({failed} of {tried} fresh cases like it fail)" if tried else ""
    link = finding.link or (cause and cause.link) or ""
    fields = [
        ("Backend", prose(words.label(report, cell.backend))),
        ("When", code(finding.condition) + fresh),
        ("Inputs", code(words.inputs_text(finding.case))),
        *((name.title(), prose(text)) for name, text in words.blocker_fields(finding)),
        ("Shown by", prose(words.ordinary_or_edge(finding))),
        ("Cause", prose(cause.title if cause and cause.known else "")),
        ("Reason", prose(finding.reason)),
        ("Component", prose(words.component_text(finding)) * words.was_attributed(finding)),
        *(("Experiment", prose(text)) for text in finding.experiments),
        ("See also", link if URL.fullmatch(link) else code(link)),
    ]
    parts = [
        f"# {prose(f'{cell.op}: {finding.kind} at {finding.stage} on {cell.route}')}",
        *(f"**{name}:** {text}" for name, text in fields if text),
        "## What happens",
        fenced("\n".join([finding.message, *words.side_by_side(finding)])),
        *([f"The expected result is from {prose(cell.reference)}."] if finding.silent else []),
        *(["## What the converter emitted", fenced(finding.emitted)] if finding.emitted else []),
        "## To reproduce",
        *(
            [f"Save it beside the attached `{finding.model}` file, under the same name."]
            if finding.model
            else []
        ),
        fenced(script, "python"),
        "## Versions",
        "\n".join(f"- {prose(f'{name} {version}')}" for name, version in versions.items()),
    ]
    return "\n\n".join(parts) + "\n"
