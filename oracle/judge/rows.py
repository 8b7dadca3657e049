"""Outputs whose rows a threshold or a ranking chooses, such as detections, judged as sets.

The runs with simulated errors show which rows rounding may drop, and which may change places.
Any other row must be there, within its bound, and in its order.
"""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from oracle.core.verdict import Expected, Rows

# Two rows are the same row if nearly all their numbers are this close, as a share of the usual
# size in their column. It only pairs them: the bound then judges each number.
NEAR, MOST_COLUMNS = 0.01, 0.9
# Pairing reads so many of a row's numbers, and takes so many rows.
COLUMNS, MOST_ROWS = 48, 2048
# The share of the simulated runs up to which a row is dropped rarely.
RARELY = 1 / 8
EVERY_ROW = slice(None)
Outputs = Sequence[np.ndarray]


def as_rows(array: np.ndarray, axis: int) -> np.ndarray:
    """The axes up to `axis` count rows."""
    shape = array.shape
    return array.reshape(int(np.prod(shape[: axis + 1])), int(np.prod(shape[axis + 1 :])))


def have_rows(right: Outputs, other: Outputs, axis: int) -> bool:
    """Whether they differ at most in their number of rows, which all of a side share."""

    def rest(array: np.ndarray) -> tuple[int, ...]:
        return (*array.shape[:axis], *array.shape[axis + 1 :])

    is_alike = all(
        a.ndim == b.ndim > axis and rest(a) == rest(b) for a, b in zip(right, other, strict=True)
    )
    return is_alike and all(
        len({x.shape[: axis + 1] for x in side}) == 1 for side in (right, other)
    )


