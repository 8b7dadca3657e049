"""Keep workers warm, and replace those that die."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oracle.case import build
from oracle.core.host import Host
from oracle.engine.canary import canary
from oracle.errors import OracleError, UsageError
from oracle.route import MODULES, Backend, Route
from oracle.sources import Source
from oracle.space import Space
from oracle.worker import messages
from oracle.worker.process import STARTUP_SECONDS, Died, Seat, Worker

# TensorFlow turns oneDNN on by CPU model, once, when it is imported. A reference must not vary so.
WITHOUT_ONEDNN = {"TF_ENABLE_ONEDNN_OPTS": "0"}


class Pool:
    """One worker for each interpreter: the backends' imports overlap, and so do their exports."""

    def __init__(self, commands: Mapping[str, Sequence[str]]) -> None:
        self._commands = commands
        self._workers: dict[tuple[str, ...], Worker] = {}
        self._private: set[Worker] = set()
        self._broken: dict[str, str] = {}
        self.environment: dict[str, dict[str, str]] = {}
        self.labels: dict[str, str] = {}
        # By route, each with the kernel libraries of that route's packages.
        self.hosts: dict[str, Host] = {}

    def reference(self, source: str) -> Seat:
        module = MODULES[source]
        worker = self._local(module)
        if "onednn" in worker.ready[f"import {module}"].host.libraries.get("tensorflow", ()):
            worker = self._local(module, WITHOUT_ONEDNN)
        return Seat(worker, "reference")

    def model(self, reader: str) -> Seat:
        """Where a user's model stays loaded. `reader` is the module that reads its file."""
        return Seat(self._local(reader), "model", keep=True)

    def target(self, backend: Backend, route: Route, private: bool = False) -> Seat:
        """A `private` seat is for a spec whose set-up would change the converter for others."""
        if route.name in self._broken:
            raise OracleError(self._broken[route.name])
        worker = self._worker(self._command(backend))
        if route.name not in worker.ready:
            try:
                ready = self._prepare(worker, route.needs, backend)
                self._sing(Seat(worker, "backends"), route)
            except OracleError as error:
                self._broken[route.name] = f"the route {route.name} is broken: {error}"
                raise OracleError(self._broken[route.name]) from None
            worker.ready[route.name] = ready
            self.environment.setdefault(backend.name, {}).update(ready.versions)
            self.labels[backend.name], self.hosts[route.name] = ready.label, ready.host
        if private:
            self._private.add(worker)
        return Seat(worker, "private" if private else "backends")

    def check(self, backend: Backend, routes: Sequence[Route]) -> None:
        """Raise a usage error unless another interpreter has what these routes import."""
        worker = self._worker(self._command(backend))
        try:
            self._prepare(worker, [module for route in routes for module in route.needs], backend)
        except OracleError as error:
            raise UsageError(f"--oracle-python {backend.name}: {error}") from None

    def release(self) -> None:
        """Empty the private seats."""
        while self._private:
            if (worker := self._private.pop()).alive:
                self._ask(worker, messages.Retire("private"))

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].close()

    def _local(self, module: str, variables: dict[str, str] | None = None) -> Worker:
        worker, key = self._worker([sys.executable], *variables or ()), f"import {module}"
        if key not in worker.ready:
            worker.ready[key] = ready = self._prepare(worker, [module], variables=variables)
            self.environment.setdefault("reference", {}).update(ready.versions)
        return worker

    def _command(self, backend: Backend) -> Sequence[str]:
        return self._commands.get(backend.name, [sys.executable])

    def _worker(self, command: Sequence[str], *variables: str) -> Worker:
        key = (*command, *variables)
        if key in self._workers and not self._workers[key].alive:
            self._workers.pop(key).close()
        if key not in self._workers:
            self._workers[key] = Worker(command)
        return self._workers[key]

    def _prepare(
        self,
        worker: Worker,
        modules: list[str],
        backend: Backend | None = None,
        variables: dict[str, str] | None = None,
    ) -> messages.Ready:
        ready = self._ask(
            worker, messages.Prepare(modules, backend.name if backend else "", variables or {})
        )
        assert isinstance(ready, messages.Ready)
        if ready.missing:
            hint = f' Run: pip install "{backend.requirement}"' if backend else ""
            raise OracleError(f"`{worker.command}` has no {', '.join(ready.missing)}.{hint}")
        return ready

    def _sing(self, seat: Seat, route: Route) -> None:
        space = Space(canary, route.source)
        case = build(space, space.nearest({"batch": 2}))
        ran = self._ask(
            seat, messages.Run(Source("oracle.engine.canary"), "canary", route.name, [case])
        )
        assert isinstance(ran, messages.Ran)
        if ran.failure:
            raise OracleError(f"x + x failed at {ran.failure.stage}: {ran.failure.message}")
        outputs = [output.array for output in ran.runs[0]]
        if not np.array_equal(outputs, [2 * case.runs[0]["x"]]):
            raise OracleError(f"x + x gave {outputs} for {case.runs[0]['x']}")

    @staticmethod
    def _ask(worker: Worker | Seat, request: Any) -> messages.Reply:
        try:
            reply = worker.ask(request, STARTUP_SECONDS)
        except Died as death:
            raise OracleError(str(death)) from None
        if isinstance(reply, messages.Blunder):
            raise OracleError(reply.message)
        return reply
