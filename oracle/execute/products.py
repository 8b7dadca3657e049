"""What a store has of one spec: the products of its graphs, and the keys of its references."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from oracle.backends import routes
from oracle.core.case import Case
from oracle.core.product import Product
from oracle.core.verdict import Verdict
from oracle.discovery.catalogue import Entry
from oracle.discovery.spec_files import code_of
from oracle.execute.pool import Pool
from oracle.execute.store import Store
from oracle.route import MODULES, Backend, Route, Stage, needs_of

# Such a failure may be the machine's doing, and so is not kept.
PASSING_ERRORS = ("MemoryError", "OSError", "TimeoutError")


@dataclass
class Products:
    store: Store
    pool: Pool
    entry: Entry
    # Whether what earlier runs have left is passed over.
    only_new: bool = False
    # Why a route converts each time, by its name.
    notes: dict[str, str] = field(default_factory=dict)
    # The routes whose canary both the pool and the store have.
    _with_canary: set[str] = field(default_factory=set)

    def keys(
        self, backend: Backend, route: Route, settings: Mapping[str, Any], graph: object
    ) -> dict[int, object]:
        """For each stage whose product is kept, by its place counted from 1."""
        if any(map(callable, settings.values())):
            # A spec's own converter or pass must really run.
            return {}
        code, found = code_of(self.entry), dict[int, object]()
        for count in route.kept_counts:
            if maker := self._maker(backend, route, count, code.modules):
                found[count] = maker, code.digest, sorted(settings.items()), graph
        return found

    def latest(self, backend: Backend, route: Route, keys: Mapping[int, object]) -> Product | None:
        """The one that has been through the most stages."""
        for key in reversed([*keys.values()]):
            if product := self.store.get(key, Product, self.only_new):
                self._share_canary(backend, route.name)
                return product
        return None

    def keep(
        self, backend: Backend, route: Route, keys: Mapping[int, object], made: Sequence[Product]
    ) -> None:
        for product in made:
            self.store.put(keys[product.count], product)
            self._share_canary(backend, route.name)

    def reference_key(self, route: Route, case: Case) -> object:
        """None if the source framework has no version to go by."""
        code = code_of(self.entry)
        identity = self.pool.identify(None, [MODULES[route.source], *code.modules])
        key = identity.digest, code.digest, route.source, route.eager, case.id
        return key if identity.digest else None

    def _maker(self, backend: Backend, route: Route, count: int, modules: list[str]) -> object:
        """All that the first `count` stages are. Routes that start alike get the same answer."""
        first, name = _first_with(route.stages[:count]) or (backend, route.name)
        identity = self.pool.identify(
            backend, [*needs_of(route.stages[:count]), *modules], first.name
        )
        if identity.unversioned:
            self.notes[route.name] = (
                f"No conversion that uses {identity.unversioned} is kept: it is editable, or has "
                "no version."
            )
        return (identity.digest, name, count) if identity.digest else None

    def _share_canary(self, backend: Backend, name: str) -> None:
        """With it, a worker can show that the runtime works, and import no converter."""
        route, canaries = routes()[name][1], self.pool.canaries
        if name in self._with_canary or not route.kept_counts:
            return
        key = self._maker(backend, route, route.kept_counts[-1], []), "canary"
        if canary := self.store.get(key, Product):
            canaries.setdefault(name, canary)
        elif name in canaries:
            self.store.put(key, canaries[name])
        self._with_canary.update([name] if name in canaries else [])


def failed_product(counts: Sequence[int], passed: int, failure: Verdict) -> list[Product]:
    """A refusal stands for the product of the next stage that is kept, if there is one."""
    lasts = failure.outcome not in ("crash", "timeout") and failure.exception not in PASSING_ERRORS
    return [Product(count, failure=failure) for count in counts if count > passed and lasts][:1]


@functools.cache
def _first_with(stages: tuple[Stage, ...]) -> tuple[Backend, str] | None:
    alike = (pair for pair in routes().values() if pair[1].stages[: len(stages)] == stages)
    return next(((backend, route.name) for backend, route in alike), None)
