"""Run cells one after another in this process, with warm workers."""

import time
from collections.abc import Sequence

from oracle.engine.cell import CellRun
from oracle.engine.options import Options
from oracle.engine.plan import Task
from oracle.engine.pool import Pool
from oracle.engine.trial import Memory, Trial
from oracle.errors import OracleError, UsageError
from oracle.known import Known
from oracle.report.records import Cell
from oracle.report.store import CellResult, Report
from oracle.space import Space
from oracle.worker.blame import describe


class Engine:
    def __init__(
        self, options: Options, known: Sequence[Known] = (), baseline: Report | None = None
    ) -> None:
        self.options, self.known, self.baseline = options, known, baseline
        self.pool = Pool(options.commands)
        self._memory = Memory()
        self._spaces: dict[str, Space] = {}
        self._deadline = time.monotonic() + options.budget

    def run(self, task: Task, cells_left: float = 1) -> CellResult:
        """The cell gets an equal share, with `cells_left`, of what remains of the time budget."""
        started, spec = time.monotonic(), task.entry.spec
        cell = Cell(
            op=spec.name,
            backend=task.backend.name,
            route=task.route.name,
            shapes=task.shapes,
            dtype=task.dtype,
            status="broken",
        )
        result = CellResult(cell)
        try:
            run = CellRun(task, self.trial(task), result, self._deadline)
            known = [k for k in self.known if (k.op, k.route) == (spec.name, task.route.name)]
            if self.baseline:
                run.gate(known, self.baseline)
            else:
                run.explore(known, started + (self._deadline - started) / max(cells_left, 1))
        except Exception as error:
            text = str(error) if isinstance(error, OracleError | UsageError) else describe(error)
            cell.status, cell.findings = "broken", []
            cell.error = (
                f"{text}\nspec: {spec.name} in {task.entry.shown}\nNo backend is blamed for this."
            )
        finally:
            self.pool.release()
        cell.seconds = round(time.monotonic() - started, 2)
        result.host = self.pool.hosts.get(task.route.name, result.host)
        result.environment = self.pool.environment
        # A worker knows better, but a broken route may never have had one.
        result.labels = {task.backend.name: task.backend.label()} | self.pool.labels
        return result

    def trial(self, task: Task) -> Trial:
        spec, source = task.entry.spec, task.route.source
        if self._memory.op != spec.name:
            self._memory, self._spaces = Memory(spec.name), {}
        space = self._spaces.setdefault(source, Space(spec, source, self.options.nan))
        return Trial(
            task.entry, task.backend, task.route, space, self.options, self.pool, self._memory
        )

    def close(self) -> None:
        self.pool.close()
