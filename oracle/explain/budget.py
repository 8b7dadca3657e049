"""How much one cell may spend on shrinking and explaining its failures."""

import time

from oracle.engine.trial import Trial

# Each costs a new process, and a timeout also the whole time limit.
CRASHES, TIMEOUTS = 48, 3


class OutOfBudget(Exception):
    """Ends the explanation that is under way."""


class Budget:
    def __init__(self, trial: Trial, deadline: float) -> None:
        """`deadline` is that of the whole run, by `time.monotonic`."""
        self._trial, self._run_ends = trial, deadline
        self._cell_ends = time.monotonic() + trial.options.explain
        self._crashes, self._timeouts = trial.crashes + CRASHES, trial.timeouts + TIMEOUTS

    @property
    def spent(self) -> str:
        """Which limit has been reached. Empty while there is budget left."""
        trial, now = self._trial, time.monotonic()
        reached = {
            "the run's time (--oracle-budget)": now > self._run_ends,
            f"{trial.options.explain:g} s (--oracle-explain)": now > self._cell_ends,
            f"{CRASHES} crashes": trial.crashes >= self._crashes,
            "a few timeouts": trial.timeouts >= self._timeouts or not trial.patient,
        }
        return next((limit for limit, is_reached in reached.items() if is_reached), "")
