"""How much one cell may spend on shrinking and explaining its failures."""

import time

from oracle.execute.executor import Executor

# Each costs a new process, and a timeout also the whole time limit.
CRASHES, TIMEOUTS = 48, 3


class OutOfBudget(Exception):
    """Ends the explanation that is under way."""


class Budget:
    def __init__(self, executor: Executor, seconds: float, deadline: float) -> None:
        """`deadline` is that of the whole run, by `time.monotonic`."""
        self._executor, self._seconds, self._run_ends = executor, seconds, deadline
        self._cell_ends = time.monotonic() + seconds
        self._crashes, self._timeouts = executor.crashes + CRASHES, executor.timeouts + TIMEOUTS

    @property
    def spent(self) -> str:
        """Which limit has been reached. Empty while there is budget left."""
        executor, now = self._executor, time.monotonic()
        reached = {
            "the run's time (--oracle-budget)": now > self._run_ends,
            f"{self._seconds:g} s (--oracle-explain)": now > self._cell_ends,
            f"{CRASHES} crashes": executor.crashes >= self._crashes,
            "a few timeouts": executor.timeouts >= self._timeouts or not executor.has_full_limit,
        }
        return next((limit for limit, is_reached in reached.items() if is_reached), "")
