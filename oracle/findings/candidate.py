"""A model as `oracle fix` would ship it. Each step maps one candidate to the next."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from oracle.core.change import Change, Reached, Site
from oracle.core.experiment import Experiment
from oracle.core.fix import BlockerFix
from oracle.execute.model_runner import ModelRunner
from oracle.route import Remedy
from oracle.worker import messages


@dataclass(frozen=True, eq=False)
class Candidate:
    file: str
    # The backend's settings, and the stage whose optimiser is off, if one is.
    settings: Mapping[str, Any] = field(default_factory=dict)
    experiment: Experiment | None = None
    # Whether a torch program has been made functional, and the changes since. A round's are one.
    functional: bool = False
    rounds: tuple[list[Change], ...] = ()
    reached: tuple[Reached, ...] = ()
    # What the editor said of the file, once it has been read.
    edited: messages.Edited = field(default_factory=messages.Edited)
    # For the report: what was mended, and the settings in words.
    mended: tuple[BlockerFix, ...] = ()
    told: tuple[str, ...] = ()

    def on(self, runner: ModelRunner) -> ModelRunner:
        return runner.changed(overrides=self.settings, experiment=self.experiment)

    def rewritten(
        self,
        remedies: Sequence[BlockerFix],
        rounds: Sequence[list[Change]],
        sites: dict[Change, list[Site]],
        edits: Sequence[messages.Edited],
    ) -> "Candidate":
        """`edits` are those of the rounds. `sites` are the nodes that the first round replaced."""
        mended, before, edited = [*self.mended], self.edited, edits[-1]
        added = edited.nodes - before.nodes, edited.seconds - before.seconds
        for each in remedies:
            # Two suspects may have one remedy, and it is told once.
            if found := sites.pop(each.changes[0], None):
                # The whole model tells the cost of an only change, or of one found on no piece.
                own = each.nodes * len(found), each.seconds * len(found)
                nodes, seconds = own if each.sites and len(rounds[0]) > 1 else added
                mended.append(replace(each, sites=found, nodes=nodes, seconds=seconds))
        return dataclasses.replace(
            self,
            file=edited.file,
            rounds=(*self.rounds, *rounds),
            reached=(*self.reached, *(each.reached for each in edits)),
            edited=edited,
            mended=(*mended,),
        )

    def with_setting(self, remedy: Remedy) -> "Candidate":
        settings = {**self.settings, remedy.setting: remedy.value}
        told = f"{remedy.setting}={remedy.value}, as in convert.py. {remedy.summary}"
        return dataclasses.replace(self, settings=settings, told=(*self.told, told))

    def without_optimiser(self, package: str, stage_number: int) -> "Candidate":
        told = f"the optimiser of {package} is off, as in convert.py"
        return dataclasses.replace(
            self, experiment=Experiment(stage_number), told=(*self.told, told)
        )
