"""The matrix and its findings as plain text."""

from collections.abc import Iterator, Sequence

from oracle.core.cell import Cell, Change
from oracle.core.finding import Finding
from oracle.report import words
from oracle.report.records import Matrix


def matrix_lines(matrix: Matrix, width: int) -> Iterator[str]:
    rows = list(dict.fromkeys(f"{cell.op} {words.variant(cell)}" for cell in matrix.cells))
    texts = {(f"{c.op} {words.variant(c)}", c.route): words.cell_text(c) for c in matrix.cells}
    routes = dict.fromkeys(cell.route for cell in matrix.cells)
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
    yield words.LEGEND
    yield "; ".join(
        words.label(matrix, name) for name in dict.fromkeys(c.backend for c in matrix.cells)
    )
    yield f"seed {matrix.seed}, profile {matrix.profile}"
    if matrix.host.cpu:
        yield f"host: {matrix.host}"
    yield from (*matrix.notes, *words.cache_lines(matrix))
    for cell in matrix.cells:
        tries = [each for finding in cell.findings for each in finding.workarounds]
        helping = {w.rewrite for w in tries} - {w.rewrite for w in tries if w.passed < w.tried}
        if helping:
            yield f"workaround: {cell.name}: {', '.join(sorted(helping))}"
        for fixed in cell.fixed:
            yield f"fixed: {cell.name}: {fixed.kind} when {fixed.condition}"
        for gone in cell.not_seen:
            yield f"not seen on this CPU: {cell.name}: {gone.kind} when {gone.condition}"
    if matrix.changes is not None:
        yield from change_lines(matrix.changes, matrix.compared_values)
    yield from words.unchecked_lines(matrix)
    if not matrix.complete:
        yield f"INCOMPLETE: {len(matrix.missing) or 'some'} selected cells did not run"


def change_lines(changes: Sequence[Change], compared_values: bool = True) -> list[str]:
    lines = [f"{each.what}: {each.where}: {each.detail}" for each in changes]
    clean = compared_values and all(each.what != "regression" for each in changes)
    return lines + ["no regression"] * clean


def finding_text(cell: Cell, finding: Finding, label: str) -> str:
    fields = [
        ("when", words.condition_text(finding)),
        ("call", finding.call),
        ("inputs", words.inputs_text(finding.case)),
        ("case", words.params_text(finding.case)),
        ("problem", finding.message),
        ("", "\n".join(words.side_by_side(finding))),
        ("against", cell.reference if finding.silent else ""),
        ("instead", "\n".join(words.workaround_lines(finding))),
    ]
    title = (
        f"{words.standing(finding)}: {finding.kind} at stage {finding.stage} on {label}, "
        f"in {finding.count} of {cell.cases} cases"
    )
    indent = "\n" + " " * 11
    return "\n".join(
        [title, *(f"  {name:<9}{indent.join(text.splitlines())}" for name, text in fields if text)]
    )
