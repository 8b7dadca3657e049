"""The nodes of a failing model that also fail alone, from the cheapest search to the dearest."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from oracle.core.model import Node
from oracle.core.verdict import Verdict
from oracle.execute.piece_runner import PieceRunner
from oracle.findings.blockers import BlockerSearch
from oracle.findings.budget import OutOfBudget

# Nodes that are converted together. Most pass, and a conversion has a fixed cost.
PACK = 6


@dataclass
class Suspect:
    places: list[int]
    nodes: list[Node]
    verdict: Verdict
    # The same with the failing nodes around them, where there are any.
    group: list[int] = field(default_factory=list)

    @property
    def is_named(self) -> bool:
        """Whether its error names its op, as where a converter lacks the op."""
        names = {each.op.removeprefix("aten.").partition(".")[0] for each in self.nodes}
        return not names.isdisjoint(re.findall(r"(?<![\w\"])\w+", self.verdict.message))

    @property
    def key(self) -> str:
        return repr([each.key for each in self.nodes])


@dataclass
class SuspectSearch:
    """It remembers how each node did, since most of a model is the same after a change."""

    runner: PieceRunner
    progress: Callable[[str], None]
    # By `time.monotonic`.
    deadline: float
    # (a node's key, the last stage that it went through) -> its verdict
    _verdicts: dict[tuple[str, str], Verdict] = field(default_factory=dict)

    def rounds(self, nodes: Sequence[Node], whole: Verdict) -> Iterator[list[Suspect]]:
        """The caller stops at the first list that it can do something about."""
        search = BlockerSearch(nodes, self.runner.cut, self.progress, self.deadline)
        until = "" if whole.stage == "run" else whole.stage
        # A node that is silently wrong may be what breaks the conversion of a later one.
        for stage in dict.fromkeys([until, ""]):
            for label in ("kind", "key"):
                first = {getattr(nodes[p], label): p for p in reversed(search.places)}
                places = sorted(first.values())
                self._try(search, places, stage)
                failing = [p for p in places if self._counts(self._known(nodes[p], stage), whole)]
                kinds = {nodes[place].kind for place in failing}
                yield [
                    Suspect([p], [nodes[p]], self._known(nodes[p], stage), _around(nodes, p, kinds))
                    for p in failing
                ]
        if found := search.bisect(whole, until):
            yield [Suspect(found.places, [nodes[p] for p in found.places], found.tried.verdict)]

    def check_time(self) -> None:
        if time.monotonic() > self.deadline:
            raise OutOfBudget

    def _try(self, search: BlockerSearch, places: list[int], stage: str) -> None:
        new = [p for p in places if (search.nodes[p].key, stage) not in self._verdicts]
        # A node that fails before `stage` fails without one too.
        new = [p for p in new if not self._known(search.nodes[p], stage).failed]
        for start in range(0, len(new), PACK):
            self.progress(
                f"trying nodes {start + 1} to {min(start + PACK, len(new))} of {len(new)}"
            )
            pack = new[start : start + PACK]
            verdict = search.cut(pack, stage).verdict
            for place in pack:
                is_settled = verdict.outcome == "pass" or len(pack) == 1
                alone = verdict if is_settled else search.cut([place], stage).verdict
                self._verdicts[search.nodes[place].key, stage] = alone

    def _known(self, node: Node, stage: str) -> Verdict:
        earlier = (v for (key, _), v in self._verdicts.items() if key == node.key and v.failed)
        return self._verdicts.get((node.key, stage)) or next(earlier, Verdict("unverified"))

    def _counts(self, alone: Verdict, whole: Verdict) -> bool:
        """An error at a stage that the model gets through comes from taking the node out of it."""
        stages = ["start", *(each.name for each in self.runner.executor.route.stages), "run"]
        return alone.failed and alone.stage not in stages[: stages.index(whole.stage)]


def _around(nodes: Sequence[Node], place: int, kinds: set[str]) -> list[int]:
    """The connected nodes of these kinds, and the reshapes that end them. Empty if there is one."""
    among = [p for p, node in enumerate(nodes) if node.kind in kinds]
    group, waiting = {place}, [place]
    while waiting:
        node = nodes[waiting.pop()]
        for other in (p for p in among if p not in group):
            if {*node.outputs} & {*nodes[other].inputs} or {*node.inputs} & {*nodes[other].outputs}:
                group.add(other)
                waiting.append(other)
    made = {name for each in group for name in nodes[each].outputs}
    group |= {p for p, x in enumerate(nodes) if "view" in x.op and not made.isdisjoint(x.inputs)}
    return sorted(group) if len(group) > 1 else []
