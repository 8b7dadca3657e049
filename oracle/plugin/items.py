"""Cells as pytest items."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

from oracle.core.cell import CellResult
from oracle.execute.process import OutOfTime
from oracle.judge.gate import failing, failing_changes
from oracle.report import terminal
from oracle.runs.plan import Task

FAIL_ON = pytest.StashKey[str]()


class SpecFile(pytest.Collector):
    """Not a `pytest.File`, since the catalogue's files are outside the project."""

    def __init__(
        self, *, tasks: list[Task], run: Callable[[Task], CellResult], **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.tasks, self.run = tasks, run

    def collect(self) -> Iterator["CellItem"]:
        for task in self.tasks:
            # Given as text, the id is split as that of a parametrised test, which `--lf` needs.
            nodeid = f"{self.nodeid}::{task.name}"
            yield CellItem.from_parent(self, name=task.name, nodeid=nodeid, task=task, run=self.run)


class CellItem(pytest.Item):
    def __init__(self, *, task: Task, run: Callable[[Task], CellResult], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.task, self.run = task, run
        self.result: CellResult | None = None
        # Plugins and conftest files often take every item for a function, and read these.
        self.fixturenames: list[str] = []
        self.funcargs: dict[str, object] = {}
        self.extra_keyword_matches |= {task.backend.name, *task.entry.spec.aliases}

    def setup(self) -> None:
        # Here, so that a fault of ours or the spec's is an error and not a failure.
        try:
            self.result = self.run(self.task)
        except OutOfTime:
            pytest.skip("the time budget ended during this cell")
        if self.result.cell.status == "broken":
            pytest.fail(self.result.cell.error, pytrace=False)

    def runtest(self) -> None:
        assert self.result is not None
        cell = self.result.cell
        label = self.result.labels.get(cell.backend, cell.backend)
        fail_on = self.config.stash[FAIL_ON]
        texts = [change.detail for change in failing_changes(cell, fail_on)]
        causes = {cause.id: cause for cause in self.result.causes}
        texts += [
            terminal.finding_text(cell, each, label, causes.get(each.cause))
            for each in failing(cell, fail_on)
        ]
        if texts:
            pytest.fail("\n\n".join(texts), pytrace=False)
        if cell.findings:
            pytest.xfail(
                f"{label}: " + "; ".join(f"{f.kind}: {f.condition}" for f in cell.findings)
            )
        if cell.status != "pass":
            pytest.skip(f"{cell.status}: {'; '.join(cell.notes)}")

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        # To format the traceback of an xfail, pytest would parse the source of every frame.
        if excinfo.errisinstance(pytest.xfail.Exception):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.task.entry.spec.origin[1] - 1, self.name
