"""Shrink a failing case with Hypothesis, within a budget of runs."""

import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from oracle.core.case import Case
from oracle.generate.build import build, meaningful
from oracle.generate.points import FEWEST_BYTES
from oracle.generate.space import Point, Space, position


def shrink(
    space: Space, case: Case, fails: Callable[[Case], bool], spent: Callable[[], bool]
) -> Case:
    """`fails` runs a case. Once `spent` is true, the smallest failing case so far is the answer."""
    # Here, since it takes half a second, and most runs shrink nothing.
    import hypothesis
    from hypothesis import strategies as st
    from hypothesis.errors import NoSuchExample

    settings = hypothesis.settings(
        hypothesis.settings.get_profile("default"),
        database=None,
        deadline=None,
        derandomize=False,
        max_examples=200,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    start = space.pinned(case.params)
    answers = {repr(start): True}
    smallest = case

    def still_fails(drawn: bytes) -> bool:
        nonlocal smallest
        point = _simpler(space, start, drawn)
        if repr(point) not in answers:
            if spent() or not (space.covers(point) and meaningful(space, point)):
                return False
            simpler = build(space, point)
            answers[repr(point)] = fails(simpler)
            if answers[repr(point)] and _rank(space, point) < _rank(space, smallest.params):
                smallest = simpler
        return answers[repr(point)]

    # Hypothesis mixes the literals of whatever modules are loaded into integer draws, so those
    # differ between processes with the same seed. Bytes of an unusual length escape that.
    size = max(len(space.declared), FEWEST_BYTES)
    draws = st.binary(min_size=size, max_size=size)
    with suppress(NoSuchExample):
        hypothesis.find(draws, still_fails, settings=settings, random=random.Random(0))
    return smallest


def _simpler(space: Space, start: Point, drawn: bytes) -> Point:
    """Each byte is a place in a parameter's choices, but no later than the failing case's.

    Hypothesis can only shrink what it has drawn. Most bytes are large, so it draws the failing
    case at once.
    """
    stream = iter(drawn)

    def pick(name: str, choices: Sequence[Any]) -> Any:
        place, limit = next(stream), position(choices, start[name])
        if name == "seed":
            # Seeds have no order, so there is nothing to search between 0 and this one.
            return start[name] if place else choices[0]
        if limit is None and name in space.sizes and start[name] > max(choices):
            # A fixed example may be larger than anything generated.
            return choices[place] if place < len(choices) else start[name]
        last = len(choices) - 1 if limit is None else limit
        # Beyond a byte's reach, the upper half of its values stands for the failing case's place.
        return choices[last if last > 255 and place > 127 else min(place, last)]

    return space.walk(pick)


def _rank(space: Space, point: Point) -> list[float]:
    places = (position(space.choices(name, point), point.get(name)) for name in space.declared)
    return [float("inf") if place is None else place for place in places]
