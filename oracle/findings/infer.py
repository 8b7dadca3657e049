"""Learn a finding's condition: vary one parameter at a time, then check it on fresh cases."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from oracle.core.case import Case
from oracle.core.conditions import Clauses, holds, spell
from oracle.findings.fit import fit
from oracle.generate.build import build, meaningful
from oracle.generate.points import candidates
from oracle.generate.rare import choices_of
from oracle.generate.space import Point, Space

FRESH = 8
# For each case: True if it fails in the same way, False if it passes, None if it tells nothing.
Classify = Callable[[list[Case]], list[bool | None]]


@dataclass
class ConditionEvidence:
    """The facts of the cases that were tried around one minimal case."""

    space: Space
    # Failing cases that the condition must cover: the minimal one first.
    required: list[Point]
    failing: list[Point] = field(default_factory=list)
    passing: list[Point] = field(default_factory=list)
    # Fresh cases inside the condition: (failed, tried).
    checked: tuple[int, int] = (0, 0)
    # The parameter whose rare choice it needs, if it does, and those of its choices that fail.
    rare: dict[str, list[Any]] = field(default_factory=dict)

    def clauses(self) -> Clauses:
        fitted = fit(self.required, self.failing, self.passing, self.space.sizes)
        return {name: {"in": spell(listed)} for name, listed in self.rare.items()} | fitted


def incidental(space: Space) -> set[str]:
    """Parameters that often hide a fault and seldom cause one: a blur is invisible in one pixel."""
    return {*space.sizes, "values", "seed"}


def infer(space: Space, minimal: Case, classify: Classify) -> ConditionEvidence:
    base = space.pinned(minimal.params)
    evidence = ConditionEvidence(space, [space.facts(base)])
    answers: dict[str, bool | None] = {repr(base): True}

    def tries(points: Iterable[Point]) -> list[bool | None]:
        points = list(points)
        new = {repr(p): p for p in points if repr(p) not in answers}
        valid = [p for p in new.values() if space.covers(p) and meaningful(space, p)]
        for point, fails in zip(valid, classify([build(space, p) for p in valid]), strict=True):
            answers[repr(point)] = fails
            if fails is not None:
                (evidence.failing if fails else evidence.passing).append(space.facts(point))
        return [answers.get(repr(point)) for point in points]

    # The same options at other sizes and values. The largest that fails is a second base.
    options = {name: [value] for name, value in base.items() if name not in incidental(space)}
    same = candidates(space, "sizes", options, lambda point: point["batch"] != 0 or minimal.empty)
    resized = list(itertools.islice(same, FRESH // 2))
    failed = [point for point, fails in zip(resized, tries(resized), strict=True) if fails]
    second = max(failed, key=lambda point: sum(point[n] for n in space.sizes), default=None)

    changes = [(name, value) for name in space.declared for value in _others(space, name, base)]
    results = tries(_changed(space, base, *change) for change in changes)
    # A change that cures the minimal case may only have hidden the fault, so try it again.
    cures = [change for change, fails in zip(changes, results, strict=True) if not fails]
    again = second or base | {"seed": (base["seed"] + 1) % 256}
    tries(_changed(space, again, *change) for change in cures)

    def inside(point: Point) -> bool:
        return holds([clauses], space.facts(point)) and (point["batch"] != 0 or minimal.empty)

    clauses = evidence.clauses()
    narrowed = {
        name: [v for v in space.choices(name, base) if holds([{name: tests}], {name: v})]
        for name, tests in clauses.items()
        if name in space.declared
    }
    narrowed["precision"] = [base["precision"]]
    fresh = list(itertools.islice(candidates(space, "fresh", narrowed, inside), FRESH))
    results = tries(fresh)
    clauses = evidence.clauses()
    told = [fails for point, fails in zip(fresh, results, strict=True) if inside(point)]
    evidence.checked = (told.count(True), told.count(True) + told.count(False))
    evidence.rare = _rare_choices(space, base, classify)
    return evidence


def _rare_choices(space: Space, base: Point, classify: Classify) -> dict[str, list[Any]]:
    """Empty unless the points of this space have a rare choice, and the fault needs it."""
    if not space.rare:
        return {}

    def fails(other: Space) -> bool:
        point = other.nearest(base)
        is_valid = other.covers(point) and meaningful(other, point)
        return is_valid and bool(classify([build(other, point)])[0])

    if fails(space.usual):
        return {}
    name, value = space.rare
    siblings = [x for x in choices_of(space.usual) if x[0] == name and x[1] != value]
    return {name: [value, *(x[1] for x in siblings if fails(replace(space, rare=x)))]}


def _others(space: Space, name: str, base: Point) -> Sequence[Any]:
    if name == "seed":
        return []
    choices = [value for value in space.choices(name, base) if repr(value) != repr(base[name])]
    if name not in space.sizes or len(choices) <= 4:
        return choices
    # Its neighbours show parity; the ends show a threshold.
    near = sorted(choices, key=lambda size: abs(size - base[name]))[:3]
    return list(dict.fromkeys([*near, min(choices), max(choices)]))


def _changed(space: Space, base: Point, name: str, value: Any) -> Point:
    return space.nearest(base | {name: value})
