"""Find the sizes at which a model may break, among those that the model itself takes."""

import itertools
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from oracle.generate.size_space import Guard, Shapes, Sizes, SizeSpace

# The least change of some free sizes that the model takes, such as 32 more rows for a U-Net.
Direction = dict[str, int]
# The number of elements of each value in the model. None if the model does not take the shapes.
Measure = Callable[[Shapes], dict[str, int] | None]

STEPS = (1, 2, 4, 8, 16, 32, 64)
# Elements of all the values of one run: for a size that is only larger, and for one that the
# graph gives a reason to try.
CHEAP, AFFORDABLE = 2**24, 2**28
# A guard that holds up to this size is about the range of an integer, and not about the model.
HUGE = 2**24


class Crossing(NamedTuple):
    """The first sizes along a direction, forwards or backwards, at which a guard fails."""

    sizes: Sizes
    direction: Direction
    sign: int

    @property
    def last_that_holds(self) -> Sizes:
        return _moved(self.sizes, self.direction, -self.sign)


class SizeSearch:
    def __init__(self, space: SizeSpace, measure: Measure) -> None:
        self.space, self.start, self._measure = space, space.example, measure

    def takes(self, sizes: Sizes) -> bool:
        shapes = self.space.shapes(sizes)
        return shapes is not None and self._measure(shapes) is not None

    @cached_property
    def directions(self) -> list[Direction]:
        """Each size moves alone if the model allows it, and otherwise with those that it needs."""
        found: list[Direction] = []
        for symbol in self.start:
            if any(symbol in each and self._are_equal(each) for each in found):
                continue
            for direction in self._candidates(symbol):
                if direction in found:
                    break
                if any(self._takes_one(direction, sign) for sign in (1, -1)):
                    found.append(direction)
                    break
        return found

    def grown(self, steps: Iterable[int]) -> Sizes:
        """That many steps along each direction, or as near to that as the model takes."""
        counts = list(zip(self.directions, steps, strict=False))
        if found := self._first([self._after([count for _, count in counts])]):
            return found
        sizes = self.start
        for direction, count in counts:
            # At the end of its range, a size can only shrink.
            nearby = [*_rounded_up(count), -count, 1, -1] if count else []
            sizes = self._first(_moved(sizes, direction, each) for each in nearby) or sizes
        return sizes

    def at_least(self, size: int) -> Sizes:
        return self.grown(max(self._steps_to(each, size), 0) for each in self.directions)

    def apart(self) -> Iterator[Sizes]:
        """No two sizes are equal, and each is once the larger of a pair, and both odd and even."""
        count = len(self.directions)
        yield self.grown(range(2, count + 2))
        yield self.grown([1] * count)
        if count > 1:
            yield self.grown(range(2 * count + 1, count + 1, -1))

    def least(self) -> Iterator[Sizes]:
        """Each direction as far down as the model goes, and then all at once."""
        together = self.start
        for direction in self.directions:
            lowest = self._steps_to(direction, 1, least=True)
            counts = [lowest + each for each in (0, 1, 2, 3, 7, 15, 31, 63, 127)]
            found = self._first(_moved(self.start, direction, n) for n in counts if n < 0)
            if found:
                together = together | {symbol: found[symbol] for symbol in direction}
                yield found
        yield together

    def most(self) -> Iterator[Sizes]:
        """The far end of each range that the user gave, as far as it can be run, then of all."""
        together = self.start
        for direction in self.directions:
            if counts := [
                (given[1] - self.start[symbol]) // step
                for symbol, step in direction.items()
                if (given := self.space.range_of(symbol))
            ]:
                count = min(counts)
                while count > 1 and self.cost(_moved(self.start, direction, count)) > AFFORDABLE:
                    count //= 2
                together = _moved(together, direction, count)
                yield _moved(self.start, direction, count)
        if self.cost(together) <= CHEAP:
            yield together

    def emptied(self, symbols: Collection[str]) -> Iterator[Sizes]:
        """With the directions of these symbols at size 0, as a cache is at the first call."""
        sizes = self.start
        for direction in self.directions:
            if own := [symbol for symbol in direction if symbol in symbols]:
                sizes = _moved(sizes, direction, -(sizes[own[0]] // direction[own[0]]))
        yield sizes

    def far(self, factor: float, is_needed: bool) -> Iterator[Sizes]:
        """A little over so many times the example. For a kernel's sake, only the lengths grow."""
        steps = [
            int(factor * self._lead(each) / _step(each)) - self._lead(each) // _step(each) + 3 + i
            for i, each in enumerate(self.directions)
        ]
        lengths = [
            count if self._is_length(each) else 0
            for each, count in zip(self.directions, steps, strict=True)
        ]
        if is_needed:
            yield from self._if_affordable(lengths, AFFORDABLE // 4)
        else:
            yield from self._if_affordable(steps, CHEAP) or self._if_affordable(lengths, CHEAP)

    def at_lengths(self, sizes: Iterable[int]) -> Iterator[Sizes]:
        """With every size but the batch at each of these, as far as that can be run."""
        for size in sizes:
            steps = [self._steps_to(x, size) if self._is_length(x) else 0 for x in self.directions]
            yield from self._if_affordable(steps, AFFORDABLE // 4)

    @property
    def longest(self) -> int:
        return max((self._lead(x) for x in self.directions if self._is_length(x)), default=0)

    def other_side(self, guard: Guard, start: Sizes) -> list[Crossing]:
        """Where the guard first fails, the cheapest first. The model may refuse those sizes."""
        directions = [*self.directions]
        if start != self.start:
            # To stay inside the branch that led here, the sizes may have to keep their proportions.
            directions.append({symbol: size for symbol, size in start.items() if size})
        found = []
        for direction, sign in itertools.product(directions, (1, -1)):
            if (count := self._first_failure(guard, start, direction, sign)) is not None:
                found.append(Crossing(_moved(start, direction, count), direction, sign))
        return sorted(found, key=lambda each: self.cost(each.sizes))

    def beyond(self, crossing: Crossing) -> Iterator[Sizes]:
        """Around the edge of a guard, and far past it: the other side may be right at its edge."""
        flipped, direction, sign = crossing
        size = flipped[_symbol(direction)] // _step(direction)
        for count in (-sign, sign, size, size + 1):
            sizes = _moved(flipped, direction, count)
            if min(sizes.values()) > 0 and self.cost(sizes) <= AFFORDABLE // 4:
                yield sizes

    def cost(self, sizes: Sizes) -> float:
        """About how many elements the model's values have, from how each grew with one step."""
        growth = dict.fromkeys(self._elements, 1.0)
        for direction, powers in zip(self.directions, self._powers, strict=True):
            ratio = max(sizes[_symbol(direction)], 1) / max(self._lead(direction), 1)
            for value, power in powers.items():
                growth[value] *= ratio**power
        return sum(count * growth[value] for value, count in self._elements.items())

    def cost_after(self, steps: int) -> float:
        return self.cost(self._after([steps] * len(self.directions)))

    @cached_property
    def _elements(self) -> dict[str, int]:
        return self._measured(self.start)

    @cached_property
    def _powers(self) -> list[dict[str, int]]:
        """For each direction, the power of its size with which each value grows."""
        found = []
        for direction in self.directions:
            moved = _moved(self.start, direction, 1 if self._takes_one(direction, 1) else -1)
            ratio = max(moved[_symbol(direction)], 0.5) / max(self._lead(direction), 0.5)
            after = self._measured(moved)
            # A strided layer may not grow with one step, so no power is taken to be below 1.
            found.append(
                {
                    value: min(max(round(math.log(after[value] / count, ratio)), 1), 2)
                    for value, count in self._elements.items()
                    if count and after.get(value)
                }
            )
        return found

    def _measured(self, sizes: Sizes) -> dict[str, int]:
        shapes = self.space.shapes(sizes)
        return (self._measure(shapes) if shapes else None) or {}

    def _candidates(self, symbol: str) -> Iterator[Direction]:
        size = self.start[symbol]
        equal = [each for each, own in self.start.items() if own == size]
        places = {axis for _, axis in self.space.axes_of(symbol)}
        in_line = [x for x in equal if any(axis in places for _, axis in self.space.axes_of(x))]
        groups = [[symbol], in_line, equal]
        # One size may be the sum of this and another.
        groups += [[*in_line, each] for each, own in self.start.items() if own > size]
        divisors = [each for each in range(3, min(size, 64)) if size % each == 0]
        for step in dict.fromkeys([*STEPS, *divisors, max(size, 1)]):
            for group in dict.fromkeys(map(frozenset, groups)):
                yield {each: step for each in self.start if each in group}
        yield {each: own for each, own in self.start.items() if own}

    def _first_failure(
        self, guard: Guard, start: Sizes, direction: Direction, sign: int
    ) -> int | None:
        """The fewest steps after which the guard fails."""

        def fails(count: int) -> bool:
            sizes = _moved(start, direction, sign * count)
            shapes = self.space.shapes(sizes)
            return shapes is not None and min(sizes.values()) > 0 and guard.fails_at(shapes)

        lead, step = start[_symbol(direction)], _step(direction)
        # A guard on one size, or on the multiples of one, fails only at a number that it holds.
        numbers = [int(each) for each in re.findall(r"\d+", guard.text) if 0 < int(each) < HUGE]
        targets = [size for n in numbers for size in (n, n + 1, n - 1, lead + -lead % n)]
        targets += self.space.range_of(_symbol(direction)) or (1,)
        counts = {*range(1, 65), *(2**n for n in range(25))}
        counts.update(sign * (size - lead) // step for size in targets)
        holds = 0
        for count in sorted(each for each in counts if 0 < each * step <= HUGE):
            if fails(count):
                while count - holds > 1:
                    middle = (holds + count) // 2
                    holds, count = (holds, middle) if fails(middle) else (middle, count)
                return sign * count
            holds = count
        return None

    def _if_affordable(self, steps: Sequence[int], limit: int) -> list[Sizes]:
        return [self.grown(steps)] if self.cost(self._after(steps)) <= limit else []

    def _after(self, steps: Sequence[int]) -> Sizes:
        sizes = self.start
        for direction, count in zip(self.directions, steps, strict=True):
            sizes = _moved(sizes, direction, count)
        return sizes

    def _first(self, choices: Iterable[Sizes]) -> Sizes | None:
        return next((each for each in choices if self._is_filled(each) and self.takes(each)), None)

    def _takes_one(self, direction: Direction, sign: int) -> bool:
        return self._first([_moved(self.start, direction, sign)]) is not None

    def _is_filled(self, sizes: Sizes) -> bool:
        """Only a size that is 0 in the example may stay so."""
        return all(size >= min(self.start[symbol], 1) for symbol, size in sizes.items())

    def _steps_to(self, direction: Direction, size: int, least: bool = False) -> int:
        """With `least`, to the start of the user's range instead, if there is one."""
        counts = []
        for symbol, step in direction.items():
            given = self.space.range_of(symbol) if least else None
            counts.append(
                math.ceil((max(given[0] if given else 0, size) - self.start[symbol]) / step)
            )
        return max(counts)

    def _lead(self, direction: Direction) -> int:
        return self.start[_symbol(direction)]

    def _are_equal(self, direction: Direction) -> bool:
        return len({self.start[symbol] for symbol in direction}) == 1

    def _is_length(self, direction: Direction) -> bool:
        """Whether it is other than a batch. A model's only dynamic size is taken to be so."""
        axes = self.space.axes_of(_symbol(direction))
        return len(self.directions) == 1 or any(axis > 0 for _, axis in axes)


def _moved(sizes: Sizes, direction: Direction, count: int) -> Sizes:
    return {symbol: size + count * direction.get(symbol, 0) for symbol, size in sizes.items()}


def _symbol(direction: Direction) -> str:
    return next(iter(direction))


def _step(direction: Direction) -> int:
    return direction[_symbol(direction)]


def _rounded_up(count: int) -> list[int]:
    return list(dict.fromkeys(math.ceil(count / each) * each for each in STEPS))
