"""What long work tells of itself. It goes to the logger "oracle", and a shell may show it."""

import logging

log = logging.getLogger("oracle")


def count(what: str, done: int, total: int | None = None) -> None:
    """One of many like steps. A terminal shows it as a bar, and no shell prints it as a line."""
    log.debug("%s", what, extra={"done": done, "total": total})
