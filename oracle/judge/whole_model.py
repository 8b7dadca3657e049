"""What a verdict on a model's runs says about its converted file."""

from collections.abc import Iterator, Mapping

import numpy as np
from msgspec.structs import replace

from oracle.core.model import Piece
from oracle.core.verdict import Verdict


def narrowed_inputs(whole: Piece, narrows: Mapping[str, str]) -> Iterator[str]:
    """A limit for each integer input that the runtime holds in fewer bits."""
    for name, array in whole.case.runs[0].items():
        narrow = np.dtype(narrows.get(array.dtype.name, array.dtype))
        if array.dtype.kind == "i" and narrow.itemsize < array.dtype.itemsize:
            yield (
                f"the runtime holds {name} as {narrow}, so its values must fit in that. "
                "No larger one was judged"
            )


def qualified(verdict: Verdict, whole: Piece, keeps_state: bool) -> Verdict:
    """A file that has lost state or a branch is not verified, whatever these runs gave."""
    passed = verdict.outcome == "pass"
    if whole.state and not keeps_state and (passed or verdict.run in whole.case.history):
        message = (
            f"the model keeps state in {whole.state}, and a file of this route has none, so it is "
            "right only on the first call. `oracle fix` ships a module's or a Keras layer's state"
        )
        return Verdict("unverified", message=message)
    frozen = (
        f"the trace has frozen what the inputs' values decide at {whole.frozen}. "
        "Write that with tensor ops, such as torch.where"
    )
    if whole.frozen and (passed or verdict.run in whole.reference.probes):
        return Verdict("unverified", message=frozen)
    if whole.frozen and verdict.silent:
        verdict = replace(verdict, notes=[*verdict.notes, frozen])
    if verdict.failed and verdict.run in whole.reference.differing:
        verdict = replace(verdict, notes=[*verdict.notes, whole.mismatch])
    if verdict.failed and verdict.stage == "run" and any(whole.labels[verdict.run :][:1]):
        return replace(verdict, message=f"on {whole.labels[verdict.run]}: {verdict.message}")
    return verdict
