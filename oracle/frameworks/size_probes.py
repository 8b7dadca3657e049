"""Probes at other sizes: apart, odd and even, at the ends, and on both sides of each guard."""

import itertools
from collections.abc import Iterable, Mapping

from oracle.core.model import Declared
from oracle.frameworks.probes import Probe, ValueProbes
from oracle.generate.model_inputs import resized, shapes_of, shapes_text
from oracle.generate.size_search import AFFORDABLE, SizeSearch
from oracle.generate.size_space import Guard, Shapes, Sizes, SizeSpace

# The most landmarks that are visited, the smallest first.
LANDMARKS = 4
SET_A_RANGE = "If you never feed such sizes, give their range with --dynamic"


class SizeProbes:
    def __init__(
        self,
        values: ValueProbes,
        declared: Mapping[str, Declared],
        ranges: Mapping[str, tuple[int, int]],
    ) -> None:
        self._values, self._model, self._example = values, values.prober.model, values.example
        # An export merges two sizes that a branch found equal. The model itself may not need that.
        apart = [
            axis
            for guard in self._model.guards
            if guard.line and "==" in guard.text
            for axis in guard.axes
        ]
        shapes = shapes_of(self._example.inputs)
        self._space = SizeSpace(declared, shapes, ranges, values.masks, apart)
        self.search = SizeSearch(self._space, self._measure)
        self.found: list[Probe] = []
        # The guards that were run on both sides, and why another could not be.
        self.crossed: list[Guard] = []
        self.unprovable = ""

    def run(self) -> None:
        search, reading = self.search, self._example.reading
        if not search.directions:
            return
        self._keep(itertools.chain(search.apart(), search.least(), search.most()))
        self._go_far()
        landmarks = {*self._model.landmarks, *(reading.landmarks if reading else ())}
        for landmark in sorted(landmarks)[:LANDMARKS]:
            self._keep(search.around(landmark))
        for guard in sorted(self._model.guards, key=lambda each: not each.line):
            self._cross(guard)
        caches = [
            symbol
            for symbol in search.start
            for name, axis in self._space.axes_of(symbol)
            if reading and axis in reading.joined.get(name, ())
        ]
        self._keep(search.emptied(caches))

    def shapes_after(self, steps: int) -> Shapes:
        """With every size moved by about so many steps."""
        shapes = self._space.shapes(self.search.grown(itertools.repeat(steps)))
        return shapes or shapes_of(self._example.inputs)

    def _go_far(self) -> None:
        """A map that has shrunk to one pixel does not show how much it lacks, so this may repeat."""
        probe, factor = self._example, 1.0
        for _ in range(3):
            count, shortfall = len(self.found), probe.reading.shortfall if probe.reading else 0
            if probe is not self._example and shortfall <= 1:
                return
            factor *= max(shortfall, 2)
            self._keep(self.search.far(factor, is_needed=shortfall > 1))
            if len(self.found) == count:
                return
            probe = self.found[-1]

    def _cross(self, guard: Guard) -> None:
        is_run = any(guard.fails_at(shapes_of(each.inputs)) for each in self.found)
        if is_run and not guard.line:
            self.crossed.append(guard)
            return
        may_be_a_branch = bool(guard.line) or self._model.is_an_export
        for sizes in self.search.other_side(guard):
            if self.search.cost(sizes) > AFFORDABLE:
                if may_be_a_branch and not is_run:
                    self._give_up(guard, sizes, "which is too large to run")
            elif self.search.takes(sizes):
                self._keep([sizes, *(self.search.beyond(guard, sizes) if guard.line else ())])
                is_run = True
                if not guard.line:
                    break
            elif self._model.is_an_export and self._graph_takes(sizes):
                self._give_up(guard, sizes, "where only the module itself can say what is right")
        if is_run:
            self.crossed.append(guard)

    def _graph_takes(self, sizes: Sizes) -> bool:
        """Whether a converted file would answer, though the exported program refuses to."""
        shapes, before = self._space.shapes(sizes), self._example.reading
        assert shapes is not None
        inputs = {name: resized(x, shapes[name]) for name, x in self._example.inputs.items()}
        reading = self._values.prober.read(inputs)
        if not (reading and before):
            return False
        # Every export excludes a size of 1 inside the graph, and that is no branch of the model's.
        return not any(
            size <= 1 < own
            for node, shape in reading.shapes.items()
            for size, own in zip(shape, before.shapes.get(node, ()), strict=False)
        )

    def _give_up(self, guard: Guard, sizes: Sizes, why: str) -> None:
        where = f" (at {guard.line})" if guard.line else ""
        self.unprovable = self.unprovable or (
            f"the export holds only while {guard.text}{where}, and a converted file would also "
            f"take {shapes_text(self._space.shapes(sizes) or {})}, {why}. {SET_A_RANGE}"
        )

    def _keep(self, choices: Iterable[Sizes]) -> None:
        for sizes in choices:
            shapes = self._space.shapes(sizes)
            probe = self._values.at(shapes) if shapes else None
            if probe and not any(probe is each for each in (self._example, *self.found)):
                self.found.append(probe)

    def _measure(self, shapes: Shapes) -> dict[str, int] | None:
        probe = self._values.at(shapes)
        return probe.elements if probe else None
