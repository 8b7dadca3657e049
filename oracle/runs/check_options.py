"""The options of `oracle check`, from their text."""

import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from oracle.core.model import Dynamic
from oracle.core.precision import precisions
from oracle.errors import UsageError
from oracle.frameworks.live import function_named
from oracle.runs import plan

PRECISIONS = tuple(precisions())
# Each step is a run, whose inputs and outputs are all held.
MOST_STEPS = 1024


def parse_dynamic(texts: Sequence[str]) -> list[Dynamic]:
    """Each is "AXIS" for every input, or "INPUT:AXIS", and may end in "=LEAST..MOST"."""
    found = []
    for text in filter(None, map(str.strip, ",".join(texts).split(","))):
        match = re.fullmatch(r"(?:(.*):)?\s*(-?[0-9]+)(?:\s*=\s*([0-9]+)\.\.([0-9]+))?", text)
        sizes = (int(match[3]), int(match[4])) if match and match[3] else None
        if not match or (sizes and not max(sizes[0], 1) <= sizes[1]):
            raise UsageError(
                "dynamic takes AXIS or INPUT:AXIS, and perhaps a range of sizes, "
                f"such as 0, x:1 or x:1=4..64, not {text!r}"
            )
        found.append(Dynamic((match[1] or "").strip(), int(match[2]), sizes))
    return found


def parse_carry(texts: Sequence[str]) -> list[tuple[str, str]]:
    """Each is "OUTPUT=INPUT"."""
    found: list[tuple[str, str]] = []
    for text in filter(None, map(str.strip, ",".join(texts).split(","))):
        output, _, name = (each.strip() for each in text.partition("="))
        if not (output and name):
            raise UsageError(f"--carry takes OUTPUT=INPUT, such as new_h=h or 1=h, not {text!r}")
        if any(name == each for _, each in found):
            raise UsageError(f"--carry names the input {name} twice")
        found.append((output, name))
    return found


def checked_steps(steps: int | None) -> int:
    """0 stands for the usual number."""
    if steps is not None and not (isinstance(steps, int) and 2 <= steps <= MOST_STEPS):
        raise UsageError(f"--steps takes a number of calls from 2 to {MOST_STEPS}")
    return steps or 0


def parse_metric(metric: str | Callable[..., Any] | None) -> Callable[..., Any] | None:
    if metric is None or callable(metric):
        return metric
    if not re.fullmatch(r".+:\w+", str(metric)):
        raise UsageError(f"--metric takes FILE.py:FUNCTION, not {metric!r}")
    function = function_named(metric, str(Path.cwd()))
    if not callable(function):
        raise UsageError(f"--metric: {metric} is not a function")
    return function


def checked_max_loss(limit: float | None) -> float | None:
    if limit is not None and not (isinstance(limit, int | float) and math.isfinite(limit)):
        raise UsageError("--max-loss takes a number, such as 0.01 for an error of 1%")
    return limit


def parse_settings(texts: list[str], setups: Sequence[str]) -> dict[str, dict[str, Any]]:
    """By backend. A `setup` stays text, with the file's absolute path."""
    settings = plan.parse_settings("--set", texts)
    for text in setups:
        match = re.fullmatch(r"([\w, ]+)=(.+\.py):(\w+)", text)
        if not match:
            raise UsageError(f"--setup takes BACKEND=FILE.py:FUNCTION, not {text!r}")
        file = Path(match[2]).expanduser().absolute()
        if not file.is_file():
            raise UsageError(f"--setup: {match[2]}: no such file")
        if not re.search(rf"\b{match[3]}\b".encode(), file.read_bytes()):
            raise UsageError(f"--setup: {match[2]} has no function {match[3]!r}")
        for backend in plan.choose_backends(match[1]):
            settings.setdefault(backend.name, {})["setup"] = f"{file}:{match[3]}"
    return settings
