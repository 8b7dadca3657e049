"""The one search for the nodes that make a model fail on a route.

It offers suspects in rounds, from the cheapest to the dearest. `oracle check` cuts them out and
`oracle fix` mends them, and both then ask again, until the model passes.
"""

import dataclasses
import math
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from oracle.core.model import Node, Piece
from oracle.core.verdict import Verdict
from oracle.errors import OracleError
from oracle.execute.model_runner import ModelRunner
from oracle.findings.cutter import Cutter, Tried
from oracle.progress import count
from oracle.worker import messages

# Nodes that are converted together. Most pass, and a conversion has a fixed cost.
PACK = 6
FIRST_PREFIX = 16
# Seconds that a bisection allows a piece, beyond twice what the last one took to fail.
LEAST_PATIENCE = 3
# The field of a `Node` that nodes share if one of them is to stand for all.
Likeness = Literal["kind", "key"]


@dataclass(eq=False)
class Suspect:
    """A node that fails alone, or nodes that fail together and no longer do with one less."""

    cutter: Cutter
    places: list[int]
    verdict: Verdict
    piece: Piece
    # The model's own node that holds it, if it is in the body of a branch or a loop.
    around: Node | None = None

    @property
    def nodes(self) -> list[Node]:
        return [self.cutter.nodes[place] for place in self.places]

    @property
    def key(self) -> tuple[str, ...]:
        return tuple(each.key for each in self.nodes)

    @property
    def is_named(self) -> bool:
        """Whether its error names its op, as where a converter lacks the op."""
        names = {each.op.removeprefix("aten.").partition(".")[0] for each in self.nodes}
        return not names.isdisjoint(re.findall(r"(?<![\w\"])\w+", self.verdict.message))


