"""The right answers for a spec's cases, from a worker, kept for the op's other routes."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass, field

from oracle.core.case import Case
from oracle.core.verdict import Reference
from oracle.discovery.catalogue import Entry
from oracle.errors import OracleError
from oracle.execute.executor import case_text
from oracle.execute.pool import Pool
from oracle.execute.process import WorkerDied
from oracle.execute.products import Products
from oracle.route import Route
from oracle.worker import messages

# Above this many input elements, running a case costs more than converting it.
LARGE_CASE = 2**16
# The most references that are kept: of small cases, and of large ones, which may take 100 MB each.
MOST_KEPT = {False: 2048, True: 2}
DIED = "the source framework gave no reference"


@dataclass
class References:
    entry: Entry
    pool: Pool
    # Seconds for one request.
    timeout: float
    # Where they are kept for later runs.
    products: Products | None = None
    # By whether the case is large.
    kept: dict[bool, dict[object, Reference]] = field(default_factory=lambda: {False: {}, True: {}})

    def of(self, route: Route, cases: Sequence[Case]) -> list[Reference]:
        cases = [*map(route.source_case, cases)]
        keys = [(route.source, route.eager, case.id) for case in cases]
        known = ChainMap(*self.kept.values())
        new = {key: case for key, case in zip(keys, cases, strict=True) if key not in known}
        computed = self._stored_or_computed(route, [*new.values()])
        for (key, case), reference in zip(new.items(), computed, strict=True):
            self.kept[case.elements > LARGE_CASE][key] = reference
        found = [known[key] for key in keys]
        for is_large, kept in self.kept.items():
            for oldest in list(kept)[: -MOST_KEPT[is_large]]:
                del kept[oldest]
        return found

    def _stored_or_computed(self, route: Route, cases: list[Case]) -> list[Reference]:
        products, found = self.products, {}
        keys = {case.id: products and products.reference_key(route, case) for case in cases}
        for name, key in keys.items():
            if (
                products
                and key
                and (stored := products.store.get(key, Reference, products.only_new))
            ):
                found[name] = stored
        new = [case for case in cases if case.id not in found]
        for case, reference in zip(new, self._compute(route, new) if new else (), strict=True):
            found[case.id] = reference
            # A process that died may be the machine's doing.
            if products and keys[case.id] and not reference.missing.startswith(DIED):
                products.store.put(keys[case.id], reference)
        return [found[case.id] for case in cases]

    def _compute(self, route: Route, cases: list[Case]) -> list[Reference]:
        source, op = self.entry.source, self.entry.spec.name
        request = messages.ReferenceRequest(source, op, route.source, route.eager, cases)
        try:
            reply = self.pool.reference(route.source).request(request, self.timeout)
        except WorkerDied as death:
            if len(cases) == 1:
                return [Reference(missing=f"{DIED}: {death}")]
            return [each for case in cases for each in self._compute(route, [case])]
        if isinstance(reply, messages.OracleFault):
            raise OracleError(reply.message + case_text(cases[reply.case or 0]))
        assert isinstance(reply, messages.ReferenceReply)
        return reply.references
