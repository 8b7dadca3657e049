"""What the constants of a converted file say about where it may differ from its source."""

from collections.abc import Iterable, Sequence

import numpy as np

from oracle.core.model import Constants
from oracle.judge import op_table


def summarised(arguments: Iterable[tuple[str, np.ndarray]]) -> Constants:
    """From each constant argument of each of its ops, with the op's name."""
    found = Constants()
    for op, array in arguments:
        name = op_table.plain_name(op)
        if name in op_table.DECIDING | {"topk"} and array.size == 1 and array.dtype.kind in "iuf":
            found.numbers.append(float(array.item()))
        elif name in op_table.READS and array.ndim > 1 and array.dtype.kind == "f":
            found.tables.append(_row_digests(array))
    return found


def changed_rows(table: np.ndarray, others: Sequence[np.ndarray]) -> list[int]:
    """The rows in which a source's table differs from the likest of a file's, the most first."""
    own = _row_digests(table)
    gaps = [np.abs(own - each) for each in others if each.shape == own.shape]
    least = min(gaps, key=np.median, default=np.zeros(0))
    return np.argsort(-least)[: np.count_nonzero(least)].tolist()


def _row_digests(table: np.ndarray) -> np.ndarray:
    """One number for each row, which equal rows share."""
    rows = table.reshape(len(table), -1)
    return np.einsum("ij,j->i", rows, np.cos(np.arange(rows.shape[1])), dtype="float64")
