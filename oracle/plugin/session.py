"""Plan the cells, hand them to pytest, and run them. Under xdist, every process does."""

import fnmatch
import itertools
import signal
import threading
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from oracle.core import wire
from oracle.core.cell import CellResult
from oracle.discovery.catalogue import BUILT_IN
from oracle.errors import UsageError
from oracle.plugin import arguments
from oracle.plugin.items import FAIL_ON, CellItem, SpecFile
from oracle.plugin.reporter import Reporter
from oracle.report import nights
from oracle.report.store import Report
from oracle.runs import schedule
from oracle.runs.matrix import Engine
from oracle.runs.plan import Task

# Cells that an xdist worker gets at once under a time budget. Neighbours share cases and exports.
BUDGET_CHUNK = 8


class OracleSession:
    def __init__(self, config: pytest.Config) -> None:
        self.config, self.started = config, time.time()
        self.handed: dict[str, Any] = getattr(config, "workerinput", {})
        given = config.args if config.args_source == pytest.Config.ArgsSource.ARGS else []
        baseline = self.handed.get("oracle_baseline")
        try:
            self.run = arguments.parse(
                config,
                [self._path(argument) for argument in given],
                self.handed.get("oracle_seed"),
                wire.decode(baseline, Report) if baseline else None,
                self.handed.get("oracle_model_ops"),
            )
            self.run.tasks = [t for t in self.run.tasks if not given or self._is_named(t, given)]
            config.stash[FAIL_ON] = self.run.fail_on
            spent = self.handed.get("oracle_spent", 0) + time.time() - self.started
            self.engine = Engine(
                self.run.options, self.run.known, self.run.baseline, spent, self.run.store()
            )
            config.add_cleanup(self.engine.close)
            self.run.past = self._past()
            self.engine.past = self.run.past or self.engine.past
            if not self.handed:
                self._check_interpreters()
                reporter = Reporter(config, self.run, self.started)
                config.pluginmanager.register(reporter, "oracle-reporter")
        except UsageError as error:
            raise pytest.UsageError(str(error)) from None
        # What is left for pytest to collect in the usual way.
        self.ordinary = [argument for argument in given if not self._is_only_cells(argument)]
        self._order: dict[str, int] = {}
        self._on_sigterm = signal.getsignal(signal.SIGTERM)
        if threading.current_thread() is threading.main_thread():
            # A cancelled CI job then ends as Ctrl-C does, with a report and no leftovers.
            signal.signal(signal.SIGTERM, signal.default_int_handler)

    def pytest_unconfigure(self) -> None:
        if signal.getsignal(signal.SIGTERM) is signal.default_int_handler:
            signal.signal(signal.SIGTERM, self._on_sigterm)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["oracle_seed"] = self.run.options.seed
        node.workerinput["oracle_model_ops"] = self.run.model_ops
        # Not the time of day, since another host's clock may differ.
        node.workerinput["oracle_spent"] = time.time() - self.started
        node.workerinput["oracle_past"] = wire.encode(self.run.past)
        if self.run.baseline:
            node.workerinput["oracle_baseline"] = wire.encode(self.run.baseline)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: Any) -> Any:
        """Cells take from no time to a minute, so an idle worker must take over another's."""
        from xdist.scheduler import WorkStealingScheduling

        if self.run.may_postpone:
            # The cells are in the order of their priority, so xdist must deal them from the top.
            config.option.maxschedchunk = config.option.maxschedchunk or BUDGET_CHUNK
            return None
        return WorkStealingScheduling(config, log) if config.getoption("dist") == "load" else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        self.config.args[:] = self.ordinary

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session) and report.passed:
            for shown, group in itertools.groupby(self.run.tasks, lambda task: task.entry.shown):
                tasks = list(group)
                report.result.append(
                    SpecFile.from_parent(
                        collector,
                        name=shown,
                        nodeid=shown,
                        path=tasks[0].entry.path,
                        tasks=tasks,
                        run=self._run,
                    )
                )
        return report

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if self.run.may_postpone:
            cells = {
                t.name: (t.route.name, (t.entry.spec.name, t.shapes, t.dtype))
                for t in self.run.tasks
            }
            order = schedule.priorities(cells, self.engine.past, self.run.options.seed)
            # Ordinary tests come first, since none of them may be left out.
            items.sort(key=lambda item: order[item.name] if isinstance(item, CellItem) else ())

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> bool | None:
        """Leave a cell out once the time is up. To report thousands as skipped would take long."""
        return (isinstance(item, CellItem) and self.engine.is_out_of_time) or None

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        cells = [item.name for item in session.items if isinstance(item, CellItem)]
        self._order = {name: place for place, name in enumerate(cells)}

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, CellItem) and item.result:
            if call.when == "setup":
                # xdist sends a report's attributes along; `user_properties` end up in JUnit XML.
                report.__dict__["oracle"] = wire.encode(item.result)
            elif call.when == "teardown":
                item.result = None
        return report

    def _run(self, task: Task) -> CellResult:
        left = (len(self._order) - self._order[task.name]) / self.handed.get("workercount", 1)
        return self.engine.run(task, left)

    def _past(self) -> schedule.Past | None:
        run = self.run
        if self.handed:
            return wire.decode(self.handed["oracle_past"], schedule.Past | None)
        if run.baseline or not nights.follows_earlier_runs(run.profile, run.fail_on):
            return None
        try:
            old = nights.previous(run.folder)
        except UsageError as error:
            if run.fail_on == "regression":
                raise UsageError(
                    f"--oracle-fail-on regression needs the previous report: {error}. "
                    "Restore that report, or delete it to start afresh."
                ) from None
            old = None
        used = {task.route.name: task for task in run.tasks}
        versions = {n: self.engine.pool.versions(t.backend, t.route) for n, t in used.items()}
        return schedule.past_of(old, [task.name for task in run.tasks], versions)

    def _check_interpreters(self) -> None:
        tasks = self.run.tasks if not self.config.option.collectonly else []
        on_gpus = (x.backend.name for x in tasks if x.route.device and x.route.device.is_gpu)
        for name in dict.fromkeys([*self.run.options.commands, *on_gpus]):
            own = {task.route.name: task for task in tasks if task.backend.name == name}.values()
            if own:
                self.engine.pool.check(next(iter(own)).backend, [task.route for task in own])
        if self.config.getoption("dist", "no") != "no":
            self.engine.close()

    def _path(self, argument: str) -> Path:
        path = argument.partition("::")[0]
        found = (self.config.invocation_params.dir / path).resolve()
        # The id of a catalogue's cell works in any folder.
        return (
            found if found.exists() or not path.startswith("cases/") else BUILT_IN / Path(path).name
        )

    def _is_named(self, task: Task, given: list[str]) -> bool:
        for argument in given:
            name = argument.partition("::")[2]
            here = self._path(argument)
            if not name and (here.is_dir() or here.name == task.entry.path.name):
                return True
            if here.name == task.entry.path.name and name in (task.name, task.entry.spec.name):
                return True
        return False

    def _is_only_cells(self, argument: str) -> bool:
        if not any(self._is_named(task, [argument]) for task in self.run.tasks):
            return False
        path = self._path(argument)
        tests = any(fnmatch.fnmatch(path.name, each) for each in self.config.getini("python_files"))
        return "::" in argument or (path.is_file() and not tests)
