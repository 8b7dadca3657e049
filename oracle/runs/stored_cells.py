"""A report's cells as tasks, for the commands that run its cases again."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from oracle.backends import routes
from oracle.core.cell import Cell
from oracle.discovery import catalogue
from oracle.errors import UsageError
from oracle.execute.options import Options
from oracle.execute.store import PRODUCTS, Store
from oracle.report.store import Report, read
from oracle.runs import plan
from oracle.runs.matrix import Engine
from oracle.runs.plan import Task

# These commands keep what they convert only while they run, so an entry may be of any size.
NO_LIMIT = float("inf")


@dataclass
class StoredCells:
    folder: Path
    report: Report
    # The chosen cells that have cases, and whose spec and route are there.
    tasks: list[Task]
    notes: list[str]

    @classmethod
    def open(
        cls, folder: Path, ops: str | None, backends: str | None, chosen_routes: str | None
    ) -> "StoredCells":
        """The last three are as the options of the same names have them."""
        report = read(folder, finished=False, with_cases=True)
        if report.matrix.profile == "check":
            raise UsageError(f"{folder} is a model's report: pass one of `pytest --backends`")
        entries = catalogue.find(Path.cwd())
        known, wanted = {each.spec.name: each for each in entries}, plan.choose_ops(entries, ops)
        chosen = plan.choose_backends(backends) if backends else None
        names = (
            plan.named("route", chosen_routes, {x: x for x in routes()}) if chosen_routes else ()
        )
        tasks, lost = [], set()
        for cell in (each for each in report.matrix.cells if report.records.get(each.name)):
            if cell.op not in known or known[cell.op].spec.missing or cell.route not in routes():
                lost.add(cell.op if cell.route in routes() else cell.route)
                continue
            backend, route = routes()[cell.route]
            is_chosen = (not chosen or backend in chosen) and (not names or route.name in names)
            if is_chosen and known[cell.op] in wanted:
                route = route.in_precision(cell.dtype)
                tasks.append(Task(known[cell.op], backend, route, cell.shapes, cell.dtype))
        notes = [f"Left out, since it cannot run here: {', '.join(sorted(lost))}."] if lost else []
        if not tasks:
            raise UsageError(" ".join([f"{folder} has no cases of those ops and routes.", *notes]))
        return cls(folder.parent if folder.is_file() else folder, report, tasks, notes)

    def cell(self, task: Task) -> Cell:
        return self.report.cell(task.name)

    def outcomes(self, task: Task) -> dict[str, str]:
        """By case id, with the smallest case of each finding."""
        found = {each.case.id: str(each.kind) for each in self.cell(task).findings}
        return found | {each.case: each.outcome for each in self.report.records[task.name]}

    @contextmanager
    def store(self) -> Iterator[Store]:
        """It draws on the report's products, and leaves them as they are."""
        with tempfile.TemporaryDirectory(prefix="oracle-") as folder:
            yield Store([Path(folder)], [self.folder / PRODUCTS], NO_LIMIT)

    def engine(
        self, store: Store, commands: Mapping[str, list[str]] | None = None
    ) -> closing[Engine]:
        options = Options(commands=dict(commands or {}), settings=self.report.matrix.settings)
        return closing(Engine(options, baseline=self.report, store=store))
