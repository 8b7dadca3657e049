"""Choose the graphs of each round: for the rules and the ops that have run least."""

import random
from collections import Counter
from collections.abc import Collection, Sequence

from oracle.core.case import Case
from oracle.discovery.catalogue import Entry
from oracle.execute.graph_worker import GraphWorker
from oracle.graphs.patterns import rules
from oracle.graphs.reading import read_graph

# The graphs of one round, how many are drawn to choose those from, and how many aim at a rule.
ROUND, DRAWN, AIMED = 32, 56, 8
# What a graph that a route leaves out counts for. With 0, a rule with a known fault would get all.
LEFT_OUT = 0.25


class Steering:
    def __init__(
        self, worker: GraphWorker, specs: Sequence[Entry], seed: int, optimisers: Collection[str]
    ) -> None:
        self._worker, self._specs, self._rng = worker, specs, random.Random(seed)
        # (An optimiser, a rule) -> how many graphs near its patterns have run.
        self.aimed = {(x, rule): 0.0 for x in rules() if x in optimisers for rule in rules()[x]}
        # By the id of each case of this round that aims at a rule.
        self._aims: dict[str, tuple[str, str]] = {}
        # How many graphs have had each op, and each pair of ops.
        self._features: Counter[str] = Counter()

    def next_round(self) -> list[Case]:
        rng = self._rng
        aims = sorted(self.aimed, key=lambda rule: (self.aimed[rule], rng.random()))[:AIMED]
        first = [rng.choice(rules()[optimiser][rule]) for optimiser, rule in aims]
        drawn = self._worker.draw(self._specs, str(rng.getrandbits(64)), DRAWN, first)
        chosen, others = drawn[: len(aims)], drawn[len(aims) :]
        self._aims = {case.id: rule for case, rule in zip(chosen, aims, strict=False)}
        while others and len(chosen) < ROUND:
            best = max(range(len(others)), key=lambda place: self._novelty(others[place]))
            chosen.append(others.pop(best))
            self._features.update(read_graph(chosen[-1].params["graph"]).features)
        return chosen

    def note(self, optimisers: Collection[str], ran: Collection[str]) -> None:
        """A route with these optimisers has run the cases with these ids, of this round's."""
        for case, rule in self._aims.items():
            if rule[0] in optimisers:
                self.aimed[rule] += 1 if case in ran else LEFT_OUT

    def _novelty(self, case: Case) -> float:
        features = read_graph(case.params["graph"]).features
        # By the root, since a large graph costs more, and is likelier to meet a known fault.
        return sum(1 / (1 + self._features[each]) for each in features) / len(features) ** 0.5
