"""What the terminal and `matrix.md` lead with: ops by result on each route, and the worst causes.

The counts are those that the page shows when it opens.
"""

from collections import Counter
from dataclasses import dataclass, field

from oracle.core.cause import Cause
from oracle.core.precision import DEFAULT
from oracle.report import results, words
from oracle.report.records import Matrix

WORST = 5
UNCLASSIFIED = (
    "This report does not tell ordinary cases from edge cases, or one dtype from another, "
    "so each result is on all cases."
)


@dataclass
class RouteCounts:
    backend: str
    # Shapes -> a heading of `results.GROUPS` -> ops.
    ops: dict[str, Counter[str]] = field(default_factory=dict)


def title(matrix: Matrix) -> str:
    shapes = " / ".join(_shapes(matrix))
    if not results.has_ordinary(matrix):
        return f"Ops by result on all cases, with {shapes} shapes"
    precisions = " or ".join(dict.fromkeys(cell.dtype for cell in matrix.cells))
    return f"Ops by result on ordinary {precisions} cases, with {shapes} shapes"


def table(matrix: Matrix) -> list[list[str]]:
    """A heading row, then a row for each route and precision: its backend, its name and counts."""
    ordinary, shapes = results.has_ordinary(matrix), _shapes(matrix)
    groups = [
        (cell, results.result(cell, ordinary, cell.dtype if ordinary else results.ALL).group)
        for cell in matrix.cells
    ] + [(cell, "unchecked") for cell in results.missing_cells(matrix)]
    routes: dict[str, RouteCounts] = {}
    for cell, group in groups:
        name = cell.route if cell.dtype == DEFAULT else f"{cell.route} {cell.dtype}"
        counts = routes.setdefault(name, RouteCounts(cell.backend))
        counts.ops.setdefault(cell.shapes, Counter())[group] += 1
    rows = [["backend", "route", *results.GROUPS]]
    # By name, which puts the routes of one source together.
    for name, counts in sorted(routes.items()):
        numbers = [
            " / ".join(str(counts.ops[s][group]) if s in counts.ops else "-" for s in shapes)
            for group in results.GROUPS
        ]
        rows.append([words.label(matrix, counts.backend), name, *numbers])
    return rows


def left_out(matrix: Matrix) -> str:
    """The failures that the table does not count."""
    if not results.has_ordinary(matrix):
        return UNCLASSIFIED
    cells = [c for c in matrix.cells if c.findings and not results.result(c, True, c.dtype).failed]
    other = sum(results.result(cell, ordinary=True).failed for cell in cells)
    parts = [
        f"{words.counted(count, 'cell')} that fail{'s' if count == 1 else ''} {how}"
        for count, how in [
            (other, "on ordinary cases of another dtype"),
            (len(cells) - other, "only on edge cases"),
        ]
        if count
    ]
    return f"Not counted as failures: {', and '.join(parts)}." if parts else ""


def causes_title(matrix: Matrix) -> str:
    ordinary = [cause for cause in matrix.causes if cause.ordinary]
    met, edge = [cause for cause in ordinary if cause.models], len(matrix.causes) - len(ordinary)
    others = [cause for cause in ordinary if not cause.models]
    counts = (
        f"Causes that real models meet: {_by_kind(met)}. Other ordinary ones, on any dtype: "
        f"{_by_kind(others)}. Only on edge cases: {edge}."
    )
    return f"{counts} Among the worst:" if ordinary else counts


def _by_kind(causes: list[Cause]) -> str:
    silent, refusals = sum(x.silent for x in causes), sum(x.only_refuses for x in causes)
    errors = words.counted(len(causes) - silent - refusals, "error")
    features = words.counted(refusals, "missing feature")
    return f"{silent} silently wrong, {errors}, {features}" if causes else "none"


def gravity(size: float | None) -> float:
    """A wrong shape or a NaN has no size, and is as bad as a result that is wholly off."""
    return 1.0 if size is None else min(size, 1.0)


def ranked(causes: list[Cause]) -> list[Cause]:
    """Ordinary first, then those that real models meet, then silent ones, then by their errors."""

    def rank(cause: Cause) -> tuple[object, ...]:
        kind = not cause.ordinary, not cause.models, not cause.silent, cause.only_refuses
        return *kind, -gravity(cause.error_size), -len(cause.models), -len(cause.ops), cause.id

    return sorted(causes, key=rank)


def worst_causes(matrix: Matrix) -> list[Cause]:
    """The worst ordinary causes, one for each component before any has a second."""
    seen: Counter[str] = Counter()
    turns: list[tuple[bool, bool, int, int, Cause]] = []
    for cause in ranked([each for each in matrix.causes if each.ordinary]):
        turns.append((not cause.models, not cause.silent, seen[cause.component], len(turns), cause))
        seen[cause.component] += 1
    return ranked([turn[-1] for turn in sorted(turns)[:WORST]])


def _shapes(matrix: Matrix) -> list[str]:
    found = {cell.shapes for cell in (*matrix.cells, *results.missing_cells(matrix))}
    return sorted(found, reverse=True) or ["static"]
