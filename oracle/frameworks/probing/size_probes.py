"""Probes at other sizes: apart, odd and even, at the ends, and on both sides of each guard."""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping

from oracle.core.model import Declared
from oracle.frameworks.probing.probe import Probe
from oracle.frameworks.probing.value_probes import ValueProbes
from oracle.generate.model_inputs import resized, shapes_of, shapes_text
from oracle.generate.size_search import AFFORDABLE, CHEAP, SizeSearch
from oracle.generate.size_space import Guard, Shapes, Sizes, SizeSpace

# The most landmarks that are visited, the smallest first.
LANDMARKS = 4
# The most times that a model is exported again, to find the branches inside another.
EXPORTS = 3
# Added to a multiple of 32, so that each of five strides of 2 meets an odd and an even size.
OFFSETS = (0, 32, 16, 8, 4, 2, 64, 96)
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
        # The branches that are known, by their lines.
        self._lines, self._exports_left = {each.line for each in self._model.guards}, EXPORTS

    def run(self, numbers: Iterable[int], bounds: Iterable[int]) -> None:
        """A converted file compares sizes with `numbers`, and has slices with `bounds`."""
        search, reading = self.search, self._example.reading
        if not search.directions:
            return
        self._keep(itertools.chain(search.apart(), search.least(), search.most()))
        self._go_far()
        self._shift_strides()
        landmarks = {*self._model.landmarks, *numbers, *(reading.landmarks if reading else ())}
        # Most slices part channels, so of those only the largest is tried.
        caps = [each for each in bounds if search.longest < each < 2**24]
        for size in [*sorted(landmarks)[:LANDMARKS], *sorted(caps)[-1:]]:
            self._keep(search.at_lengths([size, size + 2, 2 * size + 1]))
        for guard in sorted(self._model.guards, key=lambda each: not each.line):
            self._cross(guard, search.start)
        caches = [
            symbol
            for symbol in search.start
            for name, axis in self._space.axes_of(symbol)
            if reading and axis in reading.joined.get(name, ())
        ]
        self._keep(search.emptied(caches))

    def shapes_after(self, steps: int) -> Shapes:
        """With every size moved by about so many steps, or by fewer in a large model."""
        while steps > 1 and self.search.cost_after(steps) > AFFORDABLE // 4:
            steps //= 2
        shapes = self._space.shapes(self.search.grown(itertools.repeat(steps)))
        return shapes or shapes_of(self._example.inputs)

    def shapes_with(self, given: Shapes) -> Shapes | None:
        """All shapes, where some inputs have these. None if the dynamic axes do not allow it."""
        sizes = dict(self.search.start)
        for symbol in sizes:
            for name, axis in self._space.axes_of(symbol):
                sizes[symbol] = given[name][axis] if name in given else sizes[symbol]
        shapes = self._space.shapes(sizes)
        return shapes if shapes and shapes | given == shapes else None

    def _go_far(self) -> None:
        """A map of one pixel does not show how much it lacks, so this may take several steps."""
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

    def _shift_strides(self) -> None:
        """Sizes at which a stride inside the model leaves over what it has not yet."""

        def phases(probes: Iterable[Probe]) -> set[tuple[str, int, tuple[int, int]]]:
            return {each for probe in probes if probe.reading for each in probe.reading.phases}

        seen, base = phases([self._example, *self.found]), -(-self.search.longest // 32) * 32
        for offset in OFFSETS if base else ():
            counts = Counter((node, axis, stride) for node, axis, (_, stride) in seen)
            if all(count >= min(stride, 4) for (_, _, stride), count in counts.items()):
                return
            for sizes in self.search.at_lengths([base + offset]):
                if (probe := self._at(sizes)) and not phases([probe]) <= seen:
                    self._keep([sizes])
                    seen |= phases([probe])

    def _cross(self, guard: Guard, start: Sizes) -> None:
        is_run = any(guard.fails_at(shapes_of(each.inputs)) for each in self.found)
        # Another guard's side has to be reached from where that one holds.
        is_run = is_run and start == self.search.start
        may_be_a_branch = bool(guard.line) or self._model.is_an_export
        for crossing in self.search.other_side(guard, start) if guard.line or not is_run else ():
            sizes, cost = crossing.sizes, self.search.cost(crossing.sizes)
            if cost > AFFORDABLE:
                if may_be_a_branch and not is_run:
                    self._give_up(guard, sizes, "which is too large to run")
            elif self.search.takes(sizes):
                is_run = True
                self._keep([sizes])
                if not guard.line:
                    break
                self._keep(self.search.beyond(crossing))
                self._enter(sizes)
            elif self._model.is_an_export and self._graph_takes(sizes):
                self._give_up(guard, sizes, "where only the module itself can say what is right")
            elif crossing.sign > 0 and cost <= CHEAP:
                # The model ends here, as at the end of a table of positions.
                self._keep([crossing.last_that_holds])
        if is_run:
            self.crossed.append(guard)

    def _enter(self, sizes: Sizes) -> None:
        """The other side of a branch may have branches of its own, which only its export shows."""
        if not self._exports_left or (probe := self._at(sizes)) is None:
            return
        self._exports_left -= 1
        for guard in self._model.guards_at(probe.inputs):
            if guard.line and guard.line not in self._lines:
                self._lines.add(guard.line)
                self._cross(guard, sizes)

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
            probe = self._at(sizes)
            if probe and not any(probe is each for each in (self._example, *self.found)):
                self.found.append(probe)

    def _at(self, sizes: Sizes) -> Probe | None:
        shapes = self._space.shapes(sizes)
        return self._values.at(shapes) if shapes else None

    def _measure(self, shapes: Shapes) -> dict[str, int] | None:
        probe = self._values.at(shapes)
        return probe.elements if probe else None
