"""Find what makes a model fail: single nodes, or else small groups of them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

from oracle.core.model import Node
from oracle.core.verdict import Verdict
from oracle.execute.piece_runner import PieceResult

# Subgraphs that are searched for, after the single nodes.
SUBGRAPHS = 3
FIRST_PREFIX = 16


class Cutter(Protocol):
    def __call__(self, places: Collection[int], *, until: str = "") -> PieceResult: ...


@dataclass
class Candidate:
    # What fails with nothing around it.
    places: list[int]
    tried: PieceResult
    # Those nodes, and all that are like them.
    everywhere: set[int]
    confirmed: bool = False


class BlockerSearch:
    def __init__(self, nodes: Sequence[Node], cut: Cutter, progress: Callable[[str], None]) -> None:
        self.nodes, self.cut, self.progress = nodes, cut, progress
        self.places = [place for place, node in enumerate(nodes) if not node.computes_sizes]
        self.candidates: list[Candidate] = []
        self.notes: list[str] = []

    def run(self, whole: Verdict) -> None:
        rest = self._search(whole)
        for candidate in self.candidates:
            others = [each for each in self.candidates if each is not candidate]
            back = self._without(others) if others else whole
            # Where the rest still fails, a suspect must at least change how it does.
            candidate.confirmed = back.failed and (
                rest.outcome == "pass"
                or (rest.failed and not back.silent and back.symptom != rest.symptom)
            )
        if not self.candidates:
            self.notes.append("no part of the graph fails as the whole model does")
        elif rest.outcome == "pass":
            self.notes.append("with the blockers cut out, the rest of the model is equivalent")
        else:
            self.notes.append(
                f"with the blockers cut out, the rest is {rest.outcome}: {rest.message}"
            )

    def _search(self, whole: Verdict) -> Verdict:
        """Collect suspects until the rest of the model passes. Returns the verdict on the rest."""
        rest, subgraphs = whole, 0
        swept: set[str] = set()
        while rest.failed:
            found = len(self.candidates)
            # An error in a conversion needs neither the later stages nor a reference.
            until = "" if rest.stage == "run" else rest.stage
            if not swept & {until, ""}:
                swept.add(until)
                self._try_nodes(self._left(self.candidates), until)
            elif subgraphs < SUBGRAPHS and (subgraph := self._bisect(rest, until)):
                subgraphs += 1
                if "" not in swept:
                    # One of them may be silently wrong, and only so break the next one.
                    keys = {self.nodes[place].key for place in subgraph.places}
                    alike = [p for p in self._left(self.candidates) if self.nodes[p].key in keys]
                    self._try_nodes(alike, "")
                if len(self.candidates) == found:
                    self.candidates.append(subgraph)
            else:
                break
            if len(self.candidates) > found:
                rest = self._without(self.candidates)
        return rest

    def _try_nodes(self, among: Sequence[int], until: str) -> None:
        alike: dict[str, list[int]] = {}
        for place in among:
            alike.setdefault(self.nodes[place].key, []).append(place)
        found: dict[object, Candidate] = {}
        unchecked = []
        for done, places in enumerate(alike.values()):
            node = self.nodes[places[0]]
            self.progress(f"node {done + 1} of {len(alike)}: {node.op}")
            tried = self.cut(places[:1], until=until)
            if tried.verdict.failed:
                # One op that fails in one way is one blocker, however many nodes have it.
                new = Candidate(places[:1], tried, set())
                found.setdefault((node.op, tried.verdict.symptom), new).everywhere.update(places)
            elif tried.verdict.outcome == "unverified":
                unchecked.append(f"{node.name} ({tried.verdict.message})")
        self.candidates += found.values()
        if unchecked:
            self.notes.append(
                f"{len(unchecked)} nodes were not verified alone, such as {unchecked[0]}"
            )

    def _left(self, candidates: Sequence[Candidate]) -> list[int]:
        return [p for p in self.places if not any(p in each.everywhere for each in candidates)]

    def _without(self, candidates: Sequence[Candidate]) -> Verdict:
        left = self._left(candidates)
        self.progress(f"the model without {len(self.places) - len(left)} of its nodes")
        return self.cut(left).verdict if left else Verdict(outcome="pass")

    def _bisect(self, wanted: Verdict, until: str) -> Candidate | None:
        """A set of nodes that fails as `wanted` does, and that no longer does with one less."""

        def fails(places: Sequence[int]) -> bool:
            self.progress(f"bisecting: {len(places)} nodes")
            verdict = self.cut(places, until=until).verdict
            # A wrong shape in one place is a wrong value in another.
            return verdict.silent if wanted.silent else verdict.symptom == wanted.symptom

        left = self._left(self.candidates)
        # Small pieces are cheap, and a model's first layer mostly has the fault of every layer.
        light = [place for place in left if not self.nodes[place].has_large_weights]
        sizes = [FIRST_PREFIX << n for n in range(len(light).bit_length())]
        prefixes = [light[:size] for size in sizes if size < len(light)]
        kept = next(filter(fails, [*prefixes, left]), None)
        if kept is None:
            return None
        chunk = (len(kept) + 1) // 2
        while True:
            start, before = 0, len(kept)
            while start < len(kept):
                smaller = kept[:start] + kept[start + chunk :]
                if smaller and fails(smaller):
                    kept = smaller
                else:
                    start += chunk
            if chunk == 1 and len(kept) == before:
                break
            chunk = (min(chunk, len(kept)) + 1) // 2
        tried = self.cut(kept)
        if not tried.verdict.failed:
            return None
        # The last node is where the others meet, so cutting it and its likes parts them everywhere.
        last = self.nodes[kept[-1]].key
        return Candidate(kept, tried, {place for place in left if self.nodes[place].key == last})
