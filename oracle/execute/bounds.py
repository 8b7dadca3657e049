"""Complete the bounds of a model's probes, where an output needs that.

A probe's bound starts from a few patterns of rounding errors. More can only widen it, so an
output that is within it has passed, and only one that is not costs the other patterns.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oracle.core.model import Piece
from oracle.core.verdict import Measured, Reference
from oracle.judge.compare import compare
from oracle.judge.model_outputs import as_real
from oracle.worker import messages


@dataclass
class Bounds:
    # Asks the worker in which the model is loaded.
    request: Callable[[Any], Any]
    file: str
    folder: str
    source: Piece

    def complete(
        self,
        reference: Reference,
        outputs: Sequence[Sequence[np.ndarray]],
        narrows: Mapping[str, str],
    ) -> None:
        """`reference` is the source's, perhaps with its outputs in another order. It is changed."""
        for run, (expected, actual) in enumerate(zip(reference.runs, outputs, strict=False)):
            actual = [*map(as_real, actual)]
            if run in reference.inconclusive or not compare(expected, actual, narrows).silent:
                continue
            if run in reference.provisional:
                self._measure(reference, run)
            if run not in reference.inconclusive and compare(expected, actual, narrows).silent:
                # The first wrong run is the verdict.
                return

    def _measure(self, reference: Reference, run: int) -> None:
        case, paths = self.source.case, [each.path for each in self.source.reference.runs[run]]
        earlier = [case.runs[each] for each in case.history.get(run, ())]
        measured: Measured = self.request(
            messages.Measure(self.file, self.folder, case.runs[run], earlier, paths, case.precision)
        )
        by_path = {each.path: each for each in measured.expected}
        for want in reference.runs[run]:
            want.bound, want.selection = by_path[want.path].bound, by_path[want.path].selection
        reference.provisional.remove(run)
        if measured.is_unstable:
            reference.inconclusive.append(run)
