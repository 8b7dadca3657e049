"""Draw valid graphs: start from a pattern or from a spec's call, and mutate that."""

import functools
import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from oracle.core.case import Case
from oracle.frameworks.generating.recording import graph_of
from oracle.frameworks.generating.trial import MOST_ELEMENTS, try_graph
from oracle.generate.build import build
from oracle.generate.space import Space
from oracle.graphs.graph import Graph, Leaf
from oracle.graphs.mutations import Mutator, with_a_dynamic_batch
from oracle.graphs.patterns import patterns
from oracle.graphs.points import point_of
from oracle.graphs.reading import read_graph
from oracle.spec import Spec

# How many changes a graph gets. Most bugs of optimisers are one change away from their pattern.
CHANGES = (1, 1, 1, 2, 2, 3, 4, 6)
TRIES, MOST_STEPS = 12, 28
# The shares of the graphs that start from a pattern, and that are given a dynamic batch.
FROM_PATTERNS, DYNAMIC = 0.7, 0.25
STYLES = ("normal", "normal", "normal", "integers", "ties")


class Valid(NamedTuple):
    graph: Graph
    case: Case
    seen: dict[str, Leaf]


@dataclass
class Drawing:
    # That of the spec of graphs.
    space: Space
    # Those whose calls a graph may start from.
    specs: Sequence[Spec]
    rng: random.Random

    def cases(self, first: Sequence[str] = ()) -> Iterator[Case]:
        """Without end. The first ones start from the patterns that `first` names."""
        for name in first:
            yield self._case_from(functools.partial(patterns().__getitem__, name))
        while True:
            yield self._case_from(self._start)

    def _case_from(self, start: Callable[[], Graph]) -> Case:
        valid = None
        while not valid:
            values = {"values": self.rng.choice(STYLES), "seed": self.rng.randrange(256)}
            valid = self._valid(start(), values)
        for _ in range(self.rng.choice(CHANGES)):
            valid = self._mutated(valid, values)
        if self.rng.random() < DYNAMIC:
            graph, batch = with_a_dynamic_batch(valid.graph)
            valid = self._valid(graph, values | {"batch": batch}) or valid
        return valid.case

    def _mutated(self, valid: Valid, values: dict[str, object]) -> Valid:
        mutator = Mutator(valid.graph, valid.seen, self.rng, self._start)
        for _ in range(TRIES):
            graph = mutator.mutated().tidied()
            if str(graph) != str(valid.graph) and (changed := self._valid(graph, values)):
                return changed
        return valid

    def _valid(self, graph: Graph, values: dict[str, object]) -> Valid | None:
        if not graph.inputs or len(graph.steps) > MOST_STEPS:
            return None
        try:
            graph = read_graph(str(graph))
            if any(_is_too_large(leaf) for leaf in graph.leaves.values()):
                return None
            case = build(self.space, point_of(self.space, graph, values))
        except (ValueError, SyntaxError):
            # A change has put a keyword before an operand, say, or left no op.
            return None
        seen = try_graph(case) if case.elements <= MOST_ELEMENTS else {}
        return Valid(graph, case, seen) if seen else None

    def _start(self) -> Graph:
        while self.specs and self.rng.random() >= FROM_PATTERNS:
            # A spec that cannot be a graph gives its turn to another.
            for spec in self.rng.choices(self.specs, k=TRIES):
                if graph := self._recorded(spec):
                    return graph
        return self.rng.choice([*patterns().values()])

    def _recorded(self, spec: Spec) -> Graph | None:
        plain = {"precision": "float32", "dynamic": "static", "values": "normal", "batch": 2}
        try:
            space = Space(spec, "torch")
            point = space.walk(lambda name, choices: plain.get(name) or self.rng.choice(choices))
            graph = graph_of(spec, build(space, point)).tidied() if space.covers(point) else None
        except Exception:
            # A spec's own cell reports its faults.
            return None
        return graph if graph and graph.inputs and graph.steps else None


def _is_too_large(leaf: Leaf) -> bool:
    """Before its values are drawn, which a change may have made billions of."""
    return math.prod(size for size in leaf.shape if isinstance(size, int)) > MOST_ELEMENTS
