"""Find the first of some builds, such as a package's releases, in which verdicts change."""

import functools
import shlex
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name

from oracle.errors import OracleError, UsageError
from oracle.execute.store import Store
from oracle.progress import log
from oracle.runs import plan, releases
from oracle.runs.gate import outcome_now, run_as_before
from oracle.runs.matrix import Engine
from oracle.runs.releases import Unusable
from oracle.runs.stored_cells import StoredCells

# (a cell's name, a case's id) -> the outcome
Outcomes = dict[tuple[str, str], str]


class Build(NamedTuple):
    name: str
    # Given an empty folder, gives the command of its Python.
    prepare: Callable[[Path], list[str]]


class Change(NamedTuple):
    last_before: str
    first: str
    # Those between the two, which could not be tried.
    skipped: list[str]
    # (a cell's name, the outcome before, the outcome after) -> how many cases
    cases: Counter[tuple[str, str, str]]


def of_releases(cells: StoredCells, package: str, first: str, last: str | None) -> list[Build]:
    """It also leaves out the cells whose route does not use that package."""
    with cells.store() as store, cells.engine(store) as engine:
        used = {task.route.name: task for task in cells.tasks}.values()
        plan.require_installed([task.route.name for task in used], ())
        packages = {x.route.name: engine.pool.versions(x.backend, x.route, True) for x in used}
    cells.tasks = [x for x in cells.tasks if canonicalize_name(package) in packages[x.route.name]]
    if not cells.tasks:
        raise UsageError(f"--package: none of {', '.join(packages)} uses {package}")
    return [
        Build(f"{package} {each}", functools.partial(releases.install, package, each))
        for each in releases.releases(package, first, last)
    ]


def of_interpreters(commands: Sequence[str]) -> list[Build]:
    if len(commands) < 2:
        raise UsageError("--python: give two or more, the oldest build first")
    parsed = [plan.parse_command("--python", each, Path.cwd()) for each in commands]
    return [Build(shlex.join(each), functools.partial(_given, each)) for each in parsed]


def _given(command: list[str], folder: Path) -> list[str]:
    return command


@dataclass
class Bisection:
    cells: StoredCells
    builds: list[Build]
    store: Store
    # By name, why a build could not be tried.
    skipped: dict[str, str] = field(default_factory=dict)
    # The names of the oldest and the newest build that could.
    ends: tuple[str, str] = ("", "")

    def changes(self) -> Iterator[Change]:
        """The oldest first. Each case that differs between the two ends is in one of them."""
        wanted = [(x.name, case) for x in self.cells.tasks for case in self.cells.outcomes(x)]
        places = range(len(self.builds))
        oldest = self._first_usable(places, wanted)
        newest = oldest and self._first_usable(places[: oldest[0] : -1], wanted)
        if not (oldest and newest):
            reasons = "".join(f"\n{name}: {why}" for name, why in self.skipped.items())
            raise UsageError(f"fewer than two builds could be tried:{reasons}")
        self.ends = self.builds[oldest[0]].name, self.builds[newest[0]].name
        yield from self._between(*oldest, *newest)

    def _between(self, low: int, before: Outcomes, high: int, after: Outcomes) -> Iterator[Change]:
        changed = [key for key in after if before[key] != after[key]]
        if not changed:
            return
        inside = sorted(range(low + 1, high), key=lambda place: abs(2 * place - low - high))
        if middle := self._first_usable(inside, changed):
            place, outcomes = middle
            yield from self._between(low, before, place, outcomes)
            later = {key: after[key] for key in changed if outcomes[key] == before[key]}
            yield from self._between(place, outcomes, high, later)
        else:
            names = [each.name for each in self.builds[low : high + 1]]
            cases = Counter((key[0], before[key], after[key]) for key in changed)
            yield Change(names[0], names[-1], names[1:-1], cases)

    def _first_usable(
        self, places: Sequence[int], wanted: list[tuple[str, str]]
    ) -> tuple[int, Outcomes] | None:
        for place, build in ((each, self.builds[each]) for each in places):
            if build.name in self.skipped:
                continue
            log.info("trying %s on %d cases", build.name, len(wanted))
            folder = Path(tempfile.mkdtemp(prefix="oracle-"))
            try:
                command = build.prepare(folder)
                commands = {task.backend.name: command for task in self.cells.tasks}
                with self.cells.engine(self.store, commands) as engine:
                    return place, self._outcomes(engine, wanted)
            except (Unusable, OracleError, UsageError) as error:
                self.skipped[build.name] = " ".join(str(error).split())[:300]
            finally:
                shutil.rmtree(folder, ignore_errors=True)
        return None

    def _outcomes(self, engine: Engine, wanted: list[tuple[str, str]]) -> Outcomes:
        found = {}
        for task in self.cells.tasks:
            if ids := [case for name, case in wanted if name == task.name]:
                runner, recorded = engine.runner(task), self.cells.outcomes(task)
                for case in run_as_before(self.cells.report, task.name, runner, ids):
                    found[task.name, case.id] = outcome_now(runner, case, recorded[case.id])
        return found