def _nearness(
    right: Outputs, other: Outputs, axis: int, among: np.ndarray | slice = EVERY_ROW
) -> tuple[np.ndarray, np.ndarray]:
    """For each right row and each other row: whether they may be the same, and how far apart."""
    places = [np.arange(len(as_rows(side[0], axis)))[among] for side in (right, other)]
    counts = [*map(len, places)]
    if not all(counts):
        return np.zeros(counts, bool), np.zeros(counts)
    # A row stays within its own item of a batch.
    items = [rows // x[0].shape[axis] for rows, x in zip(places, (right, other), strict=True)]
    is_near, cost = items[0][:, None] == items[1], np.zeros(counts)
    for one, two in zip(right, other, strict=True):
        ours, theirs = as_rows(one, axis), as_rows(two, axis)
        columns = range(0, ours.shape[1], ours.shape[1] // COLUMNS + 1)
        near = np.zeros(counts)
        for column in columns:
            a, b = (np.nan_to_num(x[:, column].astype("float64")) for x in (ours, theirs))
            with np.errstate(all="ignore"):
                apart = np.abs(a[among, None] - b[among]) / (np.abs(a).mean() or 1)
            near += apart <= (NEAR if one.dtype.kind == "f" else 0)
            cost += np.minimum(np.nan_to_num(apart, nan=1), 1) / len(columns)
        is_near &= near >= MOST_COLUMNS * len(columns)
    return is_near, cost


def _has_moved(right: Outputs, other: Outputs, axis: int) -> bool:
    """Whether rows came or went, or one that is no longer near itself is near another such row.

    So rows that are alike, as padding is, never move. Nor do those that another expert has changed.
    """
    has_left = np.zeros(len(as_rows(right[0], axis)), bool)
    for one, two in zip(right, other, strict=True):
        if one.shape != two.shape:
            return True
        a, b = (np.nan_to_num(as_rows(x, axis).astype("float64")) for x in (one, two))
        with np.errstate(all="ignore"):
            is_near = np.abs(a - b) <= NEAR * np.abs(a).mean(0)
        has_left |= is_near.mean(1) < MOST_COLUMNS if one.size else False
    return bool(_nearness(right, other, axis, has_left)[0].any())


def pair(right: Outputs, other: Outputs, axis: int) -> np.ndarray:
    """For each right row, its place among the other rows, or -1. The nearest are paired first."""
    is_near, cost = _nearness(right, other, axis)
    places, taken = np.full(len(is_near), -1), np.zeros(is_near.shape[1], bool)
    rows, others = np.nonzero(is_near)
    for index in np.lexsort((np.abs(rows - others), cost[rows, others])):
        if places[rows[index]] < 0 and not taken[others[index]]:
            places[rows[index]], taken[others[index]] = others[index], True
    return places


def in_order_of(right: Outputs, other: Outputs, axis: int, places: np.ndarray) -> list[np.ndarray]:
    """The other rows in the right ones' order. A right row stands in for one that is missing."""
    ordered = []
    for one, two in zip(right, other, strict=True):
        rows = as_rows(one, axis).astype(two.dtype)
        rows[places >= 0] = as_rows(two, axis)[places[places >= 0]]
        ordered.append(rows.reshape(one.shape))
    return ordered


def moving_rows(right: Outputs, results: Sequence[Outputs], group: int) -> Rows | None:
    """None unless rounding errors add rows to these outputs, drop some, or move some."""
    for axis in range(min(3, *(each.ndim for each in right))):
        count = len(as_rows(right[0], axis))
        if count > MOST_ROWS or not all(have_rows(right, each, axis) for each in results):
            continue
        if not any(_has_moved(right, each, axis) for each in results):
            continue
        places = np.array([pair(right, each, axis) for each in results]).reshape(
            len(results), count
        )
        counts = np.array([len(as_rows(each[0], axis)) for each in results])
        has_moved = ((places >= 0) & (places != np.arange(count))).any()
        if (counts != count).any() or (has_moved and 2 * (places >= 0).sum() > places.size):
            return Rows(group, axis, places, int((counts - (places >= 0).sum(1)).max()))
    return None


def tied_rows(right: Outputs, results: Sequence[Outputs], group: int) -> Rows | None:
    """For runs in which no row could move: how they would have, if they are sorted by a score."""
    for place, array in enumerate(right):
        is_score = array.dtype.kind == "f" and array.ndim == 1 and 1 < len(array) <= MOST_ROWS
        if is_score and (np.diff(array) <= 0).all():
            orders = [np.argsort(-each[place], kind="stable").argsort() for each in results]
            return Rows(group, 0, np.array(orders), 0)
    return None


def arranged(
    expected: Sequence[Expected], actual: Outputs, rows: Rows
) -> tuple[list[Expected], list[np.ndarray], str]:
    """One group's right answers, its outputs in their order, and what is wrong with the set."""
    right, axis = [each.value for each in expected], rows.axis
    if not have_rows(right, actual, axis):
        return [*expected], [*actual], ""
    places, is_certain = pair(right, actual, axis), (rows.places >= 0).all(0)
    ordered, count = in_order_of(right, actual, axis, places), len(as_rows(actual[0], axis))
    is_shown = places >= 0
    for want, got in zip(expected, ordered, strict=True):
        with np.errstate(all="ignore"):
            is_beyond = np.abs(got - want.value.astype("float64")) > want.bound
        # A row that rounding may drop could be another candidate, which only looks like it.
        is_shown &= is_certain | ~as_rows(is_beyond, axis).any(1)
    # Rows that are alike may have been paired with each other, so their order tells nothing.
    is_ordered = is_certain & (_nearness(right, right, axis)[0].sum(1) == 1)
    unknown, problem = count - int(is_shown.sum()), ""
    missing, drops = np.flatnonzero(is_certain & ~is_shown).tolist(), (rows.places < 0).sum(0)
    # Where rounding drops most rows, or so many rarely, others may have escaped it by chance.
    rare = ((drops > 0) & (drops <= RARELY * len(rows.places))).sum()
    if missing and (len(missing) <= rare or 2 * is_certain.sum() < len(places)):
        is_shown[:] = False
    elif missing:
        problem = f"{len(missing)} of the {len(places)} rows are missing, such as row {missing[0]}"
    elif unknown > rows.spare + int((~is_certain).sum()):
        problem = f"{unknown} of its {count} rows are not among the right ones"
    elif _is_out_of_order(rows.places[:, is_ordered], places[is_ordered]):
        problem = "its rows are in another order, where no tie explains that"
    # Where most of the rows are ones that nothing vouches for, none counts as verified.
    is_shown &= 2 * unknown <= count
    judged = []
    for want in expected:
        bound = as_rows(np.broadcast_to(want.bound, want.value.shape), axis).copy()
        bound[~is_shown] = np.inf
        judged.append(replace(want, bound=bound.reshape(want.value.shape), rows=None))
    return judged, ordered, problem


def _is_out_of_order(simulated: np.ndarray, places: np.ndarray) -> bool:
    """Whether two rows have changed places that did so in no simulated run."""
    stays_before = np.triu(np.ones((len(places),) * 2, bool), 1)
    for each in simulated:
        stays_before &= each[:, None] < each
    return bool((stays_before & (places[:, None] > places)).any())
