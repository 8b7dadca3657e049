"""Lower a model that is right in float32, and keep in float32 the fewest layers that it needs."""

import dataclasses
import re
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from oracle.core.quantisation import FLOAT32, Cost
from oracle.report.words import counted
from oracle.runs.check_lossy import LossyCheck
from oracle.runs.check_route import RouteCheck

# One overflow may hide the next.
MOST_ROUNDS = 8


class PrecisionFixer:
    def __init__(self, passed: RouteCheck, float32_folder: str, folder: str) -> None:
        """`passed` has saved its file to `float32_folder`. `folder` is for temporary files."""
        self._passed, self._float32_folder, self._folder = passed, float32_folder, folder
        self._deadline = time.monotonic() + passed.options.budget
        # The nodes that stay in float32 for their range, and the layers that do for their cost.
        self._too_large: list[str] = []
        self._dearest: list[Cost] = []
        self.check, self.notes = self._lowered([]), list[str]()
        # How it failed with nothing kept, and the bytes of that file.
        self.before, self._least_size = "", 0

    def run(self) -> None:
        """`check` is then the last one."""
        self.before = self.check.judge().problem.partition(". `oracle fix`")[0]
        self._least_size = _size_of(self.check.output)
        for _ in range(MOST_ROUNDS if self.check.can_keep_float32 else 0):
            if time.monotonic() >= self._deadline or not self._keep_more():
                return
            shutil.rmtree(self.check.output)
            self.check = self._lowered(self._dearest)
            self.check.judge()

    @property
    def told(self) -> list[str]:
        """The settings, in words."""
        precision, found = self.check.cell.dtype, []
        if names := self._too_large:
            kinds = Counter(re.sub(r"^node_|[_\d]+$", "", name) or "other" for name in names)
            listed = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common(5))
            found.append(
                f"float32 for {counted(len(names), 'value')} that {precision} cannot hold, and the "
                f"ops that read them: {listed}{', and more' if len(kinds) > 5 else ''}"
            )
        if layers := self._dearest:
            found.append(
                f"float32 for the {counted(len(layers), 'layer')} that cost most, "
                f"from {layers[0].node} ({layers[0].op}) down"
            )
        if found:
            sizes = _size_of(self.check.output), self._least_size, _size_of(self._float32_folder)
            now, least, most = (f"{each / 1e6:.3g} MB" for each in sizes)
            found[-1] += f". The file has {now}: {least} with none kept, and {most} in float32"
        return found

    def _keep_more(self) -> bool:
        """False if that cannot help."""
        diagnosis = self.check.cell.diagnosis
        if diagnosis and diagnosis.answer == "overflow":
            new = [name for name in diagnosis.out_of_range if name not in self._too_large]
            self._too_large += new
            return bool(new)
        if diagnosis and diagnosis.answer == "too lossy" and not self._dearest:
            self._dearest = self._fewest_of(diagnosis.costs)
            return bool(self._dearest)
        return False

    def _fewest_of(self, costs: Sequence[Cost]) -> list[Cost]:
        """The dearest layers with which the loss is acceptable, by bisection. Empty if none do."""
        too_few, enough = 0, len(costs)
        # With all of them nothing is lowered, which is no remedy.
        while enough - too_few > 1 and time.monotonic() < self._deadline:
            count = (too_few + enough) // 2
            self.check.runner.say(f"trying float32 for the {counted(count, 'dearest layer')}")
            check = self._lowered(costs[:count])
            trial = check.trial()
            shutil.rmtree(check.output)
            if trial.failure:
                self.notes.append(f"with {count} layers in float32: {trial.failure.problem[:300]}")
            too_few, enough = (
                (count, enough) if trial.failure or trial.too_lossy else (too_few, count)
            )
        if enough == len(costs):
            self.notes.append(
                "no number of layers in float32, short of all, gave an acceptable loss"
            )
            return []
        return [*costs[:enough]]

    def _lowered(self, layers: Sequence[Cost]) -> LossyCheck:
        passed, settings = self._passed, dict(self._passed.runner.executor.overrides)
        names = [*self._too_large, *(name for layer in layers for name in layer.nodes)]
        if names:
            settings[FLOAT32] = ",".join(
                filter(None, [settings.get(FLOAT32), *dict.fromkeys(names)])
            )
        runner, cell = passed.runner.changed(overrides=settings), replace(passed.cell)
        own = dataclasses.replace(passed, runner=runner, cell=cell)
        return LossyCheck.after(own, self._float32_folder, tempfile.mkdtemp(dir=self._folder))


def _size_of(folder: str) -> int:
    return sum(each.stat().st_size for each in Path(folder).rglob("*") if each.is_file())
