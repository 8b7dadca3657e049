"""Keep workers warm, and replace those that die."""

import math
import sys
import time
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oracle.backends import backends, routes
from oracle.core.cell import CellResult
from oracle.core.product import Product
from oracle.discovery.sources import Source
from oracle.errors import OracleError, UsageError
from oracle.execute.canary import canary
from oracle.execute.process import STARTUP_SECONDS, Fork, Worker, WorkerDied, answered
from oracle.generate.build import build
from oracle.generate.space import Space
from oracle.progress import log
from oracle.route import MODULES, Backend, Route, needs_of
from oracle.worker import messages

# TensorFlow turns oneDNN on by CPU model, once, when it is imported. A reference must not vary so.
WITHOUT_ONEDNN = {"TF_ENABLE_ONEDNN_OPTS": "0"}
CANARY = Source("oracle.execute.canary")


class Pool:
    """One worker for each interpreter: the backends' imports overlap, and so do their exports."""

    def __init__(self, commands: Mapping[str, Sequence[str]]) -> None:
        self._commands = commands
        self._workers: dict[tuple[str, ...], Worker] = {}
        # What the frameworks printed during each of the latest requests.
        self.printed: deque[bytes] = deque(maxlen=1000)
        # By `time.monotonic`. A request that is still running then raises `OutOfTime`.
        self.deadline = math.inf
        self._private: set[Worker] = set()
        self._broken: dict[str, str] = {}
        self._identities: dict[str, Any] = {}
        # By route: the canary, as its last stage that is kept left it.
        self.canaries: dict[str, Product] = {}
        # What the workers said of each route, and of each framework that gives references.
        self._routes: dict[str, messages.Ready] = {}
        self._reference_versions: dict[str, str] = {}

    def stamp(self, result: CellResult, backend: Backend, route: Route) -> CellResult:
        """Add the versions, the label and the host. A broken route may never have had a worker."""
        ready = self._routes.get(route.name) or messages.Ready({}, backend.label(), [])
        result.environment = {"reference": self._reference_versions, backend.name: ready.versions}
        result.labels, result.host = {backend.name: ready.label}, ready.host
        result.notes += ready.notes
        return result

    def reference(self, source: str) -> Fork:
        module = MODULES[source]
        worker = self._local(module)
        if "onednn" in worker.ready[f"import {module}"].host.libraries.get("tensorflow", ()):
            worker = self._local(module, WITHOUT_ONEDNN)
        return Fork(worker, "reference")

    def model(self, reader: str) -> Fork:
        """Where a user's model stays loaded. `reader` is the module that reads its file."""
        if f"import {reader}" not in self._worker([sys.executable]).ready:
            # A new fork shares the import.
            self.unload_model()
        return Fork(self._local(reader), "model", keep=True)

    def rewriter(self, module: str) -> Fork:
        """Apart from the backends' fork, since a user's rewrite runs here."""
        return Fork(self._local(module), "rewriter")

    def target(
        self, backend: Backend, route: Route, private: bool = False, converted: bool = False
    ) -> Fork:
        """A `private` fork is for a spec whose set-up would change the converter for others."""
        self.prepare(backend, route, converted)
        worker = self._worker(self._command(backend))
        if private:
            self._private.add(worker)
        return Fork(worker, "private" if private else "backends")

    def prepare(self, backend: Backend, route: Route, converted: bool = False) -> messages.Ready:
        """Import what the route needs, and see that it works, once for each worker.

        For cases that are `converted` already, its later stages will do, if the canary is too.
        """
        if route.name in self._broken:
            raise OracleError(self._broken[route.name])
        worker = self._worker(self._command(backend))
        canary = self.canaries.get(route.name) if converted else None
        name = (
            f"{route.name}, converted" if canary and route.name not in worker.ready else route.name
        )
        if name not in worker.ready:
            needs = needs_of(route.stages[canary.count :]) if canary else route.needs
            try:
                ready = self._prepare(worker, _preparing(backend, route, needs))
                self._run_canary(Fork(worker, "backends"), routes()[route.name][1], canary, ready)
            except OracleError as error:
                self._broken[route.name] = f"the route {route.name} is broken: {error}"
                raise OracleError(self._broken[route.name]) from None
            ready.versions = (canary.versions if canary else {}) | ready.versions
            worker.ready[name] = self._routes[route.name] = ready
        return worker.ready[name]

    def described(self, backend: Backend, route: Route) -> messages.Ready:
        """It is remembered, so a worker that has ended is not started again for this."""
        return self._routes.get(route.name) or self.prepare(backend, route)

    def can_import(self, backend: Backend, modules: list[str]) -> bool:
        """Import these in the backend's worker, if they are installed there."""
        ready = self._request(self._worker(self._command(backend)), messages.Prepare(modules))
        return isinstance(ready, messages.Ready) and not ready.missing

    def identify(
        self, where: Backend | None, modules: list[str], backend: str = "", with_host: bool = False
    ) -> messages.Identity:
        """In the interpreter of the backend `where`, or else in that of the references."""
        command = self._command(where) if where else [sys.executable]
        if (key := repr((command, modules, backend, with_host))) not in self._identities:
            request = messages.Identify(modules, backend, with_host)
            self._identities[key] = self._request(self._worker(command), request)
        return self._identities[key]

    def versions(self, backend: Backend, route: Route, required: bool = False) -> dict[str, str]:
        """Those of the route's packages, and perhaps of all that they require. None is imported."""
        request = messages.Versions(route.needs, required)
        ready = self._request(self._worker(self._command(backend)), request)
        assert isinstance(ready, messages.Ready)
        return ready.versions

    def check(self, backend: Backend, routes: Sequence[Route]) -> None:
        """Raise a usage error unless its interpreter has what these routes import, and a device."""
        worker = self._worker(self._command(backend))
        try:
            for route in routes:
                self._prepare(worker, _preparing(backend, route, route.needs, imports=False))
        except OracleError as error:
            raise UsageError(f"--oracle-python {backend.name}: {error}") from None

    def release(self) -> None:
        """End the private forks."""
        while self._private:
            if (worker := self._private.pop()).alive:
                worker.deadline = math.inf
                self._request(worker, messages.EndFork("private"))

    def unload_model(self) -> None:
        """A later request loads it again."""
        for worker in self._workers.values():
            if worker.alive:
                self._request(worker, messages.EndFork("model"))

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].close()

    def _local(self, module: str, variables: dict[str, str] | None = None) -> Worker:
        worker, key = self._worker([sys.executable], *variables or ()), f"import {module}"
        if key not in worker.ready:
            worker.ready[key] = self._prepare(
                worker, messages.Prepare([module], "", variables or {})
            )
            self._reference_versions |= worker.ready[key].versions
        return worker

    def _command(self, backend: Backend) -> Sequence[str]:
        return self._commands.get(backend.name, [sys.executable])

    def _worker(self, command: Sequence[str], *variables: str) -> Worker:
        key = (*command, *variables)
        if key in self._workers and not self._workers[key].alive:
            self._workers.pop(key).close()
        if key not in self._workers:
            self._workers[key] = Worker(command, self.printed)
        self._workers[key].deadline = self.deadline
        return self._workers[key]

    def _prepare(self, worker: Worker, request: messages.Prepare) -> messages.Ready:
        started = time.monotonic()
        ready, backend = self._request(worker, request), backends().get(request.backend)
        log.debug("imported %s in %.2f s", ", ".join(request.modules), time.monotonic() - started)
        assert isinstance(ready, messages.Ready)
        if ready.missing:
            hint = f' Run: pip install "{backend.requirement}"' if backend else ""
            raise OracleError(f"`{worker.command}` has no {', '.join(ready.missing)}.{hint}")
        return ready

    def _run_canary(
        self, fork: Fork, route: Route, product: Product | None, ready: messages.Ready
    ) -> None:
        space = Space(canary, route.source)
        case = build(space, space.nearest({"batch": 2}))
        request = messages.Run(messages.SpecCall(CANARY, "canary"), route.name, [case])
        if product:
            request.subject = messages.Converted(product)
        else:
            request.keeps = route.kept_counts[-1:]
        result = self._request(fork, request)
        for made in fork.worker.products:
            makers = {each.partition(".")[0] for each in needs_of(route.stages[: made.count])}
            made.versions = {name: ready.versions[name] for name in ready.versions.keys() & makers}
            self.canaries[route.name] = made
        assert isinstance(result, messages.RunResult)
        if result.failure:
            raise OracleError(f"x + x failed at {result.failure.stage}: {result.failure.message}")
        outputs = [output.array for output in result.runs[0]]
        if not np.array_equal(outputs, [2 * case.runs[0]["x"]]):
            raise OracleError(f"x + x gave {outputs} for {case.runs[0]['x']}")

    @staticmethod
    def _request(worker: Worker | Fork, request: Any) -> messages.Reply:
        try:
            return answered(worker.request(request, STARTUP_SECONDS))
        except WorkerDied as death:
            raise OracleError(str(death)) from None


def _preparing(
    backend: Backend, route: Route, modules: list[str], imports: bool = True
) -> messages.Prepare:
    finds_gpu = bool(route.device and route.device.is_gpu)
    return messages.Prepare(modules, backend.name, {}, imports, finds_gpu)
