"""Cut pieces from one graph of a model, and run them on a route."""

import dataclasses
import math
import time
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from oracle.core.model import Cut, Node, Piece
from oracle.core.verdict import Verdict
from oracle.errors import OracleError
from oracle.execute.model_runner import ModelRunner
from oracle.findings.budget import OutOfBudget
from oracle.worker import messages

# The stages that only capture a graph. A piece that fails there has been cut badly.
CAPTURING = ("build", "export", "trace")


class Tried(NamedTuple):
    verdict: Verdict
    # None if it could not be cut out. Its file is kept only if it failed.
    piece: Piece | None = None


@dataclass(frozen=True)
class Cutter:
    runner: ModelRunner
    recording: messages.RecordValues
    # The stage at which the whole model failed.
    failed_at: str
    # By `time.monotonic`. After it, running a piece raises `OutOfBudget`.
    deadline: float

    @cached_property
    def graph(self) -> messages.Nodes:
        return self.runner.worker.request(self.recording)

    @property
    def nodes(self) -> list[Node]:
        return self.graph.nodes

    @property
    def places(self) -> list[int]:
        """Arithmetic on sizes is left out, since it goes along with the nodes that use it."""
        return [place for place, node in enumerate(self.nodes) if not node.computes_sizes]

    def inside(self, node: Node) -> "Cutter":
        """For the body of a branch or a loop."""
        recording = replace(self.recording, inside=(*self.recording.inside, node.name))
        return dataclasses.replace(self, recording=recording)

    def piece(self, places: Collection[int], **options: Any) -> Piece:
        """`options` are those of a `Cut`."""
        cut = Cut(sorted(places), **options)
        return self.runner.worker.request(messages.CutPiece(self.recording, cut))

    def run(
        self, places: Collection[int], until: str = "", seconds: float = math.inf, **options: Any
    ) -> Tried:
        """With `until`, the piece passes once it is through that stage."""
        limit = min(self.runner.executor.timeout, self.time_left(), seconds)
        # A piece that is cut short does not count as a hang of the backend.
        deaths = Counter[str]() if limit == seconds else self.runner.executor.deaths
        runner = self.runner.changed(timeout=limit, deaths=deaths)
        try:
            piece = self.piece(places, judged=not until, **options)
            verdict = runner.run_piece(piece, until)
        except OracleError as error:
            return _not_cut(str(error))
        if verdict.outcome == "timeout":
            self.time_left()
        if verdict.stage in CAPTURING and verdict.stage != self.failed_at:
            return _not_cut(verdict.message)
        if (file := piece.file or piece.weights) and not verdict.failed:
            for each in Path(file).parent.glob(f"{Path(file).name}*"):
                each.unlink()
        return Tried(verdict, piece)

    def time_left(self) -> float:
        """Raises if there is none."""
        if (left := self.deadline - time.monotonic()) <= 0:
            raise OutOfBudget
        return left


def _not_cut(why: str) -> Tried:
    first_line = why.partition("\n")[0]
    return Tried(Verdict("unverified", message=f"it could not be cut out: {first_line}"))
