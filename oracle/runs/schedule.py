"""Spend a time budget where news is likeliest."""

import math
import zlib
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from oracle.core import wire
from oracle.core.case import Case
from oracle.core.cell import CellHistory
from oracle.report.store import Report

# Shares of the budget. No cell starts after the first, and one that still runs at the second is
# stopped. The rest is for writing the report.
LAST_START, LAST_END = 0.96, 1.02
# The share of the budget that explaining may take in one cell.
EXPLAINING = 0.04
# No run can keep to fewer seconds. Such a budget gives each cell one batch, and no explaining.
SHORTEST = 1


def is_binding(budget: float) -> bool:
    return SHORTEST <= budget < math.inf


class Past(msgspec.Struct):
    """What earlier runs tell this one. The controller hands it to its xdist workers."""

    # Route -> distribution -> the version that is installed now.
    versions: dict[str, dict[str, str]] = {}
    # By cell name.
    histories: dict[str, CellHistory] = {}
    # id -> the encoded case
    cases: dict[str, bytes] = {}

    def passed(self, cell: str) -> list[Case]:
        names = self.histories[cell].passed if cell in self.histories else []
        return [wire.decode(self.cases[name], Case) for name in names]

    def packs(self, cell: str) -> Iterator[list[Case]]:
        """The graphs in which several of those passed."""
        for ids in self.histories[cell].packs if cell in self.histories else []:
            yield [wire.decode(self.cases[name], Case) for name in ids]

    def is_upgraded(self, cell: str, route: str) -> bool:
        """Whether cases of the cell passed with other versions than those installed now."""
        history = self.histories.get(cell)
        return bool(history and history.passed and history.versions != self.versions.get(route))


def past_of(old: Report | None, cells: Sequence[str], versions: dict[str, dict[str, str]]) -> Past:
    if old is None:
        return Past(versions)
    histories = {name: old.histories[name] for name in cells if name in old.histories}
    wanted = {name for each in histories.values() for name in each.passed}
    wanted |= {name for each in histories.values() for ids in each.packs for name in ids}
    return Past(versions, histories, {name: old.cases[name] for name in wanted})


def priorities(
    cells: Mapping[str, tuple[str, object]], past: Past, seed: int
) -> dict[str, tuple[bool, str, int]]:
    """Lowest first: changed versions, then cells that were never run, then those run longest ago.

    `cells` gives each name its route, and a key that it shares with the cells of the same cases.
    Those stay together, and the seed shuffles such groups, so that a night samples all the ops.
    """
    return {
        name: (
            not past.is_upgraded(name, route),
            past.histories[name].started if name in past.histories else "",
            zlib.crc32(f"{group} {seed}".encode()),
        )
        for name, (route, group) in cells.items()
    }
