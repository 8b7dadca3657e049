"""Gather the cells' results, and write the report. Under xdist, only the controller does."""

import datetime
import os
import shutil
import time
from collections.abc import Sequence
from typing import Any

import pytest

from oracle import wire
from oracle.errors import UsageError
from oracle.pytest_run.arguments import Run
from oracle.pytest_run.progress import Progress
from oracle.report import changes, terminal
from oracle.report.records import Change, Matrix
from oracle.report.store import CellResult, Report
from oracle.report.write import follow, write


class Reporter:
    def __init__(self, config: pytest.Config, run: Run) -> None:
        self.config, self.run = config, run
        self.started = time.time()
        self.progress = Progress()
        # None until collection has ended.
        self.selected: list[str] | None = None
        self.results: dict[str, CellResult] = {}
        # A case is the same on many routes, so one copy is kept.
        self.cases: dict[str, bytes] = {}
        self.matrix: Matrix | None = None
        nearest = next(each for each in (run.folder, *run.folder.parents) if each.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise UsageError(f"--oracle-report: {nearest} is not a folder that can be written to")

    def pytest_report_header(self) -> str:
        options = self.run.options
        cases = "the baseline's cases" if self.run.baseline else f"{options.examples} cases a cell"
        return f"oracle: profile {self.run.profile}, seed {options.seed}, {cases}"

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._select([item.nodeid for item in session.items])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._select(ids)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if data := report.__dict__.pop("oracle", None):
            result = wire.decode(data, CellResult)
            self.cases |= result.cases
            result.cases = {}
            self.results[result.cell.name] = result
        writer = self.config.pluginmanager.get_plugin("terminalreporter")
        if report.when == "teardown" and writer:
            line = self.progress.line(len(self.results), len(self.selected or ()))
            if line:
                writer.write_line(f"\n{line}")

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if self.config.option.collectonly or exitstatus == pytest.ExitCode.USAGE_ERROR:
            return
        if self.run.shard and exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            # More shards than cells is no mistake, and the merge expects every report.
            session.exitstatus = pytest.ExitCode.OK
        elif not self.selected and not self.run.lost:
            return
        report = self._report()
        matrix = self.matrix = report.matrix
        if self.run.baseline:
            matrix.changes = changes.versions(self.run.baseline.matrix, matrix)
            matrix.changes += [change for cell in matrix.cells for change in cell.changes]
            absent = [*matrix.missing, *(c.name for c in matrix.cells if c.status == "broken")]
            matrix.changes += [
                Change("regression", name, "the cell did not run") for name in absent
            ]
            if absent and session.exitstatus in (0, pytest.ExitCode.NO_TESTS_COLLECTED):
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
        if self.run.profile == "nightly" and not self.run.shard:
            follow(report, self.run.folder)
        write(report, self.run.folder)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self.matrix is None:
            return
        terminalreporter.section("op oracle")
        for line in terminal.matrix_lines(self.matrix, shutil.get_terminal_size().columns):
            terminalreporter.write_line(line)
        folder = os.path.relpath(self.run.folder, self.config.invocation_params.dir)
        terminalreporter.write_line(
            f"report: {folder}/index.html, with repro scripts in {folder}/repro"
        )

    def _select(self, ids: Sequence[str]) -> None:
        chosen = set(ids)
        self.selected = [t.name for t in self.run.tasks if f"{t.entry.shown}::{t.name}" in chosen]

    def _report(self) -> Report:
        selected = self.selected or []
        missing = [name for name in selected if name not in self.results] + self.run.lost
        started = datetime.datetime.fromtimestamp(self.started, datetime.UTC)
        matrix = Matrix(
            seed=self.run.options.seed,
            profile=self.run.profile,
            complete=not missing,
            started=started.isoformat(timespec="seconds"),
            seconds=round(time.time() - self.started, 1),
            shard=self.run.shard,
            notes=list(self.run.notes),
            missing=missing,
            cells=[],
        )
        report = Report(matrix, cases=self.cases)
        for name in selected:
            if name in self.results:
                report.add(self.results[name])
        return report
