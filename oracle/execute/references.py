"""The right answers for a spec's cases, from a worker, kept for the op's other routes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from oracle.core.case import Case
from oracle.core.verdict import Reference
from oracle.discovery.catalogue import Entry
from oracle.errors import OracleError
from oracle.execute.executor import case_text
from oracle.execute.pool import Pool
from oracle.execute.process import WorkerDied
from oracle.route import Route
from oracle.worker import messages

# Above this many input elements, running a case costs more than converting it.
LARGE_CASE = 2**16
MOST_KEPT = 2048


@dataclass
class References:
    entry: Entry
    pool: Pool
    # Seconds for one request.
    timeout: float
    kept: dict[object, Reference] = field(default_factory=dict)

    def of(self, route: Route, cases: Sequence[Case]) -> list[Reference]:
        cases = [*map(route.source_case, cases)]
        keys = [(route.source, route.eager, case.id) for case in cases]
        new = {key: case for key, case in zip(keys, cases, strict=True) if key not in self.kept}
        fresh = dict(zip(new, self._compute(route, [*new.values()]) if new else (), strict=True))
        found = [fresh.get(key) or self.kept[key] for key in keys]
        self.kept |= {key: each for key, each in fresh.items() if new[key].elements <= LARGE_CASE}
        for key in list(self.kept)[:-MOST_KEPT]:
            del self.kept[key]
        return found

    def _compute(self, route: Route, cases: list[Case]) -> list[Reference]:
        source, op = self.entry.source, self.entry.spec.name
        request = messages.ReferenceRequest(source, op, route.source, route.eager, cases)
        try:
            reply = self.pool.reference(route.source).request(request, self.timeout)
        except WorkerDied as death:
            if len(cases) == 1:
                return [Reference(missing=f"the source framework gave no reference: {death}")]
            return [each for case in cases for each in self._compute(route, [case])]
        if isinstance(reply, messages.OracleFault):
            raise OracleError(reply.message + case_text(cases[reply.case or 0]))
        assert isinstance(reply, messages.ReferenceReply)
        return reply.references
