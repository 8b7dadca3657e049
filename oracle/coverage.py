"""Choose the points that cover most combinations of options, parities and sizes of 1."""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from oracle.case import layout
from oracle.space import Point, Space

# Candidates looked at for each one kept, and the fewest and most that are worth the time.
CHOICE, FEWEST, MOST = 20, 160, 640


class Selection(NamedTuple):
    points: list[Point]
    # Pairs of parameter values: those in the chosen points, and those in any candidate.
    covered: int
    reachable: int


def select(space: Space, candidates: Iterable[Point], count: int) -> Selection:
    wanted = max(min(max(CHOICE * count, FEWEST), MOST), 2 * count)
    pool = list(itertools.islice(candidates, wanted))
    bits: dict[object, int] = defaultdict(itertools.count().__next__)
    features = [_features(space, point) for point in pool]
    pairs = [_mask(bits, itertools.combinations(each, 2)) for each in features]
    chosen: list[int] = []
    left = set(range(len(pool)))
    while left and len(chosen) < count:
        # Once every pair is covered, cover them all again, in new company.
        chosen += _cover(pairs, left, count - len(chosen))
        # One empty case is enough: it compares no values.
        if any(features[i] == EMPTY for i in chosen) and len(left) > count:
            left -= {i for i in left if features[i] == EMPTY}
    empty = next((i for i, each in enumerate(features) if each == EMPTY), None)
    if empty is not None and count >= 8 and not any(features[i] == EMPTY for i in chosen):
        chosen[-1] = empty
    return Selection([pool[i] for i in chosen], _count(pairs[i] for i in chosen), _count(pairs))


EMPTY = ["empty", "input"]


def _cover(masks: list[int], left: set[int], most: int) -> list[int]:
    """Greedy set cover. Gains only fall, so a stale gain that still leads needs no rival's."""
    chosen: list[int] = []
    covered = 0
    heap = sorted((-masks[i].bit_count(), i) for i in left)
    while heap and len(chosen) < most:
        _, i = heapq.heappop(heap)
        gain = (masks[i] & ~covered).bit_count()
        if heap and gain < -heap[0][0]:
            heapq.heappush(heap, (-gain, i))
            continue
        if not gain and chosen:
            break
        chosen.append(i)
        left.remove(i)
        covered |= masks[i]
    return chosen


def _features(space: Space, point: Point) -> list[str]:
    if any(0 in tensor.shape for tensor in layout(space, point).values()):
        return EMPTY
    return [
        f"{name}={_size_class(value) if name in space.sizes else value!r}"
        for name, value in space.facts(point).items()
    ]


def _size_class(size: int) -> object:
    return size if size < 2 else ("odd" if size % 2 else "even")


def _mask(bits: dict[object, int], combinations: Iterable[object]) -> int:
    return sum(1 << bits[each] for each in combinations)


def _count(masks: Iterable[int]) -> int:
    union = 0
    for mask in masks:
        union |= mask
    return union.bit_count()
