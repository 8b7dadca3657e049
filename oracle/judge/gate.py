"""The gate's policy. `oracle diff` and nightly runs compare reports by the same rule."""

from typing import Literal

from oracle.core.verdict import SILENT

# The outcome of each case of a cell that is missing or broken.
NOT_RUN = "not run"


def gate_change(before: str, now: str) -> Literal["regression", "fix"] | None:
    """What it means that one case's outcome went from `before` to `now`, if anything."""
    if before == now:
        return None
    if now == "pass":
        return None if before == "unverified" else "fix"
    # A loud failure that turns silent is worse: people stop noticing it.
    if before == "pass" or now == NOT_RUN or (now in SILENT and before not in SILENT):
        return "regression"
    return "regression" if before == "unverified" and now != "unsupported" else None
