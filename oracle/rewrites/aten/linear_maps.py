"""An op that is a fixed linear map, as a gather and a weighted sum."""

from collections.abc import Callable
from typing import Any

import torch


def sparse_map(linear: Callable[[Any], Any], size: int, dtype: Any) -> Callable[[Any, int], Any]:
    """A function that does what `linear` does, along an axis that is counted from the front.

    `linear` maps each row of a matrix, of `size` elements, to a row of outputs. Each output reads
    only what torch reads: in a product with the whole matrix, one infinity would make all NaN.
    """
    unit = torch.eye(size, dtype=torch.promote_types(dtype, torch.float32))
    # A NaN also shows the elements that torch reads with a weight of 0.
    is_read = linear(unit.masked_fill(unit == 1, torch.nan)).isnan().T
    count, taps = len(is_read), max(int(is_read.sum(1).max()), 1)
    # An output that has fewer taps than the others reads a zero, which is put after the last place.
    places = torch.where(is_read, torch.arange(size), size).sort(1).values[:, :taps]
    weights = torch.nn.functional.pad(linear(unit).T, [0, 1]).gather(1, places)
    needs_zero = bool((places == size).any())
    only_selects = taps == 1 and bool((weights == 1).all())
    places = places.flatten().clone()

    def mapped(x: Any, axis: int) -> Any:
        later = x.ndim - axis - 1
        if needs_zero:
            x = torch.nn.functional.pad(x, [0, 0] * later + [0, 1])
        seen = x.index_select(axis, places)
        if only_selects:
            return seen
        seen = seen.reshape(*x.shape[:axis], count, taps, *x.shape[axis + 1 :])
        return (seen * weights.reshape(count, taps, *[1] * later)).sum(axis + 1)

    return mapped
