"""What the constants of a converted file say about where it may differ from its source."""

from collections.abc import Iterable, Sequence

import numpy as np

from oracle.core.model import Constants
from oracle.frameworks.probing.probe import Probe
from oracle.judge import op_table


def summarised(arguments: Iterable[tuple[str, np.ndarray]]) -> Constants:
    """From each constant argument of each of its ops, with the op's name."""
    found = Constants()
    for op, array in arguments:
        name = op_table.plain_name(op)
        if name in op_table.DECIDING | {"topk"} and array.size == 1 and array.dtype.kind in "iuf":
            found.numbers.append(float(array.item()))
        elif name in op_table.SLICES and array.ndim == 1 and array.dtype.kind == "i":
            found.bounds += array.tolist()
        elif name in op_table.READS and array.ndim > 1 and array.dtype.kind == "f":
            found.tables.append(_row_digests(array))
    return found


def changed_rows(table: np.ndarray, others: Sequence[np.ndarray]) -> list[int]:
    """The rows in which a source's table differs from the likest of a file's, the most first."""
    own = _row_digests(table)
    gaps = [np.abs(own - each) for each in others if each.shape == own.shape]
    least = min(gaps, key=np.median, default=np.zeros(0))
    return np.argsort(-least)[: np.count_nonzero(least)].tolist()


def unread_change(probes: Sequence[Probe], converted: Constants) -> str:
    """Names rows of a table that differ in the file, and that no probe has read."""
    lookups = [each.reading.lookups for each in probes if each.reading]
    for name, (table, _) in {name: x for each in lookups for name, x in each.items()}.items():
        changed = changed_rows(table, converted.tables)
        unread = set(changed).difference(*(each[name][1] for each in lookups if name in each))
        # If most rows differ, the converter has rounded or scaled them.
        if unread and 2 * len(changed) < len(table):
            return (
                f"row {min(unread)} of {name} is not the same in the file, and no input was found "
                "that reads it: export the model again, or pass such an input with --inputs"
            )
    return ""


def _row_digests(table: np.ndarray) -> np.ndarray:
    """One number for each row, which equal rows share."""
    rows = table.reshape(len(table), -1)
    return np.einsum("ij,j->i", rows, np.cos(np.arange(rows.shape[1])), dtype="float64")
