"""The matrix and its findings as plain text."""

import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from oracle.core.cause import Cause
from oracle.core.cell import Cell, ReportChange
from oracle.core.finding import Finding
from oracle.judge.gate import failing
from oracle.report import answer, results, words
from oracle.report.records import Matrix

# Up to this many cells are printed one by one. More are only counted, to fit a screen.
FEW_CELLS = 60
FEW_FIXES = 3
FEW_DISCOVERIES = 10


def matrix_lines(matrix: Matrix, width: int) -> Iterator[str]:
    few = len(matrix.cells) <= FEW_CELLS
    yield from _cell_tables(matrix, width) if few else _route_table(matrix)
    yield from _cause_lines(matrix, width)
    if results.has_ordinary(matrix):
        yield words.ORDINARY
    yield words.LEGEND if few else f"{words.RESULTS} matrix.md lists every cell."
    yield "; ".join(
        words.label(matrix, name) for name in dict.fromkeys(c.backend for c in matrix.cells)
    )
    yield f"seed {matrix.seed}, profile {matrix.profile}"
    if matrix.host.cpu:
        yield f"host: {matrix.host}"
    yield from (*matrix.notes, *words.cache_lines(matrix), *words.postponed_lines(matrix))
    yield from _cell_notes(matrix.cells, few)
    if matrix.changes is not None:
        listed = [each for each in matrix.changes if few or each.what != "new"]
        yield from change_lines(listed, matrix.compared_values)
    yield from _discovery_lines(matrix)
    yield from words.unchecked_lines(matrix)
    if not matrix.complete:
        yield f"INCOMPLETE: {len(matrix.missing) or 'some'} selected cells did not run"


def _discovery_lines(matrix: Matrix) -> Iterator[str]:
    """The new findings that `--oracle-fail-on` keeps from failing the run, by their causes."""
    causes = {cause.id: cause for cause in matrix.causes}
    spared = Counter(
        each.cause
        for cell in matrix.cells
        for each in cell.findings
        if each.fails_run and each not in failing(cell, matrix.fail_on)
    )
    for name, count in spared.most_common(FEW_DISCOVERIES):
        cause = causes[name]
        standing = "matches the known cause" if cause.known else "queued for triage as"
        yield f"discovery in {words.counted(count, 'cell')}: {standing} {name}"
    if len(spared) > FEW_DISCOVERIES:
        yield f"discoveries of {len(spared) - FEW_DISCOVERIES} more causes are in matrix.md"
    if spared:
        yield f"Discoveries do not fail the run, because of --oracle-fail-on {matrix.fail_on}."


def _route_table(matrix: Matrix) -> Iterator[str]:
    yield f"{answer.title(matrix)}:"
    rows = [row[1:] for row in answer.table(matrix)]
    first, *sizes = (max(map(len, column)) for column in zip(*rows, strict=True))
    for route, *counts in rows:
        yield "  ".join([route.ljust(first), *map(str.rjust, counts, sizes)])
    yield from filter(None, [answer.left_out(matrix)])
    if new := sum(each.fails_run for cell in matrix.cells for each in cell.findings):
        yield f"NEW: {words.counted(new, 'finding')}, on any case"
    if broken := sum(cell.status == "broken" for cell in matrix.cells):
        yield f"BROKEN: {words.counted(broken, 'cell')} could not be tested"
    yield ""


def _cell_tables(matrix: Matrix, width: int) -> Iterator[str]:
    if results.has_ordinary(matrix):
        yield "On ordinary cases:"
        yield from _cell_table(matrix.cells, words.ordinary_text, width)
    yield "On all cases, of every dtype:"
    yield from _cell_table(matrix.cells, words.cell_text, width)


