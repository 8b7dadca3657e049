"""Find the source's tensor that one of a quantised model stands for, by its values.

Names do not survive a conversion, and neither do layouts.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from oracle.judge import quanta
from oracle.quantised.graph import Array

# Elements by which two tensors are compared.
SAMPLE = 4096
# Tensors that have nothing to do with each other can be this close.
UNRELATED = 0.5


class Counterpart(NamedTuple):
    # The relative distance to the nearest of the source's tensors.
    error: float
    # That tensor in the model's layout. None if it is unrelated, or if another may be the one.
    values: Array | None = None


def counterpart(real: Array, candidates: Sequence[Array]) -> Counterpart:
    """`candidates` have as many elements as `real`."""
    places = np.random.default_rng(0).choice(real.size, min(real.size, SAMPLE), replace=False)
    found = []
    for axes in _layouts(real.ndim):
        own = real.transpose(axes).flat[places]
        for each in candidates:
            theirs = each.flat[places]
            found.append((quanta.relative_error(theirs, own), axes, each, own, theirs))
    if not found:
        return Counterpart(np.inf)
    error, axes, best, own, sample = min(found, key=lambda each: each[0])
    rivals = [theirs for other, *_, theirs in found if other < 2 * error]
    if error > UNRELATED or not all(_is_clear(own, sample, each) for each in rivals):
        return Counterpart(error)
    return Counterpart(error, best.reshape(real.transpose(axes).shape).transpose(np.argsort(axes)))


def _is_clear(own: Array, best: Array, rival: Array) -> bool:
    """Whether `own` is a noisy `best`, and not a noisy `rival`.

    Only noise along the line between those two can mislead, and that is a small part of it all.
    """
    if quanta.relative_error(rival, best) <= quanta.FLOAT_STEPS:
        return True
    line, noise = rival.astype(np.float64) - best, own - best
    length, typical = np.linalg.norm(line), np.sqrt(np.mean(np.square(noise)))
    return bool(4 * max(abs(noise @ line) / length, 3 * typical) < length)


def _layouts(rank: int) -> Iterator[tuple[int, ...]]:
    """As it is, and with channels moved to the front or to the back."""
    yield tuple(range(rank))
    if rank > 2:
        yield 0, rank - 1, *range(1, rank - 1)
        yield 0, *range(2, rank), 1
