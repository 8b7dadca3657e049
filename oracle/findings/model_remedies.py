"""Find a remedy for each suspect, on a piece of the model. The caller applies them to the whole."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from textwrap import shorten

from oracle.core.change import Change, Site
from oracle.core.fix import BlockerFix
from oracle.core.rewrite import REMOVAL
from oracle.core.verdict import Verdict
from oracle.errors import OracleError
from oracle.execute.model_runner import subject_of
from oracle.execute.rewriter import Rewriter
from oracle.findings.cutter import Cutter
from oracle.findings.match import Matcher
from oracle.findings.remedies import Attempt, RemedySearch
from oracle.findings.search import Search, Suspect
from oracle.judge.op_table import plain_name
from oracle.rewrites import PATTERN_BREAKING
from oracle.worker import messages

# Rewritten graphs that are tried for one suspect, and as many again that break a pattern.
TRIES = 16
# A later rewrite may bring a mended op back, so a remedy is applied this often at most.
USES = 3


@dataclass
class ModelRemedies:
    search: Search
    rewriter: Rewriter
    matcher: Matcher
    # The names of rewrites that are not to be used, and why.
    banned: dict[str, str] = field(default_factory=dict)
    # The suspects in the model as it is now for which nothing helps.
    unmended: list[tuple[Suspect, BlockerFix]] = field(default_factory=list)
    # By the suspect's key. Each has its changes, if any help; its cost is for one node.
    _found: dict[object, BlockerFix] = field(default_factory=dict)
    # How often the changes of each suspect have been handed out.
    _used: Counter[object] = field(default_factory=Counter)

    def by_search(self, cutter: Cutter, whole: Verdict) -> list[BlockerFix]:
        """Empty once nothing more can be done about the model's failure."""
        self.unmended = []
        for found in self.search.rounds(cutter, cutter.places, whole, ["kind", "key"]):
            # One that fails in another way may well work in its place, so it waits its turn.
            suspects = [*found]
            sure = [each for each in suspects if _is_at_fault(each, whole)]
            for some in (sure, [each for each in suspects if each not in sure]):
                if remedies := self._remedies(some, suspects):
                    return remedies
            if not whole.silent and any(
                x.verdict.symptom == whole.symptom for x, _ in self.unmended
            ):
                # The model's own error is explained, and a longer search would not mend it.
                break
        return []

    def by_error(self, options: Sequence[Change], whole: Verdict) -> list[BlockerFix]:
        """The first of these changes that is known to mend the error, and is yet untried."""
        for change in options:
            is_new = change.rewrite not in self.banned and not self._used[change]
            if is_new and change.error and change.error in whole.message:
                self._used[change] += 1
                fix = BlockerFix(ops=[change.op], problem=whole.problem, sites=[], changes=[change])
                return [self._found.setdefault(change, fix)]
        return []

    def ban(self, rewrite: str, why: str, unused: Sequence[BlockerFix]) -> None:
        """Its suspects get another, and the `unused` remedies are offered again."""
        self.banned[rewrite] = why
        for key, each in [*self._found.items()]:
            if any(each is other for other in unused):
                self._used[key] -= 1
            if any(x.rewrite == rewrite for x in each.changes):
                del self._found[key]

    def _remedies(self, suspects: list[Suspect], failing: Sequence[Suspect]) -> list[BlockerFix]:
        found: list[BlockerFix] = []
        covered: set[str] = set()
        tried: list[list[int]] = [[]]
        for suspect in suspects:
            if self._used[suspect.key] >= USES or suspect.nodes[0].name in covered:
                continue
            if suspect.key not in self._found:
                fix = self._found[suspect.key] = self._described(suspect)
                groups = [(suspect.places, False), (_with_neighbours(suspect, failing), False)]
                for places, spanning in (*groups, (_with_adjacent_nodes(suspect), True)):
                    if places not in tried and self._mend(fix, places, suspect, spanning):
                        covered.update(suspect.cutter.nodes[place].name for place in places)
                        break
                    tried.append(places)
            if (fix := self._found[suspect.key]).changes:
                found.append(fix)
                self._used[suspect.key] += 1
            elif not any(fix is other for _, other in self.unmended):
                self.unmended.append((suspect, fix))
        return found

    def _described(self, suspect: Suspect) -> BlockerFix:
        verdict, own = suspect.verdict, suspect.nodes
        sites = [Site(each.name, each.module, each.line) for each in own]
        fix = BlockerFix(ops=[each.op for each in own], problem=verdict.problem, sites=sites)
        route = suspect.cutter.runner.executor.route.name
        if known := self.matcher.finding_among(own, verdict, route):
            fix.cause, fix.title = known.of_cause.id, known.of_cause.title
            fix.advice = known.workaround or known.of_cause.workaround
        return fix

    def _mend(self, fix: BlockerFix, places: list[int], suspect: Suspect, spanning: bool) -> bool:
        """With `spanning`, only rewrites of several nodes are tried first."""
        cutter = suspect.cutter
        ops = list(dict.fromkeys(cutter.nodes[place].op for place in places))
        cutter.runner.say(f"looking for a remedy for {', '.join(ops)}")
        try:
            piece = cutter.piece(places, varied=True)
        except OracleError as error:
            fix.tried.append(f"it could not be cut out: {str(error).splitlines()[0]}")
            return False
        start, real = self.rewriter.edit(subject_of(piece), piece.case), piece.searched

        def run(attempt: Attempt) -> Verdict:
            cutter.time_left()
            is_gone = [x.order for x in attempt.changes] == [REMOVAL] and len(places) == 1
            if is_gone and piece.text and (suspect.is_named or attempt.name != "drop_no_op"):
                # No op is left to fail, and some converters refuse a graph that has none.
                return Verdict("pass")
            subject = messages.ModelFile(attempt.edited.file)
            return cutter.runner.executor.alone(subject, real.case, real.reference, fast=True)

        def is_own(op: str) -> bool:
            """Not one of the nodes that only come along, such as those that read a size."""
            return op in ops or op.partition(".")[2] in ops

        start.options = [x for x in start.options if is_own(x.op) and (x.reads or not spanning)]
        search = RemedySearch(self.rewriter, piece.case, piece.reference, run, self.banned)
        found = search.first(start, suspect.verdict, TRIES, is_pattern=len(suspect.places) > 1)
        for attempt in search.in_vain:
            why = (attempt.rejected or attempt.verdict.message).splitlines()[0]
            (fix.rejected if attempt.rejected else fix.tried).append(
                shorten(f"{attempt.name}: {why}", 240)
            )
        if found:
            first = found.changes[0]
            fix.ops = [first.op] if first.order == PATTERN_BREAKING else ops
            fix.changes, fix.nodes = found.changes, found.edited.nodes - start.nodes
            fix.seconds = found.edited.seconds - start.seconds
            fix.declined = []
        elif places == suspect.places:
            offered = {each.rewrite for each in start.options}
            reasons = [x for op, each in start.declined.items() if is_own(op) for x in each.items()]
            fix.declined = [f"{name}: {why}" for name, why in reasons if name not in offered]
        elif spanning:
            # A rewrite of a neighbour is for this suspect if its reason names the suspect's op.
            own = {plain_name(each.op) for each in suspect.nodes}
            for name, why in (x for each in start.declined.values() for x in each.items()):
                is_meant = not own.isdisjoint(map(plain_name, re.findall(r"\w+", why)))
                if is_meant and f"{name}: {why}" not in fix.declined:
                    fix.declined.append(f"{name}: {why}")
        return bool(found)


