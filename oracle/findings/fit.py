"""A short condition that holds for the failing cases and for few passing ones."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from oracle.core.conditions import PROPERTIES, TESTS, Clauses, look_up, numbers, spell, split
from oracle.generate.space import Point

# One passing case may be luck, such as a wrong sum that happens to be zero.
EVIDENCE = 2
# A varied case may fail from another fault, so a clause may leave out one failing case if it
# also leaves out this many passing ones.
PASSES_PER_FAILURE = 4


class Atom(NamedTuple):
    # How hard the test is to read. Of two that fit equally well, the cheaper is chosen.
    cost: float
    subject: str
    test: str
    argument: Any

    def misses(self, cases: Sequence[Point]) -> set[int]:
        values = (look_up(facts, self.subject) for facts in cases)
        return {i for i, value in enumerate(values) if not TESTS[self.test](value, self.argument)}


def fit(
    required: Sequence[Point],
    failing: Sequence[Point],
    passing: Sequence[Point],
    sizes: Collection[str],
) -> Clauses:
    """The condition holds for every case in `required`, which fail too."""
    every = sorted(_atoms([*required, *failing], passing, sizes), key=lambda atom: atom.cost)
    atoms = [atom for atom in every if not atom.misses(required)]
    excludes = [atom.misses(passing) for atom in atoms]
    drops = [atom.misses(failing) for atom in atoms]

    def worth(i: int, others: Collection[int]) -> int:
        excluded = excludes[i].difference(*(excludes[j] for j in others if j != i))
        dropped = drops[i].difference(*(drops[j] for j in others if j != i))
        return len(excluded) - PASSES_PER_FAILURE * len(dropped)

    chosen: list[int] = []
    while rest := [
        i for i in range(len(atoms)) if i not in chosen and worth(i, chosen) >= EVIDENCE
    ]:
        # `max` keeps the first of equals, which is the simplest.
        chosen.append(max(rest, key=lambda i: worth(i, chosen)))
    for i in list(chosen):
        if worth(i, chosen) < EVIDENCE:
            chosen.remove(i)
    order = list(required[0])
    clauses: Clauses = {}
    for atom in sorted((atoms[i] for i in chosen), key=lambda a: order.index(split(a.subject)[0])):
        clauses.setdefault(atom.subject, {})[atom.test] = atom.argument
    return clauses


def _atoms(
    failing: Sequence[Point], passing: Sequence[Point], sizes: Collection[str]
) -> Iterator[Atom]:
    for name in failing[0]:
        if name == "dynamic":
            # Symbolic sizes include a symbolic batch, even if they were never tried.
            yield Atom(0, name, "not_in", ["static"])
        seen = [facts.get(name) for facts in (*failing, *passing)]
        axes = max((len(value) for value in seen if isinstance(value, tuple)), default=0)
        for subject in (name, *(f"{name}[{axis}]" for axis in range(axes))):
            extra = 0 if subject == name else 0.5
            first = look_up(failing[0], subject)
            inside = _distinct([look_up(facts, subject) for facts in failing])
            outside = _distinct([look_up(facts, subject) for facts in passing], but=inside)
            if name not in sizes or first <= 1:
                yield Atom(1 + extra, subject, "in", [spell(first)])
            for each in PROPERTIES:
                yield Atom(2 + extra, subject, "is", each)
            if all(map(numbers, inside)):
                yield Atom(3 + extra, subject, "min", min(max(numbers(v)) for v in inside))
                yield Atom(3 + extra, subject, "max", max(min(numbers(v)) for v in inside))
            if name not in sizes:
                yield Atom(3 + extra + len(inside), subject, "in", spell(inside))
                yield Atom(3 + extra + len(outside), subject, "not_in", spell(outside))


def _distinct(values: list[Any], but: Sequence[Any] = ()) -> list[Any]:
    unique = {repr(value): value for value in values}
    return [unique[key] for key in sorted(unique.keys() - set(map(repr, but)))]
