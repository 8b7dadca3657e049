"""Gather the cells' results, and write the report. Under xdist, only the controller does."""

import math
import os
import shutil
from collections.abc import Sequence
from typing import Any

import pytest

from oracle.core import wire
from oracle.core.cell import CellResult
from oracle.errors import UsageError
from oracle.plugin.progress import CellCounter
from oracle.report import changes, terminal
from oracle.report.folder import check_writable
from oracle.report.records import Matrix
from oracle.report.write import write
from oracle.runs.matrix import report_of
from oracle.runs.plan import Plan


class Reporter:
    def __init__(self, config: pytest.Config, run: Plan, started: float) -> None:
        self.config, self.run, self.started = config, run, started
        self.progress = CellCounter(run.options.budget if run.may_postpone else math.inf)
        # None until collection has ended.
        self.selected: list[str] | None = None
        self.results: dict[str, CellResult] = {}
        # A case is the same on many routes, so one copy is kept.
        self.cases: dict[str, bytes] = {}
        self.matrix: Matrix | None = None
        # The summary's last line, where there is no report to point to.
        self.problem = ""
        if not config.option.collectonly:
            check_writable(run.folder, "--oracle-report")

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
        stopped = session.shouldfail or session.shouldstop or exitstatus > 1
        out_of_time = self.run.may_postpone and not stopped
        report = report_of(self.run, self.selected or [], self.results, self.started, out_of_time)
        report.cases |= self.cases
        matrix, baseline = report.matrix, self.run.baseline
        failed = bool(matrix.missing)
        if self.run.shard and not any(cell.cases for cell in matrix.cells):
            # A shard may be dealt nothing that applies. The merge judges the whole run.
            failed |= self.run.shard[1] == 1
            if exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
                session.exitstatus = pytest.ExitCode.OK
        elif not self.selected and not self.run.lost:
            self.problem = "no cell was selected, so no op was checked"
            if baseline:
                self.problem += f": {changes.replayed(baseline.matrix, matrix)}"
                session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
            return
        else:
            failed |= not matrix.compared_values
        if failed and session.exitstatus in (0, pytest.ExitCode.NO_TESTS_COLLECTED):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        self.matrix = matrix
        try:
            write(report, self.run.folder)
        except UsageError as error:
            self.problem, session.exitstatus = str(error), pytest.ExitCode.USAGE_ERROR

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if not (self.matrix or self.problem):
            return
        terminalreporter.section("op oracle")
        width = shutil.get_terminal_size().columns
        for line in terminal.matrix_lines(self.matrix, width) if self.matrix else ():
            terminalreporter.write_line(line)
        folder = os.path.relpath(self.run.folder, self.config.invocation_params.dir)
        terminalreporter.write_line(
            self.problem or f"report: {folder}/index.html, with repro scripts in {folder}/repro"
        )

    def _select(self, ids: Sequence[str]) -> None:
        chosen = set(ids)
        self.selected = [t.name for t in self.run.tasks if f"{t.entry.shown}::{t.name}" in chosen]
