"""Find the source's tensor that one of a quantised model stands for, by its values.

Names do not survive a conversion, and neither do layouts.
"""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from oracle.judge import quanta
from oracle.quantised.graph import Array

# Elements by which two tensors are compared; and by which the few nearest are picked for that.
SAMPLE, FIRST_SAMPLE, NEAREST = 4096, 256, 12
# Tensors that have nothing to do with each other can be this close.
UNRELATED = 0.5
# A mask's fill is below this, and so many times the size of any value that it leaves.
HIGHEST_FILL, FILL_RATIO = -50, 10


class Counterpart(NamedTuple):
    # The relative distance to the nearest of the source's tensors.
    error: float
    # That tensor in the model's layout. None if it is unrelated, or if another may be the one.
    values: Array | None = None


@functools.cache
def sample_of(size: int) -> Array:
    """The same places for all tensors of one size."""
    return np.random.default_rng(0).choice(size, min(size, SAMPLE), replace=False)


class Counterparts:
    def __init__(self, tensors: Iterable[Array]) -> None:
        self._by_size: dict[int, list[Array]] = defaultdict(list)
        for each in tensors:
            self._by_size[each.size].append(each)
        self._samples = {
            size: np.array([each.flat[sample_of(size)] for each in alike])
            for size, alike in self._by_size.items()
        }

    def of(self, real: Array) -> Counterpart:
        if real.size not in self._samples or _is_masked(real):
            return Counterpart(np.inf)
        samples, found = self._samples[real.size], []
        for axes in _layouts(real.ndim):
            own = real.transpose(axes).flat[sample_of(real.size)]
            with np.errstate(all="ignore"):
                apart = np.square(samples[:, :FIRST_SAMPLE] - own[:FIRST_SAMPLE])
            for place in np.argsort(apart.sum(1, where=np.isfinite(own[:FIRST_SAMPLE])))[:NEAREST]:
                theirs, tensor = samples[place], self._by_size[real.size][place]
                found.append((quanta.relative_error(theirs, own), axes, tensor, own, theirs))
        return _nearest(real, found)


def _nearest(
    real: Array, found: list[tuple[float, tuple[int, ...], Array, Array, Array]]
) -> Counterpart:
    error, axes, best, own, sample = min(found, key=lambda each: each[0])
    rivals = [theirs for other, *_, theirs in found if other < 2 * error]
    if error > UNRELATED or not all(_is_clear(own, sample, each) for each in rivals):
        return Counterpart(error)
    return Counterpart(error, best.reshape(real.transpose(axes).shape).transpose(np.argsort(axes)))


def _is_masked(real: Array) -> bool:
    """Whether it holds a mask's fill, beside which all its other values would look the same."""
    lowest = real.min()
    others = np.abs(real[real > lowest / 2]).max(initial=0) if lowest < HIGHEST_FILL else np.inf
    return bool(lowest < -FILL_RATIO * others)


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
