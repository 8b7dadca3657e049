"""Get verdicts on a model, and on pieces of it, from the workers."""

import dataclasses
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from oracle.backends import routes
from oracle.core.experiment import Experiment
from oracle.core.model import Piece
from oracle.core.precision import DEFAULT
from oracle.core.verdict import Verdict
from oracle.discovery.sources import Source
from oracle.errors import OracleError, UsageError
from oracle.execute.bounds import Bounds
from oracle.execute.executor import Executor
from oracle.execute.pool import Pool
from oracle.execute.process import WorkerDied
from oracle.frameworks.formats import framework_of
from oracle.judge import model_bound, whole_model
from oracle.worker import messages

SPEC = """import torch
from oracle import Spec
{}
piece = Spec("piece", inputs=dict, torch=lambda torch, p, **named: op(**named), error="exact")
"""
# No fault of a program raises these. A user, a scheduler or the kernel's memory limit sends them.
FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP")
# The route that gives a second opinion on ONNX's evaluator, with its optimiser off.
SECOND_OPINION = "torch.onnx.ort"
# The signature of a wrong output that only the evaluator vouches for.
DISPUTED = "disputed"


class PieceResult(NamedTuple):
    verdict: Verdict
    # None if it could not be cut out.
    piece: Piece | None = None


@dataclass
class LoadedModel:
    """The worker in which the model is loaded."""

    pool: Pool
    # The modules that read the model's format.
    readers: list[str]
    folder: str
    timeout: float

    def request(self, request: Any) -> Any:
        try:
            fork = [*map(self.pool.model, self.readers)][-1]
            # The recorded values are dear to compute again, however much memory they take.
            keep = isinstance(request, messages.RecordValues | messages.Cut)
            reply = dataclasses.replace(fork, keep=keep).request(request, self.timeout)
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
    # The source model with its right outputs, and the file that pieces are cut from.
    source: Piece
    graph_file: str
    executor: Executor
    # The stage at which the whole model failed.
    failed_at: str = ""
    runs: int = 0
    # The runs on which the whole model has failed. Pieces are judged on them.
    failing: list[int] = field(default_factory=list)
    bounds: Bounds = field(init=False)

    def __post_init__(self) -> None:
        self.bounds = Bounds(self.model.request, self.graph_file, self.model.folder, self.source)

    @property
    def framework(self) -> str:
        """Whose ops the pieces have: "torch", "tf" or "onnx"."""
        return framework_of(self.graph_file)

    @property
    def recording(self) -> messages.RecordValues:
        return messages.RecordValues(
            self.graph_file, self.model.folder, self.source.focused(self.failing)
        )

    def run_whole(
        self, piece: Piece, output: str = "", experiment: Experiment | None = None
    ) -> Verdict:
        """`piece` is the source, or a file that was made from it."""
        verdict = self._run(piece, "", output, experiment)
        verdict = self._confirmed(verdict, piece if output else self.source)
        verdict = whole_model.qualified(verdict, piece, self.executor.route.keeps_state)
        self.failed_at = verdict.stage
        if verdict.failed and verdict.run not in self.failing:
            self.failing.append(verdict.run)
        if verdict.outcome != "pass" and not verdict.notes:
            return replace(verdict, notes=piece.reference.notes)
        return verdict

    def piece(
        self,
        places: Collection[int],
        static: bool = False,
        judged: bool = True,
        outputs: Sequence[str] = (),
        varied: bool = False,
    ) -> Piece:
        request = messages.Cut(self.recording, sorted(places), static, judged, [*outputs], varied)
        return self.model.request(request)

    def cut(
        self,
        places: Collection[int],
        static: bool = False,
        until: str = "",
        seconds: float = math.inf,
    ) -> PieceResult:
        limit = self.executor.timeout
        try:
            self.executor.timeout = min(limit, seconds)
            piece = self.piece(places, static, judged=not until)
            verdict = self._confirmed(self._run(piece, until), piece)
        except OracleError as error:
            return PieceResult(_not_cut(str(error).partition("\n")[0]))
        finally:
            self.executor.timeout = limit
        if verdict.stage in {"build", "export", "trace"} - {self.failed_at}:
            # The model as a whole got through that stage, so this is a fault of the cutting.
            return PieceResult(_not_cut(verdict.message))
        if (file := piece.file or piece.weights) and not verdict.failed:
            Path(file).unlink()
        return PieceResult(verdict, piece)

    def _run(
        self, piece: Piece, until: str, output: str = "", experiment: Experiment | None = None
    ) -> Verdict:
        self.runs += 1
        for _ in range(2):
            verdict = self._judged(self.executor, piece, until, output, experiment)
            if verdict.outcome != "crash" or verdict.signature not in FROM_OUTSIDE:
                break
        else:
            return Verdict(
                "unverified",
                message=f"the worker was killed from outside ({verdict.signature}), twice. "
                "The machine may be out of memory: free some, or pass smaller inputs",
            )
        # A bound that is too wide has its reason here, and the judge gives only a general one.
        if piece.unprovable and not verdict.failed and (verdict.stage or verdict.outcome == "pass"):
            return replace(verdict, outcome="unverified", message=piece.unprovable)
        if piece.unstable and verdict.silent:
            return replace(verdict, outcome="unverified", message=piece.unstable)
        return verdict

    def _judged(
        self,
        executor: Executor,
        piece: Piece,
        until: str,
        output: str,
        experiment: Experiment | None,
    ) -> Verdict:
        case, reference, unexplained = piece.case, piece.reference, ""

        def examine(outputs: list[list[np.ndarray]]) -> None:
            nonlocal unexplained
            self.bounds.complete(reference, outputs, executor.route.narrows_in(case.precision))
            if reference.probes and case.precision != DEFAULT:
                unexplained = model_bound.why_unexplained(reference.runs, outputs, case.precision)

        verdict = executor.alone(
            subject_of(piece),
            case,
            reference,
            until=until,
            output=output,
            experiment=experiment,
            examine=examine,
        )
        if unexplained and verdict.outcome == "pass":
            return replace(verdict, outcome="unverified", message=unexplained)
        return verdict

    def _confirmed(self, verdict: Verdict, source: Piece) -> Verdict:
        """ONNX's evaluator is wrong on some ops, so no backend is blamed on its word alone."""
        if not verdict.silent or not self.graph_file.lower().endswith(".onnx"):
            return verdict
        backend, route = routes()[SECOND_OPINION]
        other = Executor(self.model.pool, backend, route, self.executor.timeout)
        try:
            second = self._judged(other, source, "", "", Experiment(len(route.stages)))
        except OracleError as error:
            second = Verdict("unverified", message=str(error))
        # Where it fails only later, it has agreed with the evaluator on the run in question.
        if second.outcome == "pass" or (second.failed and second.run > verdict.run):
            return verdict
        how = (
            "disagrees with it too"
            if second.silent
            else f"gave no second opinion ({second.message})"
        )
        message = (
            f"the backend disagrees with ONNX's evaluator, but ONNX Runtime with its optimiser off "
            f"{how}, so either may be wrong: pass the file's source with --against. "
            f"{verdict.message}"
        )
        return replace(verdict, outcome="unverified", message=message, signature=DISPUTED)


def subject_of(piece: Piece) -> messages.Subject:
    if not piece.text:
        return messages.ModelFile(piece.file)
    source = Source("piece", "piece.py", SPEC.format(piece.text))
    return messages.SpecCall(source, "piece", weights=piece.weights)


def _not_cut(why: str) -> Verdict:
    return Verdict(outcome="unverified", message=f"it could not be cut out: {why}")
