"""Get verdicts on a model, and on pieces of it, from the workers."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from oracle.core.model import Piece
from oracle.core.verdict import Reference, Verdict
from oracle.discovery.sources import Source
from oracle.errors import OracleError, UsageError
from oracle.execute.executor import Executor
from oracle.execute.pool import Pool
from oracle.execute.process import WorkerDied
from oracle.worker import messages

SPEC = """import torch
from oracle import Spec
{}
piece = Spec("piece", inputs=dict, torch=lambda torch, p, **named: op(**named), error="exact")
"""


class PieceResult(NamedTuple):
    verdict: Verdict
    # None if it could not be cut out.
    piece: Piece | None = None


@dataclass
class LoadedModel:
    """The worker in which the model is loaded."""

    pool: Pool
    # The module that reads the model's format.
    reader: str
    folder: str
    timeout: float

    def request(self, request: Any) -> Any:
        try:
            reply = self.pool.model(self.reader).request(request, self.timeout)
        except WorkerDied as death:
            raise OracleError(f"the source framework gave no reference: {death}") from None
        if isinstance(reply, messages.BadModel):
            raise UsageError(reply.message)
        if isinstance(reply, messages.OracleFault):
            raise OracleError(reply.message)
        return reply


@dataclass
class PieceRunner:
    model: LoadedModel
    whole: Piece
    executor: Executor
    runs: int = 0

    @property
    def without_reference(self) -> Piece:
        return Piece(self.whole.case, Reference(), self.whole.file)

    def run(self, piece: Piece, until: str = "") -> Verdict:
        self.runs += 1
        subject: messages.Subject = messages.ModelFile(piece.file)
        if piece.text:
            source = Source("piece", "piece.py", SPEC.format(piece.text))
            subject = messages.SpecCall(source, "piece", weights=piece.weights)
        return self.executor.alone(subject, piece.case, piece.reference, until=until)

    def cut(self, places: Collection[int], static: bool = False, until: str = "") -> PieceResult:
        request = messages.Cut(
            self.without_reference, sorted(places), self.model.folder, static, judged=not until
        )
        try:
            piece = self.model.request(request)
            verdict = self.run(piece, until)
        except OracleError as error:
            return PieceResult(_unverified(str(error).partition("\n")[0]))
        if verdict.stage in ("build", "export"):
            # The model as a whole was exported, so this is a fault of the cutting.
            return PieceResult(_unverified(verdict.message))
        if (file := piece.file or piece.weights) and not verdict.failed:
            Path(file).unlink()
        return PieceResult(verdict, piece)


def _unverified(why: str) -> Verdict:
    return Verdict(outcome="unverified", message=f"it could not be cut out: {why}")
