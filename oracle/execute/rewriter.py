"""Have a worker rewrite a model, and hold the result to the model in the source framework."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from oracle.core.case import Case
from oracle.core.change import Change, Reached
from oracle.core.verdict import Reference
from oracle.discovery.sources import Source
from oracle.execute.pool import Pool
from oracle.execute.process import WorkerDied, answered
from oracle.judge.compare import combine, compare
from oracle.judge.model_outputs import as_real
from oracle.route import MODULES
from oracle.worker import messages


@dataclass
class Rewriter:
    pool: Pool
    # "torch", "tf" or "onnx".
    source: str
    # For the rewritten models.
    folder: str
    timeout: float
    user_rewrites: Sequence[Source] = ()
    # Whether each rewritten model is timed.
    timed: bool = True

    def edit(
        self,
        subject: messages.Subject,
        case: Case,
        changes: Sequence[Change] = (),
        all_options: bool = True,
        with_outputs: bool = True,
        packed: Sequence[Case] = (),
    ) -> messages.Edited:
        request = messages.Edit(
            subject,
            self.source,
            case,
            [*changes],
            self.folder,
            [*self.user_rewrites],
            all_options,
            with_outputs,
            self.timed,
            [*packed],
        )
        try:
            return self._request(request)
        except WorkerDied as death:
            return messages.Edited(problem=str(death).partition("\n")[0])

    def script(
        self, rounds: list[list[Change]], functional: bool, reached: Sequence[Reached] = ()
    ) -> str:
        own = [*self.user_rewrites]
        request = messages.WriteScript(self.source, rounds, functional, own, [*reached])
        return self._request(request).text

    def _request(self, request: Any) -> Any:
        fork = self.pool.rewriter(MODULES.get(self.source, self.source))
        return answered(fork.request(request, self.timeout))


def why_not_equivalent(edited: messages.Edited, reference: Reference) -> str:
    """Empty unless the rewritten model could not be made, or differs in its own framework."""
    if edited.problem:
        return edited.problem
    runs = enumerate(zip(reference.runs, edited.outputs, strict=False))
    judged = [pair for run, pair in runs if run not in reference.inconclusive]
    verdict = combine([compare(want, [*map(as_real, got)], {}) for want, got in judged])
    return f"it is not equivalent: {verdict.message}" if verdict.failed else ""
