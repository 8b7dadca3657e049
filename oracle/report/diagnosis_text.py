"""The diagnosis of a quantised model, in words and as bars."""

from collections.abc import Iterator
from typing import NamedTuple

from oracle.core.quantisation import Clipped, Diagnosis

# Rows of a table in the terminal. The page has all.
ROWS, WIDTH = 5, 20
HEADLINES = {
    "bug": "A BUG",
    "bad calibration": "BAD CALIBRATION",
    "saturation": "SATURATION ON THIS CPU",
    "not verified": "NOT VERIFIED",
    "honest loss": "honest loss",
}


class Row(NamedTuple):
    node: str
    op: str
    # As a share of the longest.
    length: float
    text: str


def headline(diagnosis: Diagnosis) -> str:
    has_node = diagnosis.answer == "bug" and diagnosis.node
    where = f" in {diagnosis.node} ({diagnosis.op})" if has_node else ""
    return HEADLINES[diagnosis.answer] + where


def summary(diagnosis: Diagnosis) -> str:
    """Empty if no error was measured."""
    if diagnosis.error is None:
        return ""
    parts = {name: getattr(diagnosis, name) for name in ("rounding", "clipping", "saturation")}
    alone = ", ".join(f"{name} {error:.2%}" for name, error in parts.items() if error is not None)
    total = f"the outputs are off by {diagnosis.error:.2%}"
    return f"{total}; each alone: {alone}" if alone else total


def tables(diagnosis: Diagnosis) -> dict[str, list[Row]]:
    """By title, without those that are empty."""
    most = max((each.error for each in diagnosis.costs), default=0) or 1
    costs = [Row(x.node, x.op, x.error / most, f"{x.error:.2%}") for x in diagnosis.costs]
    clipped = [Row(x.node, x.op, min(x.error, 1), _clipping(x)) for x in diagnosis.clipped]
    found = {
        "the layers that cost most, by the error at the outputs when each alone is rounded": costs,
        "the tensors that clip, by the error that this makes in each": clipped,
    }
    return {title: rows for title, rows in found.items() if rows}


def lines(diagnosis: Diagnosis) -> Iterator[str]:
    yield from (f"  {text}" for text in [summary(diagnosis)] if text)
    for title, rows in tables(diagnosis).items():
        yield f"  {title}"
        for row in rows[:ROWS]:
            bar = "#" * round(WIDTH * row.length)
            yield f"    {bar:<{WIDTH}} {row.node} ({row.op}): {row.text}"
        if len(rows) > ROWS:
            yield f"    and {len(rows) - ROWS} more"


def _clipping(tensor: Clipped) -> str:
    span, seen = ("[{:.3g}, {:.3g}]".format(*each) for each in (tensor.range, tensor.seen))
    return f"{tensor.error:.1%}; range {span}, values {seen}, {tensor.share:.1%} of them clip"
