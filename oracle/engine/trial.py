"""Get verdicts on cases for one spec and one route, packing them where that is safe."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from oracle.case import Case
from oracle.catalogue import Entry
from oracle.coverage import Selection
from oracle.engine.assess import assess, is_nested, unjudgeable
from oracle.engine.options import Options
from oracle.engine.pool import Pool
from oracle.errors import OracleError
from oracle.judge.verdict import Truth, Verdict
from oracle.route import Backend, Route
from oracle.space import Space
from oracle.worker import messages
from oracle.worker.process import Died

# A pack that fails is split into packs of this size, and those into single cases. Halving
# would convert every case five more times when refusals are common.
SMALL_PACK = 8
# Above this many elements, running costs more than converting, and nothing is gained by packing.
LARGE_CASE = 2**16
# References kept for the op's other routes.
TRUTHS = 2048
# After this many timeouts in a cell, its other cases get this share of the time limit.
PATIENT_TIMEOUTS, SHORT_LIMIT = 5, 0.2


@dataclass
class Memory:
    """What is known of one op, shared between its cells."""

    op: str = ""
    selections: dict[object, Selection] = field(default_factory=dict)
    truths: dict[object, Truth] = field(default_factory=dict)
    verdicts: dict[object, Verdict] = field(default_factory=dict)


@dataclass
class Trial:
    entry: Entry
    backend: Backend
    route: Route
    space: Space
    options: Options
    pool: Pool
    memory: Memory
    # Whether a case is expected to fail loudly, which would spoil a pack.
    spoils: Callable[[Case], bool] = lambda case: False
    # Verdicts asked for.
    asked: int = 0
    # Runs that ended so, of packs and of single cases.
    crashes: int = 0
    timeouts: int = 0
    references: set[str] = field(default_factory=set)
    hurried: bool = False

    def verdict(self, case: Case, alone: bool = False, rewrite: str = "") -> Verdict:
        """Without `alone`, the verdict from a pack will do if there is one."""
        known = self.memory.verdicts.get(self._key(case, rewrite))
        # A hang is not waited for a second time.
        if known is None or (alone and not known.alone and known.outcome != "timeout"):
            known = self._run_alone(case, self.truths([case])[0], rewrite, confirm=alone)
        self.asked += alone
        return known

    def replay(self, case: Case, expected: Callable[[Verdict], bool]) -> None:
        """A known case was confirmed at default settings, so it needs those only if it differs."""
        verdict = self.verdict(case)
        if expected(verdict) and not verdict.alone:
            self.memory.verdicts[self._key(case, "")] = replace(verdict, alone=True)

    def verdicts(self, cases: Sequence[Case], rewrite: str = "") -> list[Verdict]:
        self.asked += len(cases)
        new = [case for case in cases if self._key(case, rewrite) not in self.memory.verdicts]
        kinds = defaultdict(list)
        for case, truth in zip(new, self.truths(new), strict=True):
            if self._packable(case, truth):
                kinds[len(case.runs), case.precision].append((case, truth))
        for alike in kinds.values():
            for pack in chunks(alike, self.options.pack):
                self._run_pack(pack, rewrite)
        return [self.verdict(case, rewrite=rewrite) for case in cases]

    def truths(self, cases: Sequence[Case]) -> list[Truth]:
        kept = self.memory.truths
        keys = [(self.route.source, self.route.eager, self.sent(case).id) for case in cases]
        new = {key: case for key, case in zip(keys, cases, strict=True) if key not in kept}
        fresh = dict(zip(new, self._refer(list(new.values())), strict=True))
        truths = [fresh.get(key) or kept[key] for key in keys]
        kept |= {key: truth for key, truth in fresh.items() if new[key].elements <= LARGE_CASE}
        for key in list(kept)[:-TRUTHS]:
            del kept[key]
        self.references |= {truth.reference for truth in truths if truth.reference}
        return truths

    def sent(self, case: Case) -> Case:
        return case.widened() if self.route.lowers_to_half and case.precision == "float16" else case

    @property
    def settings(self) -> dict[str, object]:
        own = self.entry.spec.settings.get(self.backend.name, {})
        return {**own, **self.options.settings.get(self.backend.name, {})}

    @property
    def patient(self) -> bool:
        """Whether a case still gets the whole time limit."""
        return self.timeouts < PATIENT_TIMEOUTS

    @property
    def _hurry(self) -> bool:
        return self.options.hurry and bool(self.backend.hurry_note)

    def _key(self, case: Case, rewrite: str) -> object:
        return self.route.name, rewrite, case.id

    def _packable(self, case: Case, truth: Truth) -> bool:
        # A spec's own pass or converter makes claims about the graph of one case.
        custom = any(map(callable, self.settings.values()))
        special = case.empty or case.elements > LARGE_CASE or is_nested(truth) or self.spoils(case)
        return not (custom or special or unjudgeable(self.route, case, truth))

    def _refer(self, cases: list[Case]) -> list[Truth]:
        if not cases:
            return []
        request = messages.Refer(
            self.entry.source,
            self.entry.spec.name,
            self.route.source,
            self.route.eager,
            [*map(self.sent, cases)],
        )
        try:
            reply = self.pool.reference(self.route.source).ask(request, self._limit(cases))
        except Died as death:
            if len(cases) == 1:
                return [Truth(missing=f"the source framework gave no reference: {death}")]
            return [truth for case in cases for truth in self._refer([case])]
        if isinstance(reply, messages.Blunder):
            raise self._blunder(reply, cases[reply.case or 0])
        assert isinstance(reply, messages.Truths)
        return reply.truths

    def _run_pack(self, pack: Sequence[tuple[Case, Truth]], rewrite: str) -> None:
        """Cases that get no verdict here are run alone afterwards."""
        if len(pack) < 2:
            return
        counts = [len(truth.runs[0]) for _, truth in pack]
        ran = self._run([case for case, _ in pack], rewrite, self._hurry)
        if isinstance(ran, messages.Blunder) or ran.failure or len(ran.runs[0]) != sum(counts):
            # Each smaller pack that holds a case that hangs would use up the limit again.
            hung = (
                isinstance(ran, messages.Ran) and ran.failure and ran.failure.outcome == "timeout"
            )
            for smaller in chunks(pack, SMALL_PACK) if len(pack) > SMALL_PACK and not hung else ():
                self._run_pack(smaller, rewrite)
            return
        for place, (case, truth) in enumerate(pack):
            outputs = slice(sum(counts[:place]), sum(counts[: place + 1]))
            self.memory.verdicts[self._key(case, rewrite)] = assess(
                self.route, case, truth, ran, outputs
            )

    def _run_alone(self, case: Case, truth: Truth, rewrite: str, confirm: bool) -> Verdict:
        hurry = self._hurry and not confirm
        reason = unjudgeable(self.route, case, truth)
        # With no reference, the source's own route still shows its refusal or its crash.
        if reason and not self.route.eager:
            verdict = Verdict(outcome="unverified", message=reason)
        else:
            ran = self._run([case], rewrite, hurry)
            if isinstance(ran, messages.Blunder):
                raise self._blunder(ran, case)
            verdict = assess(self.route, case, truth, ran, slice(None))
        verdict = replace(verdict, alone=not hurry)
        self.memory.verdicts[self._key(case, rewrite)] = verdict
        return verdict

    def _run(self, cases: list[Case], rewrite: str, hurry: bool) -> messages.Ran | messages.Blunder:
        self.hurried |= hurry
        request = messages.Run(
            self.entry.source,
            self.entry.spec.name,
            self.route.name,
            [*map(self.sent, cases)],
            rewrite,
            hurry,
            self.options.settings.get(self.backend.name, {}),
        )
        seat = self.pool.target(self.backend, self.route, private="setup" in self.settings)
        patient = self.patient
        try:
            reply = seat.ask(request, self.options.timeout * (1 if patient else SHORT_LIMIT))
        except Died as death:
            self.timeouts += death.failure.outcome == "timeout"
            self.crashes += death.failure.outcome == "crash"
            if death.failure.outcome == "timeout" and not patient:
                why = f"stopped at {SHORT_LIMIT:.0%} of the time limit, after other cases had hung"
                return messages.Ran(failure=messages.Failure("unverified", "run", why))
            # An earlier case may have damaged the worker's memory, so see it crash a fresh one.
            if death.used and len(cases) == 1 and not self.spoils(cases[0]):
                return self._run(cases, rewrite, hurry)
            return messages.Ran(failure=death.failure)
        assert isinstance(reply, messages.Ran | messages.Blunder)
        return reply

    def _limit(self, cases: Sequence[Case]) -> float:
        return self.options.timeout * max(1, len(cases) / SMALL_PACK)

    def _blunder(self, blunder: messages.Blunder, case: Case) -> OracleError:
        shapes = ", ".join(f"{n}: {a.dtype}{list(a.shape)}" for n, a in case.inputs(0).items())
        return OracleError(f"{blunder.message}\ncase: {case.params}\ninputs: {shapes}")


def chunks(items: Sequence, size: int) -> Iterator[Sequence]:
    return (items[start : start + size] for start in range(0, len(items), size))
