"""Find what makes a model fail: single nodes, or else small groups of them."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from oracle.core.model import Node
from oracle.core.verdict import Verdict
from oracle.execute.piece_runner import PieceResult
from oracle.findings.budget import OutOfBudget

# Subgraphs that are searched for, after the single nodes.
SUBGRAPHS = 3
FIRST_PREFIX = 16


class Cutter(Protocol):
    def __call__(self, places: Collection[int], *, until: str, seconds: float) -> PieceResult: ...


@dataclass
class Candidate:
    # What fails with nothing around it.
    places: list[int]
    tried: PieceResult
    # Those nodes, and all that are like them.
    everywhere: set[int]
    confirmed: bool = False
    # Later nodes that fail only on the overflow that they are fed.
    downstream: set[int] = field(default_factory=set)


class BlockerSearch:
    """If it is stopped, `candidates` has what it had found."""

    def __init__(
        self, nodes: Sequence[Node], cut: Cutter, progress: Callable[[str], None], deadline: float
    ) -> None:
        """`deadline` is by `time.monotonic`. After it, the search raises `OutOfBudget`."""
        self.nodes, self.progress, self._cut, self._deadline = nodes, progress, cut, deadline
        self.places = [place for place, node in enumerate(nodes) if not node.computes_sizes]
        self.candidates: list[Candidate] = []
        self.notes: list[str] = []
        self._converts = False
        # While a bisection is under way, the fewest nodes that it has seen to fail.
        self.narrowed: Sequence[int] = ()

    def cut(self, places: Collection[int], until: str = "") -> PieceResult:
        if (left := self._deadline - time.monotonic()) > 0:
            result = self._cut(places, until=until, seconds=left)
            if result.verdict.outcome != "timeout" or time.monotonic() < self._deadline:
                return result
        raise OutOfBudget

    @property
    def unfinished(self) -> list[str]:
        """A note on a bisection that was stopped, if one was."""
        nodes = [self.nodes[place] for place in self.narrowed]
        if not nodes:
            return []
        ends = [f"{n.name} ({n.module or n.op})" for n in (nodes[0], nodes[-1])]
        return [f"the failure was narrowed to {len(nodes)} nodes, from {ends[0]} to {ends[1]}"]

    def try_each_node(self) -> None:
        self._try_nodes(self.places, "")

    def run(self, whole: Verdict) -> None:
        self._converts = whole.stage == "run"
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
            elif subgraphs < SUBGRAPHS and (subgraph := self.bisect(rest, until)):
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
            if tried.verdict.failed and self._converts and tried.verdict.stage != "run":
                # It converts in the model, so this error comes from taking it out of its place.
                unchecked.append(f"{node.name}, which converts only within the model")
            elif tried.verdict.silent and found and tried.piece and tried.piece.input_overflows:
                self.candidates[-1].downstream.update(places)
            elif tried.verdict.failed:
                # One op that fails in one way is one blocker, however many nodes have it.
                if (key := (node.op, tried.verdict.symptom)) not in found:
                    found[key] = Candidate(places[:1], tried, set())
                    self.candidates.append(found[key])
                    self.progress(f"{node.name} fails alone: {tried.verdict.message[:200]}")
                found[key].everywhere.update(places)
            elif tried.verdict.outcome == "unverified":
                unchecked.append(f"{node.name}, of the op {node.op} ({tried.verdict.message})")
        if unchecked:
            self.notes.append(
                f"{len(unchecked)} nodes were not verified alone, such as {unchecked[0]}"
            )

    def _left(self, candidates: Sequence[Candidate]) -> list[int]:
        gone = {place for each in candidates for place in each.everywhere | each.downstream}
        return [place for place in self.places if place not in gone]

    def _without(self, candidates: Sequence[Candidate]) -> Verdict:
        left = self._left(candidates)
        self.progress(f"the model without {len(self.places) - len(left)} of its nodes")
        return self.cut(left).verdict if left else Verdict(outcome="pass")

    def bisect(self, wanted: Verdict, until: str, is_retry: bool = False) -> Candidate | None:
        """A set of nodes that fails as `wanted` does, and that no longer does with one less."""

        # That of the last piece that was tried.
        verdict = wanted

        def fails(places: Sequence[int]) -> bool:
            nonlocal verdict
            self.progress(f"bisecting: {len(places)} nodes")
            verdict = self.cut(places, until=until).verdict
            # A wrong shape in one place is a wrong value in another.
            is_same = verdict.silent if wanted.silent else verdict.symptom == wanted.symptom
            self.narrowed = places if is_same else self.narrowed
            return is_same

        left = self._left(self.candidates)
        # Small pieces are cheap, and a model's first layer mostly has the fault of every layer.
        light = [place for place in left if not self.nodes[place].has_large_weights]
        sizes = [FIRST_PREFIX << n for n in range(len(light).bit_length())]
        prefixes = [light[:size] for size in sizes if size < len(light)]
        kept = next(filter(fails, [*prefixes, left]), None)
        if kept is None:
            # Written as a piece, the same nodes may go wrong in another way.
            is_alike = verdict.failed and verdict.stage == wanted.stage and not is_retry
            return self.bisect(verdict, until, is_retry=True) if is_alike else None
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
        tried, self.narrowed = self.cut(kept), ()
        if not tried.verdict.failed:
            return None
        # The last node is where the others meet, so cutting it and its likes parts them everywhere.
        last = self.nodes[kept[-1]].key
        return Candidate(kept, tried, {place for place in left if self.nodes[place].key == last})
