"""The sizes at which a file is run."""

from collections.abc import Iterator, Sequence

import numpy as np

from .records import Axis

# An axis's index -> its size.
Sizes = dict[int, int]

BATCHES = (1, 2, 3, 5, 17)
# The smallest sizes, and both sides of some that kernels and models treat specially.
LENGTHS = (1, 2, 3, 7, 16, 31, 64, 129)


def sizes_to_try(axes: Sequence[Axis], example: Sizes, rng: np.random.Generator) -> Iterator[Sizes]:
    """Each axis in turn takes each of its sizes, while the others take random ones."""
    for axis in axes:
        for size in _sizes_of(axis, example[axis.index]):
            others = {each.index: _near(each, example[each.index], rng) for each in axes}
            yield others | {axis.index: size}
    if len(axes) > 1:
        # All at one size, as in a square image or a single token.
        for size in (1, 2, 32):
            if all(axis.allows(size) for axis in axes if axis.index != 0):
                yield {axis.index: size if axis.index != 0 else _least(axis) for axis in axes}


def _sizes_of(axis: Axis, example: int) -> list[int]:
    if axis.index == 0:
        sizes = {*BATCHES, example + 1}
    else:
        sizes = {*LENGTHS, example // 2, example - 1, example + 1, 2 * example, 3 * example + 1}
    return sorted(filter(axis.allows, {*sizes, *(axis.limits or ())}))


def _near(axis: Axis, example: int, rng: np.random.Generator) -> int:
    """Not below the example, where the source might reject it."""
    least, greatest = (1, 2) if axis.index == 0 else (example, example + 16)
    size = int(rng.integers(least, greatest, endpoint=True))
    return int(np.clip(size, *axis.limits)) if axis.limits else size


def _least(axis: Axis) -> int:
    return axis.limits[0] if axis.limits else 1
