"""The diagnosis of a lossy model, in words and as bars."""

from collections.abc import Iterator
from typing import NamedTuple

from oracle.core.quantisation import Clipped, Diagnosis, OutputLoss
from oracle.judge.quanta import LARGEST_ERROR
from oracle.report.words import counted

# Rows of a table in the terminal. The page has all.
ROWS, WIDTH = 5, 20
HEADLINES = {
    "bug": "A BUG",
    "overflow": "OVERFLOW",
    "bad calibration": "BAD CALIBRATION",
    "saturation": "SATURATION ON THIS CPU",
    "not verified": "NOT VERIFIED",
    "too lossy": "TOO LOSSY",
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
    if diagnosis.error is None or diagnosis.error == LARGEST_ERROR:
        return ""
    parts = {name: getattr(diagnosis, name) for name in ("rounding", "clipping", "saturation")}
    alone = ", ".join(f"{name} {error:.2%}" for name, error in parts.items() if error is not None)
    total = f"the outputs are off by {diagnosis.error:.2%}"
    return f"{total}; each alone: {alone}" if alone else total


def losses(diagnosis: Diagnosis) -> list[str]:
    """A line for each of the first outputs, one for the worst of the others, and the metric."""
    results = [each for each in diagnosis.outputs if not each.is_state]
    others = [*results[ROWS:], *(each for each in diagnosis.outputs if each.is_state)]
    lines = [*map(_loss, results[:ROWS])]
    if others:
        worst = max(others, key=lambda each: each.error)
        lines.append(
            f"{_loss(worst)}. That is the worst of {len(others)} more"
            if others[1:]
            else _loss(worst)
        )
    return lines + ([] if diagnosis.metric is None else [f"your metric: {diagnosis.metric:.4g}"])


def _loss(loss: OutputLoss) -> str:
    parts = [f"off by {loss.error:.2%}" if loss.error < LARGEST_ERROR else "not comparable"]
    parts += [] if loss.cosine is None else [f"cosine {loss.cosine:.6f}"]
    if loss.agreement is not None:
        parts.append(f"top-1 agreement {loss.agreement:.1%} of {counted(loss.rows, 'row')}")
    return f"{loss.name}: {', '.join(parts)}"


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
    yield from (f"    {text}" for text in losses(diagnosis))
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
