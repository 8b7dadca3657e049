"""Probes with values of other kinds than the example's."""

import itertools
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from oracle.core.model import Arrays, Constants
from oracle.frameworks.probing.file_constants import changed_rows
from oracle.frameworks.probing.probe import Probe, Prober
from oracle.generate.model_inputs import resized, shapes_of
from oracle.generate.model_values import BEYOND, Role, Values, Variation
from oracle.generate.size_space import Shapes

# The most runs that are spent on covering one table of ids.
SWEEP_RUNS = 16
# A model with so few elements in all its values draws each kind again, until it has enough of it.
SMALL_MODEL, ENOUGH_ELEMENTS, MOST_REPEATS = 2**14, 48, 6


class ValueProbes:
    """Other values for the inputs of one example, at its shapes or at others."""

    def __init__(self, prober: Prober, example: Probe, keeps_values: bool = False) -> None:
        """With `keeps_values`, the example's own are only cut or repeated."""
        self.prober, self.example, self._keeps_values = prober, example, keeps_values
        roles = example.reading.roles if example.reading else {}
        self.inputs = {
            name: Values(name, array, roles.get(name, Role()))
            for name, array in example.inputs.items()
        }
        self._at_shapes: dict[object, Probe | None] = {_key(shapes_of(example.inputs)): example}

    @cached_property
    def masks(self) -> list[str]:
        return [name for name, each in self.inputs.items() if each.is_mask]

    @property
    def is_small(self) -> bool:
        return sum(self.example.elements.values()) <= SMALL_MODEL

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
            for name, each in self.inputs.items()
        }
        # A size that the source refuses costs each of these, so they are few.
        choices = [*itertools.islice(_combinations(chosen, own), 2), own]
        return self._first(choices, chosen)

    def of_each_kind(self) -> Iterator[Probe]:
        """All inputs change at once, so their number does not add to the runs."""
        own, rng = self.example.inputs, np.random.default_rng(0)
        seen = [own]
        for _ in range(self._repeats):
            drawn = {n: [*x.variations(own[n].shape, rng)] for n, x in self.inputs.items()}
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
        if not self.is_small:
            return 1
        elements = max(each.size for each in self.example.inputs.values())
        return int(np.clip(ENOUGH_ELEMENTS // max(elements, 1), 1, MOST_REPEATS))

    def with_little_unmasked(self) -> Iterator[Probe]:
        """A row of one position, and one of none, as the history of a new user is."""
        shapes = shapes_of(self.example.inputs)
        masks = {name: self.inputs[name] for name in self.masks if min(shapes[name]) > 0}
        lengths = {shapes[name][-1] for name in masks}
        labels = {1: "a single position"}
        if any(lengths.isdisjoint(x[1:]) for name, x in shapes.items() if name not in masks):
            # If every input ran along the mask, such a row would be a call with no data.
            labels[0] = "an empty sequence"
        for kept, label in labels.items() if masks else ():
            inputs = (self.fresh(shapes, seed=0) or self.example).inputs
            inputs = inputs | {name: each.nearly_empty(kept) for name, each in masks.items()}
            if probe := self.prober.attempt(inputs, self.example):
                probe.labels = [label]
                yield probe

    def across_tables(self, converted: Constants) -> Iterator[Probe]:
        """Those rows come first in which a converted file's table is not the source's."""
        rng, sweeps = np.random.default_rng(0), {}
        for name, each in self.inputs.items():
            changed = [changed_rows(table, converted.tables) for table in each.role.weights]
            sweeps[name] = [
                np.resize(x, each.example.shape).astype(each.example.dtype) for x in changed if x
            ]
            sweeps[name] += each.sweep(SWEEP_RUNS, rng)
        base = self.fresh(shapes_of(self.example.inputs), seed=0) or self.example
        # Padding would hide some of the ids.
        inputs = base.inputs | {name: self.example.inputs[name] for name in self.masks}
        for draw in range(max(map(len, sweeps.values()))):
            ids = {name: each[draw % len(each)] for name, each in sweeps.items() if each}
            if probe := self.prober.attempt(inputs | ids, self.example):
                probe.labels = ["ids across the table"]
                yield probe
        # Nearly every model refuses these.
        for name, each in ((x, self.inputs[x]) for x in sweeps if self.inputs[x].role.tables):
            for label, (outside,) in each.outside(rng):
                probe = self.prober.attempt(inputs | {name: outside}, self.example)
                # No gather promises a row beyond its table, unless the model catches the error.
                if probe and (label != BEYOND or each.role.is_one_hot or probe.reading is None):
                    probe.labels = [label]
                    yield probe

    def _first(self, choices: Sequence[Arrays], chosen: dict[str, Variation]) -> Probe | None:
        for place, inputs in enumerate(choices):
            if any(_are_equal(inputs, earlier) for earlier in choices[:place]):
                continue
            probe = self.prober.attempt(inputs, self.example)
            if probe is None:
                continue
            used = [x for n, x in chosen.items() if any(inputs[n] is each for each in x.choices)]
            probe.labels = list(dict.fromkeys(each.label for each in used))
            return probe
        return None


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


def _are_equal(one: Arrays, other: Arrays) -> bool:
    return all(np.array_equal(array, other[name]) for name, array in one.items())


def _key(shapes: Shapes) -> object:
    return tuple(shapes.values())
