"""Choose the points that cover most combinations of options, parities and sizes of 1."""

import functools
import heapq
import itertools
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from oracle.generate.build import layout
from oracle.generate.space import Point, Space

# Candidates looked at for each one kept, and the fewest and most that are worth the time.
CHOICE, FEWEST, MOST = 20, 160, 640
OPTION_WEIGHT = 6


class ChosenCases(NamedTuple):
    points: list[Point]
    # Pairs of parameter values: those in the chosen points, and those in any candidate.
    covered: int
    reachable: int


def select(
    space: Space, candidates: Iterable[Point], count: int, done: Iterable[Point] = ()
) -> ChosenCases:
    """The `count` points that cover most, beyond what the points in `done` already cover."""
    wanted = max(min(max(CHOICE * count, FEWEST), MOST), 2 * count)
    pool = list(itertools.islice(candidates, wanted))
    bits: dict[object, int] = defaultdict(itertools.count().__next__)
    # The op's own options interact most, so their pairs count more, and their triples too.
    options = {*space.spec.params, *space.spec.traits} - space.sizes

    @functools.cache
    def extra_weight(pair: tuple[str, str]) -> int:
        return _mask(bits, ((pair, copy) for copy in range(OPTION_WEIGHT - 1)))

    @functools.cache
    def of_options(*own: str) -> int:
        heavier = _union(map(extra_weight, itertools.combinations(own, 2)))
        return heavier | _mask(bits, itertools.combinations(own, 3))

    def combinations(point: Point) -> tuple[int, int]:
        features = _features(space, point)
        pairs = _mask(bits, itertools.combinations(features.values(), 2))
        return pairs, pairs | of_options(*(features[name] for name in features if name in options))

    both = [combinations(point) for point in pool]
    pairs, masks = [each[0] for each in both], [each[1] for each in both]
    covered = _union(combinations(point)[1] for point in done)
    empty = [i for i, mask in enumerate(masks) if not mask]
    # One empty case is enough, since it compares no values.
    chosen = empty[:1] if count >= 8 and not covered else []
    left = set(range(len(pool))) - set(empty)
    while left and len(chosen) < count:
        chosen += _cover(masks, left, count - len(chosen), covered)
        # Once everything is covered, start again, to get other combinations.
        covered = 0
    chosen += [i for i in empty if i not in chosen][: count - len(chosen)]
    reached = _union(pairs[i] for i in chosen)
    return ChosenCases([pool[i] for i in chosen], reached.bit_count(), _union(pairs).bit_count())


def _cover(masks: list[int], left: set[int], most: int, covered: int) -> list[int]:
    """Greedy set cover. A point's gain only falls, so only the best one's is computed again."""
    chosen: list[int] = []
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


def _features(space: Space, point: Point) -> dict[str, str]:
    """Each "parameter=value" that a point covers. One with an empty input covers none."""
    tensors = layout(space, point).values()
    if any(0 in tensor.shape for tensor in tensors):
        return {}
    facts = space.facts(point)
    if not any(tensor.weight for tensor in tensors):
        del facts["weights"]
    return {
        name: f"{name}={_size_class(value) if name in space.sizes else value!r}"
        for name, value in facts.items()
    }


def _size_class(size: int) -> object:
    return size if size < 2 else ("odd" if size % 2 else "even")


def _mask(bits: dict[object, int], combinations: Iterable[object]) -> int:
    return sum([1 << bits[each] for each in combinations])


def _union(masks: Iterable[int]) -> int:
    union = 0
    for mask in masks:
        union |= mask
    return union
