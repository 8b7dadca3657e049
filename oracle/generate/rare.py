"""Rare choices, which few models have and most converters mishandle. A case has at most one.

They get cases of their own, so that they neither crowd out the usual ones nor spoil their packs.
"""

import itertools
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from oracle.core.case import Case
from oracle.core.precision import DEFAULT
from oracle.generate.build import build, constants_of, layout
from oracle.generate.layouts import LAYOUTS
from oracle.generate.points import candidates
from oracle.generate.space import CONSTANT_INPUT, INPUT_LAYOUT, Point, Space

# A cell gets a case of each rare choice for so many of its usual cases.
CASES_FOR_ONE = 32
# The points that are looked at, for a spec's inputs and for the best cases of one choice.
LOOKED_AT = 160
PLAIN = {"precision": [DEFAULT], "dynamic": ["static"]}


def rare_cases(space: Space, seed: int, count: int) -> Iterator[Case]:
    """So many static cases in float32 for each rare choice, where the spec has them."""
    for choice in choices_of(space):
        own = replace(space, rare=choice)
        # Large values make small integers overflow.
        values = "large" if choice[0] == "dtype" else "normal"
        points = candidates(own, f"{seed} {choice}", PLAIN | {"values": [values]}, _has_a_batch)
        # The spec was not written for this choice, so its own functions may fail on it.
        with suppress(Exception):
            found = sorted(itertools.islice(points, LOOKED_AT), key=partial(_peculiarity, own))
            for turn in range(min(count, len(found))):
                # The plainest and the most peculiar take turns.
                yield build(own, found.pop(-(turn % 2)))


def space_of(space: Space, params: Mapping[str, Any]) -> Space:
    """The space in which every point has the rare choice of these parameters, if they have one."""
    for name, value in params.items():
        is_listed = any(x.name == name and value in x.choices for x in space.spec.rare)
        is_emptied = value == 0 and name in space.sizes - {"batch"}
        if name in space.further or ((is_listed or is_emptied) and not space.has(name, params)):
            return replace(space, rare=(name, value))
    return space


def choices_of(space: Space) -> list[tuple[str, Any]]:
    """Each rare choice, with its parameter: the spec's own, and those that every spec has."""
    found = [(rare.name, value) for rare in space.spec.rare for value in rare.choices]
    found += [(name, 0) for name in sorted(space.sizes - {"batch"})]
    if space.source == "torch" and INPUT_LAYOUT in space.further:
        found += [(INPUT_LAYOUT, name) for name in LAYOUTS]
    if CONSTANT_INPUT in space.further and not space.spec.carry:
        points = itertools.islice(candidates(space, "inputs", PLAIN), LOOKED_AT)
        inputs = [each for each in (layout(space, point) for point in points) if len(each) > 1]
        found += [(CONSTANT_INPUT, name) for name in dict.fromkeys(itertools.chain(*inputs))]
    return found


def _has_a_batch(point: Point) -> bool:
    return point["batch"] > 0


def _peculiarity(space: Space, point: Point) -> tuple[int, ...]:
    """A plain case has all its operands and weights, of one dtype, and no axis of size 1."""
    tensors = layout(space, point)
    ones = sum(list(each.shape).count(1) for each in tensors.values())
    dtypes = {each.dtype for each in tensors.values()}
    return len(dtypes), -len(tensors), -len(constants_of(space, point, tensors)), ones
