"""Find a remedy for each suspect, on a piece of the model. The caller applies them to the whole."""

import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from oracle.core.change import Change, Site
from oracle.core.fix import BlockerFix
from oracle.core.model import Node
from oracle.core.rewrite import REMOVAL
from oracle.core.verdict import Verdict
from oracle.errors import OracleError
from oracle.execute.piece_runner import PieceRunner, subject_of
from oracle.execute.rewriter import Rewriter
from oracle.findings.match import Matcher
from oracle.findings.remedies import Attempt, RemedySearch
from oracle.findings.suspects import Suspect, SuspectSearch
from oracle.rewrites import PATTERN_BREAKING
from oracle.worker import messages

# Rewritten graphs that are tried for one suspect, and as many again that break a pattern.
TRIES = 16
# A later rewrite may bring a mended op back, so a remedy is applied this often at most.
USES = 3


@dataclass
class Mender:
    runner: PieceRunner
    rewriter: Rewriter
    matcher: Matcher
    search: SuspectSearch
    progress: Callable[[str], None]
    # The names of rewrites that were found not to be equivalent, and how.
    banned: dict[str, str] = field(default_factory=dict)
    # By the suspect's key. Each has its changes, if any help; its cost is for one node.
    _found: dict[str, BlockerFix] = field(default_factory=dict)
    # How often the changes of each suspect have been handed out.
    _used: Counter[str] = field(default_factory=Counter)
    # Those of the model as it is now for which nothing helps.
    unmended: dict[str, BlockerFix] = field(default_factory=dict)

    def next_remedies(self, nodes: Sequence[Node], whole: Verdict) -> list[BlockerFix]:
        """Empty once nothing more can be done about the model's failure."""
        self.unmended = {}
        for suspects in self.search.rounds(nodes, whole):
            # One that fails in another way may well work in its place, so it waits its turn.
            sure = [each for each in suspects if _is_at_fault(each, whole)]
            for some in (sure, [each for each in suspects if each not in sure]):
                if found := self._remedies(some, nodes):
                    return found
            same = [each for each in sure if each.verdict.symptom == whole.symptom]
            if not whole.silent and any(x.key in self.unmended for x in same):
                # The model's own error is explained, and a longer search would not mend it.
                break
        return []

    def by_error(self, options: Sequence[Change], whole: Verdict) -> list[BlockerFix]:
        """The first of these changes that is known to mend the error, and is yet untried."""
        for change in options:
            key = repr(change)
            if (
                change.error
                and change.error in whole.message
                and change.rewrite not in self.banned
                and not self._used[key]
            ):
                self._used[key] += 1
                problem = f"{whole.outcome} at stage {whole.stage}: {whole.message}"
                self._found[key] = BlockerFix(
                    ops=[change.op], problem=problem, sites=[], changes=[change]
                )
                return [self._found[key]]
        return []

    def wrong_alone(self, nodes: Sequence[Node]) -> list[Node]:
        """The nodes like those that give wrong values alone, and that no rewrite mends."""
        keys = [key for key, each in self.unmended.items() if each.problem.startswith("value")]
        return [each for each in nodes if repr([each.key]) in keys]

    def forget(self, rewrite: str, why: str, unused: Sequence[BlockerFix]) -> None:
        """Ban a rewrite. Its suspects get another, and the `unused` remedies are offered again."""
        self.banned[rewrite] = why
        for key, each in [*self._found.items()]:
            if any(each is other for other in unused):
                self._used[key] -= 1
            if any(x.rewrite == rewrite for x in each.changes):
                del self._found[key]

    def _remedies(self, suspects: list[Suspect], nodes: Sequence[Node]) -> list[BlockerFix]:
        found: list[BlockerFix] = []
        covered: set[int] = set()
        in_vain: list[list[int]] = [[]]
        for suspect in suspects:
            if self._used[suspect.key] >= USES or suspect.places[0] in covered:
                continue
            if suspect.key not in self._found:
                self._found[suspect.key] = self._described(suspect)
                for places in (x for x in (suspect.places, suspect.group) if x not in in_vain):
                    in_vain.append(places)
                    if self._mend(self._found[suspect.key], places, nodes, suspect):
                        covered.update(places)
                        break
            if self._found[suspect.key].changes:
                found.append(self._found[suspect.key])
                self._used[suspect.key] += 1
            else:
                self.unmended[suspect.key] = self._found[suspect.key]
        return found

    def _described(self, suspect: Suspect) -> BlockerFix:
        verdict, own = suspect.verdict, suspect.nodes
        fix = BlockerFix(
            ops=[each.op for each in own],
            problem=f"{verdict.outcome} at stage {verdict.stage}: {verdict.message}",
            sites=[Site(each.name, each.module, each.line) for each in own],
        )
        route = self.runner.executor.route.name
        if len(own) == 1 and (known := self.matcher.finding_of(own[0], verdict, route)):
            fix.cause, fix.title = known.of_cause.id, known.of_cause.title
        return fix

    def _mend(
        self, fix: BlockerFix, places: list[int], nodes: Sequence[Node], suspect: Suspect
    ) -> bool:
        ops = list(dict.fromkeys(nodes[place].op for place in places))
        self.progress(f"looking for a remedy for {', '.join(ops)}")
        try:
            piece = self.runner.piece(places, varied=True)
        except OracleError as error:
            fix.tried.append(f"it could not be cut out: {str(error).splitlines()[0]}")
            return False
        start, real = self.rewriter.edit(subject_of(piece), piece.case), piece.searched

        def run(attempt: Attempt) -> Verdict:
            self.search.check_time()
            is_gone = [x.order for x in attempt.changes] == [REMOVAL] and len(places) == 1
            if is_gone and piece.text and (suspect.is_named or attempt.name != "drop_no_op"):
                # No op is left to fail, and some converters refuse a graph that has none.
                return Verdict("pass")
            subject = messages.ModelFile(attempt.edited.file)
            return self.runner.executor.alone(subject, real.case, real.reference, fast=True)

        # Not for the nodes that only come along, such as those that read a size.
        start.options = [x for x in start.options if x.op in ops or x.op.partition(".")[2] in ops]
        search = RemedySearch(self.rewriter, piece.case, piece.reference, run, self.banned)
        kinds = [search.attempts(start, suspect.verdict)]
        if len(suspect.places) > 1:
            kinds.append(search.pattern_breakers(start, suspect.verdict))
        for attempt in itertools.chain(*(itertools.islice(each, TRIES) for each in kinds)):
            if attempt.passed:
                first = attempt.changes[0]
                fix.ops = [first.op] if first.order == PATTERN_BREAKING else ops
                fix.changes = attempt.changes
                fix.nodes = attempt.edited.nodes - start.nodes
                fix.seconds = attempt.edited.seconds - start.seconds
                return True
            why = f"rejected: {attempt.rejected}" if attempt.rejected else attempt.verdict.message
            fix.tried.append(f"{attempt.name}: {why.splitlines()[0][:200]}")
        return False


def _is_at_fault(suspect: Suspect, whole: Verdict) -> bool:
    alone = suspect.verdict
    is_refused = alone.outcome == "unsupported" and suspect.is_named
    return alone.silent or is_refused or alone.symptom == whole.symptom
