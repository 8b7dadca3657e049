"""Get verdicts on a model, and on pieces of it, from the workers."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from oracle.check import data
from oracle.engine.assess import assess, failed, unjudgeable
from oracle.engine.pool import Pool
from oracle.errors import OracleError, UsageError
from oracle.judge.verdict import Truth, Verdict
from oracle.route import Backend, Route
from oracle.sources import Source
from oracle.worker import messages
from oracle.worker.process import Died

SPEC = """import torch
from oracle import Spec
{}
piece = Spec("piece", inputs=dict, torch=lambda torch, p, **named: op(**named), error="exact")
"""


class Tried(NamedTuple):
    verdict: Verdict
    # None if it could not be cut out.
    piece: data.Piece | None = None


@dataclass
class Model:
    """The worker in which the model is loaded."""

    pool: Pool
    # The module that reads the model's format.
    reader: str
    folder: str
    timeout: float

    def ask(self, request: Any) -> Any:
        try:
            reply = self.pool.model(self.reader).ask(request, self.timeout)
        except Died as death:
            raise OracleError(f"the source framework gave no reference: {death}") from None
        if isinstance(reply, data.Refusal):
            raise UsageError(reply.message)
        if isinstance(reply, messages.Blunder):
            raise OracleError(reply.message)
        return reply


@dataclass
class Runner:
    model: Model
    whole: data.Piece
    backend: Backend
    route: Route
    runs: int = 0

    def run(self, piece: data.Piece, until: str = "") -> Verdict:
        """With `until`, a piece passes once it is through that stage."""
        if piece.text:
            source = Source("piece", "piece.py", SPEC.format(piece.text))
            return self.judge(
                piece,
                messages.Run(
                    source,
                    "piece",
                    self.route.name,
                    [piece.case],
                    until=until,
                    weights=piece.weights,
                ),
            )
        return self.judge(piece, messages.RunFile(piece.file, self.route.name, piece.case, until))

    def judge(self, piece: data.Piece, request: messages.Run | messages.RunFile) -> Verdict:
        self.runs += 1
        if reason := unjudgeable(self.route, piece.case, piece.truth):
            return Verdict(outcome="unverified", message=reason)
        try:
            ran = self.model.pool.target(self.backend, self.route).ask(request, self.model.timeout)
        except Died as death:
            # An earlier piece may have damaged the worker's memory, so see it crash a fresh one.
            return self.judge(piece, request) if death.used else failed(death.failure)
        if isinstance(ran, messages.Blunder):
            raise OracleError(ran.message)
        assert isinstance(ran, messages.Ran)
        if request.until:
            return failed(ran.failure) if ran.failure else Verdict(outcome="pass")
        return assess(self.route, piece.case, piece.truth, ran, slice(None))

    def cut(self, places: Collection[int], static: bool = False, until: str = "") -> Tried:
        whole = data.Piece(self.whole.case, Truth(), self.whole.file)
        request = data.Cut(whole, sorted(places), self.model.folder, static, judged=not until)
        try:
            piece = self.model.ask(request)
            verdict = self.run(piece, until)
        except OracleError as error:
            return Tried(_unverified(str(error).partition("\n")[0]))
        if verdict.stage in ("build", "export"):
            # The model as a whole was exported, so this is a fault of the cutting.
            return Tried(_unverified(verdict.message))
        if (file := piece.file or piece.weights) and not verdict.failed:
            Path(file).unlink()
        return Tried(verdict, piece)


def _unverified(why: str) -> Verdict:
    return Verdict(outcome="unverified", message=f"it could not be cut out: {why}")
