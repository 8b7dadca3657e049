"""Faults that are not a backend's. None of these ever becomes a finding."""

import difflib
from collections.abc import Iterable


class UsageError(Exception):
    """A bad option or file. Exit status 4."""


class OracleError(Exception):
    """A fault in a spec, in a route's set-up or in the oracle itself. A test error."""


def unknown(what: str, name: str, valid: Iterable[str]) -> str:
    """Say that `name` is not a valid `what`, and offer the nearest that are."""
    names = sorted(set(valid))
    near = difflib.get_close_matches(name, names, n=3, cutoff=0.5)
    hint = f"Did you mean {', '.join(near)}?" if near else f"Choose from {', '.join(names)}."
    return f"unknown {what} {name!r}. {hint}"