def _cell_table(cells: list[Cell], text_of: Callable[[Cell], str], width: int) -> Iterator[str]:
    rows = list(dict.fromkeys(f"{cell.op} {words.variant(cell)}" for cell in cells))
    texts = {(f"{c.op} {words.variant(c)}", c.route): text_of(c) for c in cells}
    routes = dict.fromkeys(cell.route for cell in cells)
    columns = [[route, *(texts.get((row, route), "") for row in rows)] for route in routes]
    tables: list[list[str]] = []
    for column in columns:
        size = max(map(len, column))
        if not tables or len(tables[-1][0]) + 2 + size > width:
            tables.append([row.ljust(max(map(len, rows))) for row in ["", *rows]])
        tables[-1] = [
            f"{line}  {text:<{size}}" for line, text in zip(tables[-1], column, strict=True)
        ]
    for table in tables:
        yield from (line.rstrip() for line in table)
        yield ""


def _cause_lines(matrix: Matrix, width: int) -> Iterator[str]:
    if not (matrix.causes and results.has_ordinary(matrix)):
        return
    yield answer.causes_title(matrix)
    for cause in answer.worst_causes(matrix):
        line = f"{'WRONG' if cause.silent else 'fails'} in {cause.component}: {cause.title}"
        yield "  " + textwrap.shorten(line, max(width, 60) - 2, placeholder="...")
    yield ""


def _cell_notes(cells: list[Cell], few: bool) -> Iterator[str]:
    helped = {cell.name: rewrites for cell in cells if (rewrites := _helping(cell))}
    if few:
        yield from (f"workaround: {name}: {', '.join(each)}" for name, each in helped.items())
    elif helped:
        yield f"workaround: a rewrite or a route passes in {words.counted(len(helped), 'cell')}"
    fixes = [f"fixed: {c.name}: {f.kind} when {f.condition}" for c in cells for f in c.fixed]
    shown = fixes if few else fixes[:FEW_FIXES]
    yield from shown
    if more := len(fixes) - len(shown):
        yield f"fixed: {more} more, in matrix.md"
    for cell in cells:
        for gone in cell.not_seen:
            yield f"not seen on this CPU: {cell.name}: {gone.kind} when {gone.condition}"


def _helping(cell: Cell) -> list[str]:
    tries = [each for finding in cell.findings for each in finding.workarounds]
    names = [(w.short_name, w.passed < w.tried) for w in tries]
    return sorted({name for name, _ in names} - {name for name, fails in names if fails})


def change_lines(changes: Sequence[ReportChange], compared_values: bool = True) -> list[str]:
    lines = [f"{each.what}: {each.where}: {each.detail}" for each in changes]
    clean = compared_values and all(each.what != "regression" for each in changes)
    return [*lines, "no regression"] if clean else lines


def finding_text(cell: Cell, finding: Finding, label: str, cause: Cause | None = None) -> str:
    fields = [
        ("shown by", words.ordinary_or_edge(finding)),
        ("when", words.condition_text(finding)),
        ("call", finding.call),
        ("inputs", words.inputs_text(finding.case)),
        ("case", words.params_text(finding.case)),
        ("problem", finding.message),
        ("", "\n".join(words.side_by_side(finding))),
        ("against", cell.reference if finding.silent else ""),
        ("cause", words.cause_text(finding, cause)),
        ("link", finding.link or (cause and cause.link) or ""),
        ("fault in", words.component_text(finding) if words.was_attributed(finding) else ""),
        ("evidence", "\n".join(finding.experiments)),
        ("instead", "\n".join(map(words.rewrite_text, finding.workarounds))),
        ("advice", "\n".join(f"{text} (not run)" for text in words.advice(finding, cause))),
    ]
    title = (
        f"{words.standing(finding)}: {finding.kind} at stage {finding.stage} on {label}, "
        f"in {finding.count} of {cell.cases} cases"
    )
    indent = "\n" + " " * 11
    return "\n".join(
        [title, *(f"  {name:<9}{indent.join(text.splitlines())}" for name, text in fields if text)]
    )
