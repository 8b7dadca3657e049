"""Export a module again and again, with an edit for each line at which that fails."""

import re
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec.structs import replace

from oracle.core import refusal as kinds
from oracle.core.refusal import Refusal
from oracle.frameworks.refusals.edits import SourceEdit, edits_at, is_loop
from oracle.frameworks.refusals.patch import tree_of
from oracle.frameworks.torch_branches import is_caught, own_line
from oracle.frameworks.torch_live import LiveModule
from oracle.generate.size_space import Guard
from oracle.judge.exceptions import summary

# The most exports that are tried, besides one for each line that has been mended.
MOST_TRIES = 16
ON_DATA = re.compile(r"data.?dependent", re.IGNORECASE)
ON_SIZES = re.compile(r"constraints violated|specialized it to be a constant", re.IGNORECASE)
STRICT = "a strict export, which follows the bytecode"


class Obstacle(NamedTuple):
    refusal: Refusal
    # Any of these may remove it.
    edits: list[SourceEdit]


class Mender:
    def __init__(
        self,
        live: LiveModule,
        export: Callable[[], Any],
        frozen: Callable[[Any], Sequence[Guard]],
        seconds: float,
    ) -> None:
        """`frozen` gives the guards of a program on whose other side it is not the module."""
        self._live, self._export, self._frozen = live, export, frozen
        self._deadline, self._tried = time.monotonic() + seconds, set[frozenset[SourceEdit]]()
        # The lines that were mended, and then the one that could not be, if there is one.
        self.refusals: list[Refusal] = []
        # The error of the module as it is, if it has one.
        self.error: Exception | None = None
        # The first program that could be made, with what it took. It may have frozen a branch.
        self._first: tuple[Any, list[SourceEdit], list[Refusal]] | None = None

    def run(self) -> Any:
        """The program, or None. The live module is left with the edits that it needs."""
        program, live = self._search([], []), self._live
        if program is None and self._first:
            program, live.edits, self.refusals = self._first
        elif program is None and time.monotonic() < self._deadline:
            live.edits, live.is_strict = [], True
            with suppress(Exception):
                program = self._export()
                self.refusals = [replace(self.refusals[0], remedy=STRICT)]
            live.is_strict = program is not None
        return program

    def _search(self, edits: list[SourceEdit], mended: list[Refusal]) -> Any:
        self._tried.add(frozenset(edits))
        self._live.edits = edits
        try:
            program = self._export()
        except Exception as error:
            self.error = self.error if edits else error
            obstacle = self._explained(error)
        else:
            if not (guards := self._frozen(program)):
                self.refusals = mended
                return program
            # An edit for a size may be what is wrong, and then this program is no better than none.
            if not (self._first or any(x.kind == kinds.SIZE_BRANCH and x.text for x in edits)):
                self._first = program, edits, mended
            message = f"the export holds only while {guards[0].text}"
            obstacle = _at_guards(guards, Refusal(kinds.SIZE_BRANCH, guards[0].line, message))
        is_new = obstacle.refusal.line and all(x.line != obstacle.refusal.line for x in mended)
        if not self.refusals or (is_new and len(mended) >= len(self.refusals)):
            self.refusals = [*mended, obstacle.refusal]
        for edit in obstacle.edits:
            is_spent = len(self._tried) > MOST_TRIES + 3 * len(self.refusals)
            if is_spent or time.monotonic() >= self._deadline:
                break
            if frozenset([*edits, edit]) in self._tried or any(_clash(edit, x) for x in edits):
                continue
            told = refusal_of(edit, obstacle.refusal.message)
            if (program := self._search([*edits, edit], [*mended, told])) is not None:
                return program
        return None

    def _explained(self, error: Exception) -> Obstacle:
        # What follows a message's first sentence is advice for torch's own developers.
        message = summary(error).partition(". (")[0]
        text = "\n".join(map(repr, _chain(error)))
        if ON_SIZES.search(text):
            # The error names no line. An export that may fix sizes has a guard with that line.
            guards = self._live.note_guards(self._live.guards_at(self._live.exported_on))
            fixing = [each for each in guards if "==" in each.text] or guards
            line = fixing[0].line if fixing else ""
            return _at_guards(fixing, Refusal(kinds.FIXED_SIZE, line, message))
        frames = _frames_of(error)
        frame = next(filter(own_line, reversed(frames)), None)
        if not (frame and frame.lineno and ON_DATA.search(text)):
            return Obstacle(Refusal(kinds.OTHER, own_line(frame), message), [])
        tree = tree_of(frame.filename)
        if is_loop(tree, frame.lineno):
            return Obstacle(Refusal(kinds.LOOP, own_line(frame), message), [])
        edits = [*edits_at(frame.filename, tree, frame.lineno, on_sizes=False)]
        if is_caught(frames):
            # An exception that the model catches is one side of a branch.
            edits = [each for each in edits if each.kind != kinds.CHECK]
        # Of several calls on one line, the one that raised comes first.
        edits.sort(
            key=lambda each: (
                each.kind == kinds.NUMBER and each.span[:2] != (frame.lineno, frame.colno)
            )
        )
        kind = edits[0].kind if edits else kinds.DATA
        return Obstacle(Refusal(kind, own_line(frame), message), edits)


def refusal_of(edit: SourceEdit, message: str) -> Refusal:
    line = own_line(traceback.FrameSummary(edit.file, edit.span[0], ""))
    return Refusal(edit.kind, line, message, edit.remedy)


def _at_guards(guards: Sequence[Guard], refusal: Refusal) -> Obstacle:
    places = (re.match(r"(.*?):(\d+)(: |$)", each.line) for each in guards)
    lines = dict.fromkeys((each[1], int(each[2])) for each in places if each)
    edits = [x for file, line in lines for x in edits_at(file, tree_of(file), line, on_sizes=True)]
    return Obstacle(refusal, edits)


def _clash(one: SourceEdit, other: SourceEdit) -> bool:
    """Two edits of one test or one call."""
    is_same_test = one.span[0] == other.span[0] and bool(one.predicate or other.predicate)
    return one.file == other.file and (one.span == other.span or is_same_test)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _frames_of(error: Exception) -> list[traceback.FrameSummary]:
    """From the outermost."""
    frames: list[traceback.FrameSummary] = []
    for each in _chain(error):
        frames += traceback.extract_tb(each.__traceback__)
        # Inside a `torch.cond` the code is read and not run, so its frames are recorded apart.
        frames += getattr(each, "real_stack", None) or ()
    return frames
