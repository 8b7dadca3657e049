"""The runs of a lossy file beside its source's: what they have lost, and which need a diagnosis."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from oracle.core.calling import steps_of
from oracle.core.model import Piece
from oracle.core.quantisation import OutputLoss, SourceRun
from oracle.errors import UsageError
from oracle.judge import loss, quanta
from oracle.judge.exceptions import summary
from oracle.judge.model_outputs import as_real
from oracle.worker.messages import RunResult

# A probe is diagnosed if it is so many times as far off as the user's inputs, up to so many.
SUSPICIOUS, MOST_PROBES = 3, 6
# A file need not hold values that are so many times the user's, or so small a share of them.
LARGER, SMALLER = 4, 1 / 256


@dataclass
class LossyRuns:
    # The source, in its own names and order; and the file, in its own.
    source: Piece
    whole: Piece
    result: RunResult

    @cached_property
    def given(self) -> list[int]:
        """The runs on the user's inputs."""
        probes = self.whole.reference.probes
        return [run for run in range(len(self.result.runs)) if run not in probes]

    @cached_property
    def losses(self) -> list[OutputLoss]:
        """On the user's inputs, and on the steps of a sequence. Empty with no source."""
        reference = self.whole.reference
        steps = [run for run in reference.steps if self._has_outputs(run)]
        runs = [*map(self._rows, dict.fromkeys([*self.given, *steps]))] if reference.runs else []
        outputs = reference.runs[0] if runs else []
        is_alone = len(outputs) == 1 and outputs[0].value.ndim == 2
        return [
            loss.loss_of(each.path, [pairs[place] for pairs in runs], is_alone)
            for place, each in enumerate(outputs)
        ]

    def metric(self, function: Callable[..., Any]) -> float:
        """The mean of the user's own measure, over their sets of inputs."""
        found, wants_inputs = [], len(inspect.signature(function).parameters) > 2
        for run in self.given:
            right = self.whole.reference.runs[run]
            sides = [each.value.astype(each.dtype) for each in right], self._got(run)
            names = [".".join(map(str, steps_of(each.path))) for each in right]
            arguments = [dict(zip(names, x, strict=True)) if x[1:] else x[0] for x in sides]
            try:
                value = function(
                    *arguments, *([self.source.case.runs[run]] if wants_inputs else [])
                )
                found.append(float(value if isinstance(value, Real) else np.asarray(value).item()))
            except Exception as error:
                raise UsageError(
                    f"--metric: {summary(error)}. It gets the source's outputs, then the file's, "
                    "and perhaps the inputs, and it returns one number"
                ) from None
        return float(np.mean(found))

    def to_diagnose(self, least_probes: int) -> list[int]:
        """The first run and the worst of the user's; then the probes that are furthest off."""
        if not self.whole.reference.runs:
            return self.given
        worst = max(self.given, key=self._deviations.__getitem__)
        chosen = [*dict.fromkeys([0, worst])]
        # On values that are far too large, any file may be far off, so one such probe will do.
        fitting = [run for run in self._comparable if self._must_fit(run)]
        larger = [run for run in self._comparable if run not in fitting]
        for runs, most in ((fitting, MOST_PROBES - 1), (larger, 1)):
            found: dict[str, int] = {}
            for run in sorted(runs, key=self._suspicion, reverse=True):
                is_wanted = self._suspicion(run) > SUSPICIOUS or len(found) < least_probes
                if is_wanted and not self.whole.case.hidden_calls(run):
                    found.setdefault(self.whole.labels[run] or str(run), run)
            chosen += [*found.values()][:most]
        return chosen

    def astray_step(self) -> int | None:
        """A step whose state cannot be read, and that is further off than all its calls explain."""
        case = self.whole.case
        hidden = (run for run in self._comparable if case.hidden_calls(run))
        return next(
            (x for x in hidden if self._suspicion(x) > SUSPICIOUS * len(case.sequence(x))), None
        )

    def source_run(self, run: int, activations: str) -> SourceRun:
        right = self.whole.reference.runs[run] if self.whole.reference.runs else []
        return SourceRun(
            [each.value for each in right],
            [self._unpadded(run, each.path, each.value) for each in right],
            self._got(run),
            len(self.whole.case.sequence(run)),
            activations,
            is_given=run in self.given,
            must_fit=self._must_fit(run),
        )

    @cached_property
    def _comparable(self) -> list[int]:
        """The probes, but for tiny values, beside which a constant that has vanished is large."""
        probes = self.whole.reference.probes if self.whole.reference.runs else []
        return [
            run
            for run in probes
            if self._has_outputs(run) and not any(0 < each < SMALLER for each in self._sizes(run))
        ]

    @cached_property
    def _deviations(self) -> dict[int, tuple[float, ...]]:
        found = {}
        for run in (*self.given, *self._comparable):
            each = [loss.deviations(*pair) for pair in self._rows(run)]
            found[run] = tuple(np.max(each, 0))
        return found

    def _suspicion(self, run: int) -> float:
        usual = np.max([self._deviations[each] for each in self.given], 0) + quanta.FLOAT_OP
        return float(np.max(self._deviations[run] / usual))

    def _must_fit(self, run: int) -> bool:
        return max(self._sizes(run), default=1) <= LARGER

    def _sizes(self, run: int) -> list[float]:
        """For each float input, its largest value over the largest of the user's."""

        def largest(name: str, runs: list[int]) -> float:
            arrays = (np.abs(self.source.case.runs[each][name]) for each in runs)
            return max(float(x.max(initial=0, where=np.isfinite(x))) for x in arrays)

        floats = [name for name, x in self.source.case.runs[0].items() if x.dtype.kind == "f"]
        return [largest(name, [run]) / (largest(name, self.given) or 1) for name in floats]

    def _has_outputs(self, run: int) -> bool:
        return not any(each.failure for each in self.result.runs[run])

    def _got(self, run: int) -> list[np.ndarray]:
        return [as_real(each.array) for each in self.result.runs[run]]

    def _unpadded(self, run: int, path: str, right: np.ndarray) -> np.ndarray | None:
        return loss.unpadded(self.source.case.runs[run], path, right.shape)

    def _rows(self, run: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each output, the file's values and the source's."""
        pairs = []
        for got, want in zip(self._got(run), self.whole.reference.runs[run], strict=True):
            kept = self._unpadded(run, want.path, want.value)
            pairs.append((loss.as_rows(got, kept), loss.as_rows(want.value, kept)))
        return pairs
