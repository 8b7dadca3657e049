"""The history of runs, as lines for the page to plot."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from oracle.report import results
from oracle.report.records import Matrix, Summary

# The plotting area, in SVG units.
WIDTH, HEIGHT = 300, 70


@dataclass
class Line:
    title: str
    tone: str
    values: list[int]
    # When the first of its runs started.
    since: str = ""

    @property
    def top(self) -> int:
        return max(1, *self.values)

    @property
    def points(self) -> list[tuple[float, float]]:
        """Runs are evenly spaced, with the newest at the right edge. The scale starts at zero."""
        step, top = WIDTH / max(1, len(self.values) - 1), self.top
        return [
            (round(WIDTH + place * step, 1), round(HEIGHT * (1 - value / top), 1))
            for place, value in enumerate(self.values, 1 - len(self.values))
        ]


def summary(matrix: Matrix) -> Summary:
    """Of each cell's latest result, so that the plots do not move with a night's sample."""
    cells = matrix.shown
    statuses = Counter(str(cell.status) for cell in cells)
    run = Summary(matrix.started, matrix.seed, dict(statuses), sum(c.silent for c in cells))
    if results.has_ordinary(matrix):
        run.ordinary_statuses = dict(Counter(str((c.ordinary or c).status) for c in cells))
        run.ordinary_silent = sum(results.result(c, True).word == "WRONG" for c in cells)
    return run


def lines(runs: Sequence[Summary]) -> list[Line]:
    """One plot each: on a shared scale, the passes would flatten the few wrong cells."""

    def count(*statuses: str) -> list[int]:
        return [sum(run.statuses.get(status, 0) for status in statuses) for run in runs]

    plots = []
    # Older runs have no ordinary status, and are left out of its plots.
    if runs[-1].ordinary_statuses is not None:
        recent = [run for run in runs if run.ordinary_statuses is not None]
        passes = [(run.ordinary_statuses or {}).get("pass", 0) for run in recent]
        wrong = [run.ordinary_silent or 0 for run in recent]
        plots = [
            Line("Cells that pass on ordinary cases", "pass", passes, recent[0].started),
            Line("Cells silently wrong on ordinary cases", "wrong", wrong, recent[0].started),
        ]
    since = runs[0].started
    return [
        *plots,
        Line("Cells that pass on all cases", "pass", count("pass"), since),
        Line("Cells silently wrong on any case", "wrong", [run.silent for run in runs], since),
        Line("Cells broken or unverified", "unchecked", count("broken", "unverified"), since),
    ]
