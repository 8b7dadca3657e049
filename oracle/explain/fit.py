"""The simplest condition that holds for every failing case and for few passing ones."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from oracle.conditions import PROPERTIES, TESTS, Clauses, look_up, numbers, spell
from oracle.space import Point

# One passing case may be luck, such as a wrong sum that happens to be zero.
EVIDENCE = 2
Atom = tuple[str, str, Any]


def fit(failing: Sequence[Point], passing: Sequence[Point], sizes: Collection[str]) -> Clauses:
    def meets(atom: Atom, facts: Point) -> bool:
        return TESTS[atom[1]](look_up(facts, atom[0]), atom[2])

    ranked = sorted(_atoms(failing, passing, sizes), key=lambda each: each[0])
    atoms = [atom for _, atom in ranked if all(meets(atom, facts) for facts in failing)]
    excludes = [{i for i, facts in enumerate(passing) if not meets(a, facts)} for a in atoms]
    chosen: list[int] = []
    left = set(range(len(passing)))
    while atoms:
        # `max` keeps the first of equals, which is the simplest.
        best = max(range(len(atoms)), key=lambda i: len(excludes[i] & left))
        if len(excludes[best] & left) < EVIDENCE:
            break
        chosen.append(best)
        left -= excludes[best]
    for i in list(chosen):
        if len(excludes[i].difference(*(excludes[j] for j in chosen if j != i))) < EVIDENCE:
            chosen.remove(i)
    order = list(failing[0])
    clauses: Clauses = {}
    for subject, test, argument in sorted(
        (atoms[i] for i in chosen), key=lambda atom: order.index(atom[0].partition("[")[0])
    ):
        clauses.setdefault(subject, {})[test] = argument
    return clauses


def _atoms(
    failing: Sequence[Point], passing: Sequence[Point], sizes: Collection[str]
) -> Iterator[tuple[float, Atom]]:
    """Tests worth trying, each with how hard it is to read."""
    for name in failing[0]:
        seen = [facts.get(name) for facts in (*failing, *passing)]
        axes = max((len(value) for value in seen if isinstance(value, tuple)), default=0)
        for subject in (name, *(f"{name}[{axis}]" for axis in range(axes))):
            extra = 0 if subject == name else 0.5
            inside = _distinct([look_up(facts, subject) for facts in failing])
            outside = _distinct([look_up(facts, subject) for facts in passing], but=inside)
            if name == "dynamic":
                # Symbolic sizes include a symbolic batch, even if they were never tried.
                if "static" not in inside:
                    yield 0, (name, "not_in", ["static"])
                yield 1, (name, "in", inside)
                continue
            if len(inside) == 1 and (name not in sizes or inside[0] <= 1):
                yield 1 + extra, (subject, "in", [spell(inside[0])])
            for each in PROPERTIES:
                yield 2 + extra, (subject, "is", each)
            if all(map(numbers, inside)):
                yield 3 + extra, (subject, "min", min(max(numbers(value)) for value in inside))
                yield 3 + extra, (subject, "max", max(min(numbers(value)) for value in inside))
            if name not in sizes:
                yield 3 + extra + len(inside), (subject, "in", spell(inside))
                yield 3 + extra + len(outside), (subject, "not_in", spell(outside))


def _distinct(values: list[Any], but: Sequence[Any] = ()) -> list[Any]:
    unique = {repr(value): value for value in values}
    return [unique[key] for key in sorted(unique.keys() - set(map(repr, but)))]
