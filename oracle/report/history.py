"""The history of runs, as lines for the page to plot."""

from collections.abc import Sequence
from dataclasses import dataclass

from oracle.report.records import Summary

# The plotting area, in SVG units.
WIDTH, HEIGHT = 300, 70


@dataclass
class Line:
    title: str
    tone: str
    values: list[int]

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


def lines(runs: Sequence[Summary]) -> list[Line]:
    """One plot each: on a shared scale, the passes would flatten the few wrong cells."""

    def count(*statuses: str) -> list[int]:
        return [sum(run.statuses.get(status, 0) for status in statuses) for run in runs]

    return [
        Line("Cells that pass", "pass", count("pass")),
        Line("Cells silently wrong", "wrong", [run.silent for run in runs]),
        Line("Cells broken or unverified", "unchecked", count("broken", "unverified")),
    ]
