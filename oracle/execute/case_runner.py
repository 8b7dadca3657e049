"""Get verdicts on one spec's cases on one route: each only once, and packed where that is safe."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from oracle.core.case import Case
from oracle.core.product import Product
from oracle.core.quantisation import PER_CHANNEL, SCHEME
from oracle.core.verdict import Reference, Verdict
from oracle.execute.assess import is_nested, unjudgeable
from oracle.execute.executor import Executor
from oracle.execute.options import Options
from oracle.execute.references import LARGE_CASE, References
from oracle.judge.ordinary import data_dtype, why_edge
from oracle.spec import Spec
from oracle.worker import messages

# A pack that fails is split into packs of this size, and those into single cases. Halving
# would convert every case five more times when refusals are common.
SMALL_PACK = 8


@dataclass
class CaseRunner:
    executor: Executor
    references: References
    options: Options
    # The name of the rewrite that runs in place of the spec's call, if one does.
    rewrite: str = ""
    # By case id.
    finished: dict[str, Verdict] = field(default_factory=dict)
    # By case id: what the search for a workaround has found from that case.
    searched: dict[str, Any] = field(default_factory=dict)
    # Whether a case is expected to raise or crash, which would fail its whole pack.
    expects_error: Callable[[Case], bool] = lambda case: False
    # The ids of the cases in each graph that gave several verdicts.
    packs: list[list[str]] = field(default_factory=list)
    # Verdicts asked for.
    requested: int = 0
    used_fast: bool = False

    def verdict(self, case: Case, alone: bool = False) -> Verdict:
        """Without `alone`, the verdict from a pack or at the fast settings will do."""
        self.requested += alone
        verdict = self.finished.get(case.id)
        # A hang is not waited for a second time.
        if verdict is None or (alone and not verdict.alone and verdict.outcome != "timeout"):
            fast = not alone and self._fast()
            reference = self.reference(case)
            verdict = self.executor.alone(
                self.subject,
                case,
                reference,
                fast=fast,
                expects_crash=self.expects_error(case),
            )
            verdict = self.finished[case.id] = replace(
                verdict, alone=not fast, edge=why_edge(case, reference)
            )
        return verdict

    def replay(self, case: Case, expected: Callable[[Verdict], bool]) -> None:
        """A known case was confirmed at default settings, so it needs those only if it differs."""
        if expected(verdict := self.verdict(case)):
            self.finished[case.id] = replace(verdict, alone=True)

    def verdicts(self, cases: Sequence[Case]) -> list[Verdict]:
        self.requested += len(cases)
        new = [case for case in cases if case.id not in self.finished]
        kinds = defaultdict(list)
        for case, reference in zip(new, self.references.of(self.executor.route, new), strict=True):
            if self._is_packable(case, reference):
                quantiser = (
                    case.params.get(x.format(case.precision)) for x in (SCHEME, PER_CHANNEL)
                )
                kinds[len(case.runs), case.precision, *quantiser].append((case, reference))
        for alike in kinds.values():
            for pack in chunks(alike, self.options.pack):
                self._run_pack(pack)
        return [*map(self.verdict, cases)]

    def repeat(self, packs: Iterable[Sequence[Case]]) -> None:
        """Run the very graphs of an earlier run, whose products may be kept."""
        for pack in packs:
            if not all(case.id in self.finished for case in pack):
                references = self.references.of(self.executor.route, pack)
                self._run_pack([*zip(pack, references, strict=True)])

    def product(self, cases: list[Case], count: int) -> Product | None:
        return self.executor.product(self.subject, cases, count)

    def reference(self, case: Case) -> Reference:
        return self.references.of(self.executor.route, [case])[0]

    def edge(self, case: Case) -> str:
        """What makes `case` an edge case, without running it on the route."""
        known = self.finished.get(case.id)
        return known.edge if known else why_edge(case, self.reference(case))

    def again(self, case: Case, executor: Executor) -> Verdict:
        """Convert and run the case anew, on an executor that may hold an experiment."""
        self.requested += 1
        executor = dataclasses.replace(executor, products=None)
        return executor.alone(self.subject, case, self.reference(case))

    @property
    def spec(self) -> Spec:
        return self.references.entry.spec

    @property
    def subject(self) -> messages.SpecCall:
        return messages.SpecCall(self.references.entry.source, self.spec.name, self.rewrite)

    def _fast(self) -> bool:
        self.used_fast = self.options.fast and bool(self.executor.backend.fast_note)
        return self.used_fast

    def _is_packable(self, case: Case, reference: Reference) -> bool:
        # A spec's own pass or converter makes claims about the graph of one case.
        custom = any(map(callable, self.executor.settings.values()))
        special = case.empty or case.elements > LARGE_CASE or is_nested(reference)
        unjudged = unjudgeable(self.executor.route, case, reference)
        return not (custom or special or unjudged or self.expects_error(case))

    def _run_pack(self, pack: Sequence[tuple[Case, Reference]]) -> None:
        """Cases that get no verdict here are run alone afterwards."""
        if len(pack) < 2:
            return
        timeouts = self.executor.timeouts
        verdicts = self.executor.packed(self.subject, pack, self._fast())
        for (case, reference), verdict in zip(pack, verdicts, strict=False):
            self.finished.setdefault(case.id, replace(verdict, edge=why_edge(case, reference)))
        self.packs += [[case.id for case, _ in pack]] if verdicts else []
        # Each smaller pack that holds a case that hangs would use up the time limit again.
        if not verdicts and len(pack) > SMALL_PACK and self.executor.timeouts == timeouts:
            # Most refusals depend on the dtype, so the other dtypes may pass together.
            by_dtype = defaultdict(list)
            for pair in pack:
                by_dtype[data_dtype(pair[0])].append(pair)
            for alike in by_dtype.values():
                for smaller in chunks(alike, SMALL_PACK):
                    self._run_pack(smaller)


def chunks(items: Sequence, size: int) -> Iterator[Sequence]:
    return (items[start : start + size] for start in range(0, len(items), size))