def _is_at_fault(suspect: Suspect, whole: Verdict) -> bool:
    alone = suspect.verdict
    is_refused = alone.outcome == "unsupported" and suspect.is_named
    return alone.silent or is_refused or alone.symptom == whole.symptom


def _with_adjacent_nodes(suspect: Suspect) -> list[int]:
    """With the nodes that make what it reads, and those that read what it makes."""
    read = {name for node in suspect.nodes for name in node.inputs}
    made = {name for node in suspect.nodes for name in node.outputs}
    nodes = suspect.cutter.nodes
    adjacent = [
        x for x in suspect.cutter.places if read & {*nodes[x].outputs} or made & {*nodes[x].inputs}
    ]
    return sorted({*suspect.places, *adjacent})


def _with_neighbours(suspect: Suspect, failing: Sequence[Suspect]) -> list[int]:
    """With the failing nodes that it touches, and the reshapes at their ends. Empty if none."""
    nodes, kinds = suspect.cutter.nodes, {each.nodes[0].kind for each in failing}
    among = [place for place, node in enumerate(nodes) if node.kind in kinds]
    group, waiting = {*suspect.places}, [*suspect.places]
    while waiting:
        node = nodes[waiting.pop()]
        for other in (place for place in among if place not in group):
            if {*node.outputs} & {*nodes[other].inputs} or {*node.inputs} & {*nodes[other].outputs}:
                group.add(other)
                waiting.append(other)
    made = {name for each in group for name in nodes[each].outputs}
    read = {name for each in group for name in nodes[each].inputs}
    views = [(place, node) for place, node in enumerate(nodes) if "view" in node.op]
    group |= {place for place, node in views if made & {*node.inputs} or read & {*node.outputs}}
    return sorted(group) if len(suspect.places) == 1 < len(group) else []
