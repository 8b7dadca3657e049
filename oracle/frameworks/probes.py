"""Probes: inputs that are made to break a converted model, and that its source takes."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from oracle.core.model import Arrays
from oracle.frameworks.reading import Reading
from oracle.frameworks.source_model import SourceModel
from oracle.generate.model_inputs import resized, shapes_of
from oracle.generate.model_values import DENSE, Role, Values, Variation
from oracle.generate.size_space import Shapes

# The most runs that are spent on covering one table of ids, and on crossing thresholds.
SWEEP_RUNS, THRESHOLD_TRIES = 16, 32
# A model with so few elements in all its values draws each kind again, until it has enough of it.
SMALL_MODEL, ENOUGH_ELEMENTS, MOST_REPEATS = 2**14, 48, 6


@dataclass
class Probe:
    inputs: Arrays
    # The source's own.
    outputs: Arrays
    # None where the graph does not hold for these inputs.
    reading: Reading | None
    # The kinds of values that it has. Empty for the user's own.
    labels: list[str] = field(default_factory=list)

    @property
    def elements(self) -> dict[str, int]:
        shapes = self.reading.shapes if self.reading else {}
        shapes = shapes | shapes_of(self.inputs) | shapes_of(self.outputs)
        return {name: int(np.prod(shape)) for name, shape in shapes.items()}


@dataclass
class Prober:
    model: SourceModel
    precision: str
    # Gives inputs the form in which the converted model gets them, such as their layout.
    prepare: Callable[[Arrays], Arrays]

    def run(self, inputs: Arrays) -> Probe:
        """Raises if the source does."""
        inputs = self.prepare(inputs)
        return Probe(inputs, self.model.run(inputs), self.read(inputs))

    def read(self, inputs: Arrays) -> Reading | None:
        try:
            return Reading(self.model.graph(inputs), inputs, self.precision)
        except Exception:
            return None

    def attempt(self, inputs: Arrays, example: Probe | None = None) -> Probe | None:
        """None if the source refuses the inputs, or promises less for them than for `example`."""
        try:
            probe = self.run(inputs)
        except Exception:
            return None
        allowed = _oddities(example) if example else set()
        return probe if _oddities(probe) <= allowed else None


class ValueProbes:
    """Other values for the inputs of one example, at its shapes or at others."""

    def __init__(self, prober: Prober, example: Probe, keeps_values: bool = False) -> None:
        """With `keeps_values`, the example's own are only cut or repeated."""
        self.prober, self.example, self._keeps_values = prober, example, keeps_values
        roles = example.reading.roles if example.reading else {}
        self._values = {
            name: Values(name, array, roles.get(name, Role()), prober.precision)
            for name, array in example.inputs.items()
        }
        self._at_shapes: dict[object, Probe | None] = {_key(shapes_of(example.inputs)): example}

    @cached_property
    def masks(self) -> list[str]:
        return [name for name, each in self._values.items() if each.is_mask]

    def at(self, shapes: Shapes) -> Probe | None:
        """With values like the example's. It is remembered, since a search asks again."""
        if (key := _key(shapes)) not in self._at_shapes:
            probe = self.fresh(shapes, seed=len(self._at_shapes))
            is_empty = probe and any(
                self.example.outputs.get(path, array).size and not array.size
                for path, array in probe.outputs.items()
            )
            self._at_shapes[key] = None if is_empty else probe
        return self._at_shapes[key]

    def fresh(self, shapes: Shapes, seed: int, kind: int = 0) -> Probe | None:
        own = {name: resized(array, shapes[name]) for name, array in self.example.inputs.items()}
        if self._keeps_values:
            return self.prober.attempt(own, self.example)
        rng = np.random.default_rng([seed, kind])
        chosen = {
            name: next(itertools.islice(each.variations(shapes[name], rng), kind, None))
            for name, each in self._values.items()
        }
        # A size that the source refuses costs each of these, so they are few.
        choices = [*itertools.islice(_combinations(chosen, own), 2), own]
        return self._first(choices, chosen)

    def of_each_kind(self) -> Iterator[Probe]:
        """All inputs change at once, so their number does not add to the runs."""
        own, rng = self.example.inputs, np.random.default_rng(0)
        seen = [own]
        for _ in range(self._repeats):
            drawn = {n: [*x.variations(own[n].shape, rng)] for n, x in self._values.items()}
            for kind in range(max(map(len, drawn.values()))):
                chosen = {name: _of_kind(each, kind) for name, each in drawn.items()}
                choices = _combinations(chosen, own)
                new = [x for x in choices if not any(_are_equal(x, other) for other in seen)]
                if probe := self._first(new, chosen):
                    seen.append(probe.inputs)
                    yield probe

    @property
    def _repeats(self) -> int:
        """One draw of a few elements shows little, and a small model is cheap to run again."""
        if sum(self.example.elements.values()) > SMALL_MODEL:
            return 1
        elements = max(each.size for each in self.example.inputs.values())
        return int(np.clip(ENOUGH_ELEMENTS // max(elements, 1), 1, MOST_REPEATS))

    def across_tables(self) -> Iterator[Probe]:
        rng = np.random.default_rng(0)
        sweeps = {name: [*each.sweep(SWEEP_RUNS, rng)] for name, each in self._values.items()}
        base = self.fresh(shapes_of(self.example.inputs), seed=0) or self.example
        # Padding would hide some of the ids.
        inputs = base.inputs | {name: self.example.inputs[name] for name in self.masks}
        for draw in range(max(map(len, sweeps.values()))):
            ids = {name: each[draw % len(each)] for name, each in sweeps.items() if each}
            if probe := self.prober.attempt(inputs | ids, self.example):
                probe.labels = ["ids across the table"]
                yield probe

    def across_thresholds(self, found: Sequence[Probe]) -> Iterator[Probe]:
        """Inputs on which a comparison or a branch goes a way that it has not yet gone."""
        seen = outcomes_of(found)
        thresholds = {
            k: v for each in found if each.reading for k, v in each.reading.thresholds.items()
        }
        rng, tries = np.random.default_rng(0), THRESHOLD_TRIES
        for node in [*seen]:
            names, mark = thresholds.get(node, ({*self._values}, 0.0))
            for inputs in self._crossing(names, mark, rng):
                if len(seen[node]) > 1 or not tries:
                    break
                tries -= 1
                probe = self.prober.attempt(inputs, self.example)
                if probe and (now := outcomes_of([*found, probe])) != seen:
                    found, seen, probe.labels = [*found, probe], now, ["values at its thresholds"]
                    yield probe

    def _crossing(
        self, names: Iterable[str], mark: float, rng: np.random.Generator
    ) -> Iterator[Arrays]:
        for name in sorted(names):
            if name not in self.masks:
                for array in self._values[name].near(mark, rng):
                    yield self.example.inputs | {name: array}

    def _first(self, choices: Sequence[Arrays], chosen: dict[str, Variation]) -> Probe | None:
        for place, inputs in enumerate(choices):
            if any(_are_equal(inputs, earlier) for earlier in choices[:place]):
                continue
            probe = self.prober.attempt(inputs, self.example)
            if probe is None:
                continue
            used = [x for n, x in chosen.items() if any(inputs[n] is each for each in x.choices)]
            probe.labels = list(dict.fromkeys(each.label for each in used))
            if not self._overflows(probe, used):
                return probe
        return None

    def _overflows(self, probe: Probe, used: Sequence[Variation]) -> bool:
        """A lower precision must hold values like the example's, and need not hold all others."""
        if not (probe.reading and self.example.reading):
            return False
        is_new = not probe.reading.overflows <= self.example.reading.overflows
        return is_new and any(x.label != DENSE and x.choices[0].dtype.kind == "f" for x in used)


def outcomes_of(probes: Iterable[Probe]) -> dict[str, set[bool]]:
    """The ways in which each comparison and branch went, in all of them."""
    found: dict[str, set[bool]] = {}
    for probe in probes:
        for node, outcomes in probe.reading.outcomes.items() if probe.reading else ():
            found[node] = found.get(node, set()) | outcomes
    return found


def _combinations(chosen: dict[str, Variation], own: Arrays) -> Iterator[Arrays]:
    """Every input changed. Then, since the source may refuse one change, fewer of them."""
    depth = max(len(each.choices) for each in chosen.values())
    every = [
        {name: each.choices[min(place, len(each.choices) - 1)] for name, each in chosen.items()}
        for place in range(depth)
    ]
    yield from every
    if len(own) > 1:
        for changed in every[:1] + every[-1:]:
            yield from (changed | {name: own[name]} for name in own)
        yield own | {name: x for name, x in every[0].items() if x.dtype.kind == "f"}
        yield from (own | {name: every[0][name]} for name in own)


def _of_kind(variations: Sequence[Variation], kind: int) -> Variation:
    """An input with fewer kinds than another repeats them. Floats repeat only the two mildest."""
    is_spent_float = kind >= len(variations) and variations[0].choices[0].dtype.kind == "f"
    return variations[kind % (2 if is_spent_float else len(variations))]


def _oddities(probe: Probe) -> set[tuple[str, str]]:
    found = set(probe.reading.oddities) if probe.reading else set()
    for path, array in probe.outputs.items():
        if array.dtype.kind in "fc" and np.isnan(array).any():
            found.add((path, "it is NaN"))
        # An infinity that is only selected, as a mask's is, has one right place.
        overflowed = probe.reading is None or probe.reading.left_the_finite
        if overflowed and array.dtype.kind in "fc" and np.isinf(array).any():
            found.add((path, "it is infinite"))
    return found


def _are_equal(one: Arrays, other: Arrays) -> bool:
    return all(np.array_equal(array, other[name]) for name, array in one.items())


def _key(shapes: Shapes) -> object:
    return tuple(shapes.values())
