"""Show the steps of a command on standard error: as lines, and on a terminal with a bar."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from oracle.progress import log


class StepHandler(logging.Handler):
    def __init__(self, bar: Progress, verbose: bool) -> None:
        super().__init__()
        self._bar, self._verbose, self._started = bar, verbose, time.monotonic()
        self._task = bar.add_task("", total=None)

    def emit(self, record: logging.LogRecord) -> None:
        text, is_counted = record.getMessage(), hasattr(record, "done")
        if is_counted or record.levelno >= logging.INFO:
            (task,) = self._bar.tasks
            task.total = getattr(record, "total", None)
            self._bar.update(self._task, description=text, completed=getattr(record, "done", 0))
        if not is_counted and (self._verbose or record.levelno >= logging.INFO):
            seconds = time.monotonic() - self._started
            shown = f"{seconds:6.1f}" if self._verbose else f"{seconds:4.0f}"
            print(f"{shown} s  {text}", file=sys.stderr, flush=True)


@contextmanager
def steps_shown(verbose: bool) -> Iterator[None]:
    columns = TimeElapsedColumn(), BarColumn(), TextColumn("{task.description:.60}", markup=False)
    bar = Progress(*columns, console=Console(stderr=True, soft_wrap=True), transient=True)
    handler, level = StepHandler(bar, verbose), log.level
    log.addHandler(handler)
    log.setLevel(logging.DEBUG)
    try:
        with bar if sys.stderr.isatty() else nullcontext():
            yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
