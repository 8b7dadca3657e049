"""Run the cells of a plan one after another in this process, and make a report of all results."""

import datetime
import functools
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from oracle.core.cell import CellResult, Tally
from oracle.discovery.spec_files import code_of
from oracle.errors import OracleError, UsageError
from oracle.execute.cache import cached
from oracle.execute.case_runner import CaseRunner
from oracle.execute.executor import Executor
from oracle.execute.options import Options
from oracle.execute.pool import Pool
from oracle.execute.process import OutOfTime
from oracle.execute.products import Products
from oracle.execute.references import References
from oracle.execute.store import Store
from oracle.findings.known import Known
from oracle.generate.coverage import ChosenCases
from oracle.judge.exceptions import describe
from oracle.report import nights
from oracle.report.records import Matrix
from oracle.report.store import Report
from oracle.runs import schedule
from oracle.runs.cell import CellRun
from oracle.runs.gate import compare_with_baseline, replay
from oracle.runs.plan import Plan, Task


class Engine:
    def __init__(
        self,
        options: Options,
        known: Sequence[Known] = (),
        baseline: Report | None = None,
        spent: float = 0,
        store: Store | None = None,
    ) -> None:
        """`spent` is the seconds of the time budget that have passed already."""
        self.options, self.known, self.baseline = options, known, baseline
        self.pool, self.store = Pool(options.commands), store
        self._cache = Store([options.cache], limit=options.store_limit) if options.cache else None
        self.past = schedule.Past()
        started = time.monotonic() - spent
        self._deadline = started + schedule.LAST_START * options.budget
        binds = schedule.is_binding(options.budget) and not baseline
        self._last_end = started + schedule.LAST_END * options.budget if binds else math.inf
        # What the cells of the current op share.
        self._references: References | None = None
        self._selections: dict[object, ChosenCases] = {}
        # The latest runner of each route.
        self._runners: dict[str, CaseRunner] = {}

    @property
    def is_out_of_time(self) -> bool:
        """Whether no more cells may start. The first always does, since it pays for the imports."""
        return self.pool.deadline < math.inf and time.monotonic() > self._deadline

    def run(self, task: Task, cells_left: float = 1) -> CellResult:
        """The cell gets an equal share, with `cells_left`, of what remains of the time budget.

        It raises `OutOfTime` if the budget ends first.
        """
        started, spec = time.monotonic(), task.entry.spec
        until = started + (self._deadline - started) / max(cells_left, 1)
        try:
            result = self._run(task, until)
        except OutOfTime:
            raise
        except Exception as error:
            text = str(error) if isinstance(error, OracleError | UsageError) else describe(error)
            result = self.pool.stamp(CellResult(task.cell()), task.backend, task.route)
            result.cell.error = (
                f"{text}\nspec: {spec.name} in {task.entry.shown}\nNo backend is blamed for this."
            )
        finally:
            self.pool.release()
            self.pool.deadline = self._last_end
        result.cell.ordinary = result.cell.ordinary or Tally(result.cell.status, 0, 0)
        result.cell.seconds = round(time.monotonic() - started, 2)
        return result

    def runner(self, task: Task) -> CaseRunner:
        options, name = self.options, task.backend.name
        if not self._references or self._references.entry.spec is not task.entry.spec:
            # Only the cache, which is the user's own choice, trusts a spec that may read data.
            only_new = code_of(task.entry).reads_outside and not options.cache
            products = Products(self.store, self.pool, task.entry, only_new) if self.store else None
            self._references = References(task.entry, self.pool, options.timeout, products)
            self._selections, self._runners = {}, {}
        own, overrides = task.entry.spec.settings.get(name, {}), options.settings.get(name, {})
        executor = Executor(
            self.pool,
            task.backend,
            task.route,
            options.timeout,
            own,
            overrides,
            products=self._references.products,
        )
        return CaseRunner(executor, self._references, options)

    def close(self) -> None:
        self.pool.close()
        for store in filter(None, [self.store, self._cache]):
            store.trim()

    def _run(self, task: Task, until: float) -> CellResult:
        spec, runner, passed = task.entry.spec, self.runner(task), self.past.passed(task.name)
        # A known finding's own case serves the static and the dynamic cell, and is run for one.
        earlier = self._runners.get(task.route.name, runner)
        # Other options may hold other settings of the backend, and so give other verdicts.
        if earlier.options == runner.options:
            runner.finished, runner.searched = earlier.finished, earlier.searched
        self._runners[task.route.name] = runner
        new_run = functools.cache(lambda: CellRun(task, runner, self.known, self._deadline))

        def explore() -> CellResult:
            upgraded = self.past.is_upgraded(task.name, task.route.name)
            result = new_run().explore(
                self._selections, until, passed, upgraded, self.past.packs(task.name)
            )
            return self.pool.stamp(result, task.backend, task.route)

        if self.baseline:
            return self.pool.stamp(replay(new_run(), self.baseline), task.backend, task.route)
        # The cache does not know which cases passed on earlier nights.
        if not self._cache or passed:
            return explore()
        # A new finding may match the cause of any known one with the same op or route.
        known = [k.digest for k in self.known if k.op == spec.name or k.route == task.route.name]
        # How long a run may take, and where, does not change a result that was completed.
        options = replace(self.options, budget=0, cache=None, commands={}, settings={})
        name = (task.name, options, known)
        return cached(self._cache, runner, name, explore, lambda: new_run().is_complete)


def report_of(
    plan: Plan,
    selected: Sequence[str],
    results: Mapping[str, CellResult],
    started: float,
    out_of_time: bool = False,
) -> Report:
    """`selected` names the cells that were to run, and `started` is by `time.time`."""
    left = [name for name in selected if name not in results]
    missing = [] if out_of_time else left + plan.lost
    matrix = Matrix(
        seed=plan.options.seed,
        profile=plan.profile,
        complete=not missing,
        started=datetime.datetime.fromtimestamp(started, datetime.UTC).isoformat(
            timespec="seconds"
        ),
        seconds=round(time.time() - started, 1),
        shard=plan.shard,
        plan=plan.digest,
        notes=list(plan.notes),
        missing=missing,
        postponed=left if out_of_time else [],
        fail_on=plan.fail_on,
        settings=plan.options.settings,
        cells=[],
    )
    report = Report(matrix)
    for name in filter(results.__contains__, selected):
        report.add(results[name])
    if plan.baseline:
        compare_with_baseline(matrix, plan.baseline)
    if plan.past:
        nights.record_histories(report, plan.past.versions)
    if nights.follows_earlier_runs(plan.profile, plan.fail_on) and not plan.shard:
        nights.follow(report, plan.folder)
    return report
