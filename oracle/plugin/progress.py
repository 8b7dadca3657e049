"""How far a long run has come."""

import math
import time

EVERY_SECONDS = 30


class CellCounter:
    def __init__(self, budget: float = math.inf) -> None:
        self._budget = budget
        self._started = self._shown = time.monotonic()

    def line(self, done: int, total: int) -> str | None:
        """A line to show, if it is time for one."""
        now = time.monotonic()
        if now - self._shown < EVERY_SECONDS or not 0 < done < total:
            return None
        self._shown = now
        left = (now - self._started) / done * (total - done)
        left = max(min(left, self._started + self._budget - now), 0)
        text = f"{left / 60:.0f} min" if left >= 90 else f"{left:.0f} s"
        return f"oracle: {done} of {total} cells, about {text} left"