@dataclass
class Search:
    """It remembers how each node did, since most of a model is the same after a change."""

    # The runs on which the whole model has failed. Pieces are judged on them.
    failing: list[int] = field(default_factory=list)
    # How many pieces have been run.
    pieces: int = 0
    # By their keys, the nodes on which no verdict was had, each with the reason.
    unchecked: dict[str, str] = field(default_factory=dict)
    # While a bisection is under way, the fewest nodes that it has seen to fail.
    narrowed: Sequence[Node] = ()
    # A node's key -> the last stage that it went through, or "" for a run -> how it did.
    _tried: dict[str, dict[str, Tried]] = field(default_factory=dict)

    def cutter(self, runner: ModelRunner, file: str, whole: Verdict, deadline: float) -> Cutter:
        """For a file of the model, which has just failed as `whole` says."""
        if whole.failed and whole.run not in self.failing:
            self.failing.append(whole.run)
        case = runner.source.focused(self.failing)
        recording = messages.RecordValues(file, runner.worker.folder, case)
        return Cutter(runner, recording, whole.stage, deadline)

    def run(self, cutter: Cutter, places: Sequence[int], until: str = "", **options: Any) -> Tried:
        self.pieces += 1
        return cutter.run(places, until, **options)

    def rounds(
        self, cutter: Cutter, among: Sequence[int], whole: Verdict, by: Sequence[Likeness]
    ) -> Iterator[Iterator[Suspect]]:
        """The caller stops at the first round that it can do something about."""
        # An error in a conversion needs neither the later stages nor a reference.
        until = "" if whole.stage == "run" else whole.stage
        for likeness in by:
            yield self.alone(cutter, _one_of_each(cutter, among, likeness), whole, until)
        if group := self._bisect(cutter, among, whole, until):
            # One of them may be silently wrong, and only so break the next one.
            yield self.alone(cutter, _one_of_each(cutter, group.places, "key"), whole, "")
            yield iter([group])
        for likeness in by if until else ():
            yield self.alone(cutter, _one_of_each(cutter, among, likeness), whole, "")

    def alone(
        self, cutter: Cutter, places: Sequence[int], whole: Verdict, until: str
    ) -> Iterator[Suspect]:
        """Those of these nodes that fail with nothing around them."""
        nodes = cutter.nodes
        waiting = [place for place in places if not self._known(nodes[place], until)]
        for done, place in enumerate(places):
            if place in waiting:
                count(f"{cutter.runner.name}: trying each node alone", done, len(places))
                self._try(cutter, waiting[:PACK], until)
                del waiting[:PACK]
            node = nodes[place]
            verdict, piece = self._known(node, until) or self.run(cutter, [place], until)
            if verdict.failed and _stage_number(cutter, verdict) < _stage_number(cutter, whole):
                # The model gets through that stage, so this comes from taking the node out of it.
                self.unchecked[node.key] = f"{node.name}, which converts only within the model"
            elif verdict.failed and piece:
                suspect = Suspect(cutter, [place], verdict, piece)
                yield from self._within(suspect) or [suspect]
            elif verdict.outcome == "unverified":
                self.unchecked[node.key] = f"{node.name}, of the op {node.op} ({verdict.message})"

    def _try(self, cutter: Cutter, pack: Sequence[int], until: str) -> None:
        together = self.run(cutter, pack, until, exposed=True)
        if together.verdict.outcome == "pass" or len(pack) == 1:
            for place in pack:
                self._tried.setdefault(cutter.nodes[place].key, {})[until] = together
        else:
            for place in pack:
                self._try(cutter, [place], until)

    def _known(self, node: Node, until: str) -> Tried | None:
        tried = self._tried.get(node.key, {})
        # A whole run, and any failure, tell all that a shorter try would.
        telling = (each for stage, each in tried.items() if not stage or each.verdict.failed)
        return tried.get(until) or next(telling, None)

    def _within(self, suspect: Suspect) -> list[Suspect]:
        """The nodes of a branch's or a loop's body that fail where the whole of it does."""
        (node,), whole = suspect.nodes, suspect.verdict
        # One that fails at a later stage may be why the converter stumbles earlier in the whole.
        later: list[Suspect] = []
        if node.has_body:
            with suppress(OracleError):
                body = suspect.cutter.inside(node)
                for found in self.rounds(body, body.places, whole, ["key"]):
                    failing = [dataclasses.replace(each, around=node) for each in found]
                    same = [
                        x for x in failing if x.verdict.silent or x.verdict.stage == whole.stage
                    ]
                    if same:
                        return same
                    later = later or failing
        return later

    def _bisect(
        self, cutter: Cutter, among: Sequence[int], wanted: Verdict, until: str, retries: int = 1
    ) -> Suspect | None:
        """Nodes that fail as `wanted` says, and that no longer do with one less."""
        last, patience = wanted, math.inf

        def fails(places: Sequence[int]) -> bool:
            nonlocal last, patience
            started = time.monotonic()
            count(f"{cutter.runner.name}: bisecting {len(places)} nodes", self.pieces)
            last = self.run(cutter, places, until, seconds=patience).verdict
            if _is_same(last, wanted) and until and wanted.outcome != "timeout":
                # Fewer nodes reach an error no later. A piece that gets past it may take minutes.
                patience = LEAST_PATIENCE + 2 * (time.monotonic() - started)
            if _is_same(last, wanted):
                self.narrowed = [cutter.nodes[place] for place in places]
            return _is_same(last, wanted)

        # Small pieces are cheap, and a model's first layer mostly has the fault of every layer.
        light = [place for place in among if not cutter.nodes[place].has_large_weights]
        sizes = [FIRST_PREFIX << n for n in range(len(light).bit_length())]
        prefixes = [light[:size] for size in sizes if size < len(light)]
        kept = next(filter(fails, [*prefixes, [*among]]), None)
        if kept is None:
            # Written as a piece, the same nodes may go wrong in another way.
            is_alike = retries and last.failed and last.stage == wanted.stage
            return self._bisect(cutter, among, last, until, retries - 1) if is_alike else None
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
        (verdict, piece), self.narrowed = self.run(cutter, kept), ()
        return Suspect(cutter, kept, verdict, piece) if verdict.failed and piece else None


def _one_of_each(cutter: Cutter, places: Sequence[int], likeness: Likeness) -> list[int]:
    first = {getattr(cutter.nodes[place], likeness): place for place in reversed(places)}
    return sorted(first.values())


def _is_same(verdict: Verdict, wanted: Verdict) -> bool:
    # A wrong shape in one place is a wrong value in another.
    return verdict.silent if wanted.silent else verdict.symptom == wanted.symptom


def _stage_number(cutter: Cutter, verdict: Verdict) -> int:
    names = [*(stage.name for stage in cutter.runner.executor.route.stages), "run"]
    return names.index(verdict.stage) if verdict.stage in names else -1
