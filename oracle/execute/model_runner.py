"""Get one route's verdict on a model, or on a piece of it."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import replace

from oracle.backends import routes
from oracle.core.experiment import Experiment
from oracle.core.model import Piece
from oracle.core.verdict import Verdict
from oracle.discovery.sources import Source
from oracle.errors import OracleError
from oracle.execute.bounds import complete_bounds
from oracle.execute.executor import Executor, HeadStart
from oracle.execute.model_worker import ModelWorker
from oracle.frameworks.formats import ModelFormat, format_of
from oracle.judge import whole_model
from oracle.progress import log
from oracle.worker import messages

SPEC = """import torch
from oracle import Spec
{}
piece = Spec("piece", inputs=dict, torch=lambda torch, p, **named: op(**named), error="exact")
"""
# No fault of a program raises these. A user, a scheduler or the kernel's memory limit sends them.
FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP")
# The signature of a wrong output that only the source's evaluator vouches for.
DISPUTED = "disputed"


@dataclass(frozen=True)
class ModelRunner:
    # The route's, as the user sees it.
    name: str
    worker: ModelWorker
    # The source model with its right outputs.
    source: Piece
    executor: Executor

    @property
    def format(self) -> ModelFormat:
        return format_of(self.source.file)

    def changed(self, **fields: Any) -> "ModelRunner":
        """With these fields of its executor."""
        return dataclasses.replace(self, executor=dataclasses.replace(self.executor, **fields))

    def say(self, text: str) -> None:
        log.info("%s: %s", self.name, text)

    def run_whole(self, piece: Piece, output: str = "", start: HeadStart | None = None) -> Verdict:
        """`piece` is the source, or a file that was made from it. It is saved to `output`."""
        verdict = self._run(piece, output=output, head_start=start)
        verdict = self._confirmed(verdict, piece if output else self.source)
        route = self.executor.route
        verdict = whole_model.qualified(verdict, piece, route.keeps_state or verdict.has_state)
        if verdict.outcome == "pass":
            verdict.limits = [*verdict.limits, *whole_model.narrowed_inputs(piece, route.narrows)]
        if verdict.outcome != "pass" and not verdict.notes:
            return replace(verdict, notes=piece.reference.notes)
        return verdict

    def run_piece(self, piece: Piece, until: str = "") -> Verdict:
        return self._confirmed(self._run(piece, until=until), piece)

    def _run(self, piece: Piece, **options: Any) -> Verdict:
        for _ in range(2):
            verdict = self._judged(self.executor, piece, **options)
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

    def _judged(self, executor: Executor, piece: Piece, **options: Any) -> Verdict:
        case, reference = piece.case, piece.reference

        def examine(outputs: list[list[np.ndarray]]) -> None:
            complete_bounds(self.worker, self.source, reference, outputs, executor.route.narrows)

        return executor.alone(subject_of(piece), case, reference, examine=examine, **options)

    def _confirmed(self, verdict: Verdict, source: Piece) -> Verdict:
        """ONNX's evaluator is wrong on some ops, so no backend is blamed on its word alone."""
        if not (verdict.silent and self.format.second_opinion):
            return verdict
        backend, route = routes()[self.format.second_opinion]
        unoptimised = Experiment(len(route.stages))
        other = Executor(
            self.worker.pool, backend, route, self.executor.timeout, {}, {}, unoptimised
        )
        try:
            second = self._judged(other, source)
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
            f"the backend disagrees with ONNX's evaluator, but {backend.label()} with its "
            f"optimiser off {how}, so either may be wrong: pass the file's source with "
            f"--against. {verdict.message}"
        )
        return replace(verdict, outcome="unverified", message=message, signature=DISPUTED)


def subject_of(piece: Piece) -> messages.Subject:
    if not piece.text:
        return messages.ModelFile(piece.file)
    source = Source("piece", "piece.py", SPEC.format(piece.text))
    return messages.SpecCall(source, "piece", weights=piece.weights)
