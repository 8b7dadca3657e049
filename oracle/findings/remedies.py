"""Search the rewrites for some that make one failing graph pass. It serves ops and models alike."""

import itertools
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

from oracle.core.case import Case
from oracle.core.change import Change
from oracle.core.rewrite import DECOMPOSITION, REMOVAL
from oracle.core.verdict import Reference, Verdict
from oracle.execute.rewriter import Rewriter, why_not_equivalent
from oracle.rewrites import PATTERN_BREAKING
from oracle.worker import messages

# The most changes, one on top of another.
DEPTH = 4
# The fewest ops of a pattern that are parted from their neighbours, each in turn.
BREAKERS = 6


@dataclass
class Attempt:
    # In their order.
    changes: list[Change]
    edited: messages.Edited
    verdict: Verdict
    # Why it was not run on the route, if it was not.
    rejected: str = ""

    @property
    def passed(self) -> bool:
        return self.verdict.outcome == "pass"

    @property
    def name(self) -> str:
        return " then ".join(dict.fromkeys(each.rewrite for each in self.changes)) or "functional"


@dataclass
class RemedySearch:
    rewriter: Rewriter
    # The inputs on which a rewrite must be equivalent in the source framework.
    case: Case
    reference: Reference
    # The route's verdict on a rewritten graph.
    run: Callable[[Attempt], Verdict]
    # The names of rewrites that are not to be used.
    banned: Collection[str] = ()
    # Whether to try torch's decomposition only after the library, whose rewrites help more often.
    decomposes_last: bool = False
    # The attempts that did not pass.
    in_vain: list[Attempt] = field(default_factory=list)
    _seen: set[frozenset[Change]] = field(default_factory=set)

    def first(
        self, start: messages.Edited, failure: Verdict, tries: int, is_pattern: bool = False
    ) -> Attempt | None:
        """The first that passes. `start` is the graph with no change.

        Nodes that fail only together, as a pattern, get further tries at breaking that.
        """
        attempts = itertools.islice(self._attempts(start, failure), tries)
        most = max(tries, BREAKERS) if is_pattern else 0
        breakers = itertools.islice(self._pattern_breakers(start, failure), most)
        for attempt in itertools.chain(attempts, breakers):
            if attempt.passed:
                return attempt
            self.in_vain.append(attempt)
        return None

    def _attempts(self, start: messages.Edited, failure: Verdict) -> Iterator[Attempt]:
        """First each change alone. Then more on top of those that changed the failure."""
        waiting = [Attempt([], start, failure)]
        while waiting:
            before, further = waiting.pop(0), list[Attempt]()
            for change in self._ordered(before):
                attempt = self._attempt(before, change)
                yield attempt
                moved = attempt.verdict.message != before.verdict.message
                if attempt.verdict.failed and len(attempt.changes) < DEPTH:
                    if moved and before.changes:
                        # One blocker is gone and the next shows, so this is the way to go on.
                        further.insert(0, attempt)
                        waiting.append(before)
                        break
                    # An op that several others read is gone only once each of those is rewritten.
                    if moved or change.order == DECOMPOSITION or change.reads:
                        further.append(attempt)
            waiting[:0] = further

    def _pattern_breakers(self, start: messages.Edited, failure: Verdict) -> Iterator[Attempt]:
        """Each op in turn is parted from those that read it."""
        before = Attempt([], start, failure)
        for change in start.options:
            if change.order == PATTERN_BREAKING and change.rewrite not in self.banned:
                yield self._attempt(before, change)

    def _ordered(self, before: Attempt) -> list[Change]:
        """Those for an op that the error names come first."""
        words = set(re.findall(r"\w+", before.verdict.message))
        options = [
            each
            for each in before.edited.options
            if each.rewrite not in self.banned
            and each.order != PATTERN_BREAKING
            and frozenset([*before.changes, each]) not in self._seen
        ]
        return sorted(
            options,
            key=lambda each: (
                # The op's name without its namespace and overload. A Python operator has neither.
                words.isdisjoint(each.op.split(".")[1:2] or [each.op]),
                self.decomposes_last and each.order == DECOMPOSITION,
                bool(before.changes) and each.order == REMOVAL,
            ),
        )

    def _attempt(self, before: Attempt, change: Change) -> Attempt:
        changes = [*before.changes, change]
        self._seen.add(frozenset(changes))
        edited = self.rewriter.edit(messages.ModelFile(before.edited.file), self.case, [change])
        attempt = Attempt(changes, edited, Verdict("unverified"))
        attempt.rejected = why_not_equivalent(edited, self.reference)
        if not attempt.rejected:
            attempt.verdict = self.run(attempt)
        return attempt
