"""The one executor: it runs a subject on a route, and judges what comes back.

A subject is a spec's call on some cases, a model, or a piece of a model.
"""

import itertools
import re
import uuid
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from oracle.core.case import Case
from oracle.core.experiment import Experiment
from oracle.core.host import Host
from oracle.core.product import Product
from oracle.core.verdict import Reference, Verdict
from oracle.errors import OracleError
from oracle.execute.assess import as_a_fallback, assess, unjudgeable
from oracle.execute.pool import Pool
from oracle.execute.process import Fork, WorkerDied, answered
from oracle.execute.products import Products, failed_product
from oracle.judge.exceptions import with_logged_reason
from oracle.progress import log
from oracle.route import Backend, Route
from oracle.stages import simplify
from oracle.worker import messages

# After this many timeouts, further runs get this share of the time limit.
FULL_TIMEOUTS, SHORT_LIMIT = 5, 0.2


class HeadStart(NamedTuple):
    """A conversion that ran on a model's first inputs, while its others were being found."""

    # The name under which the worker holds the loaded model.
    name: str
    result: messages.RunResult


@dataclass(frozen=True)
class Executor:
    pool: Pool
    backend: Backend
    route: Route
    # Seconds for one graph.
    timeout: float
    # The spec's own settings for the backend, and those given for the whole run.
    own: Mapping[str, Any] = field(default_factory=dict)
    overrides: Mapping[str, Any] = field(default_factory=dict)
    experiment: Experiment | None = None
    # Where a spec's conversions are kept. None to convert each time.
    products: Products | None = None
    # Whether a model that is right fails all the same if a node falls back from the route's device.
    stays_on_device: bool = False
    # How many graphs have crashed their worker, and how many have run out of time.
    deaths: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        object.__setattr__(self, "route", simplify.as_set(self.route, self.settings))

    @property
    def crashes(self) -> int:
        return self.deaths["crash"]

    @property
    def timeouts(self) -> int:
        return self.deaths["timeout"]

    @property
    def settings(self) -> dict[str, Any]:
        return {**self.own, **self.overrides}

    @property
    def host(self) -> Host:
        return self.pool.described(self.backend, self.route).host

    @property
    def has_full_limit(self) -> bool:
        return self.timeouts < FULL_TIMEOUTS

    def alone(
        self,
        subject: messages.Subject,
        case: Case,
        reference: Reference,
        *,
        fast: bool = False,
        until: str = "",
        expects_crash: bool = False,
        head_start: HeadStart | None = None,
        output: str = "",
        examine: Callable[[list[list[np.ndarray]]], None] = lambda outputs: None,
    ) -> Verdict:
        """With `until`, the subject passes once it is through that stage.

        With `output`, the converted model is saved in that folder. `examine` gets the outputs of
        each run before they are judged.
        """
        reason = unjudgeable(self.route, case, reference)
        # With no reference, the source's own route still shows its refusal or its crash.
        if reason and not self.route.eager:
            return Verdict(outcome="unverified", message=reason)
        request = self._request(subject, [case], fast=fast, until=until, output=output)
        request.resume = head_start.name if head_start else ""
        result: messages.RunResult | messages.OracleFault
        if head_start and head_start.result.failure and not head_start.result.runs:
            result = head_start.result
        else:
            # A hang that is known is waited for in full only once.
            short = expects_crash and self.timeouts > 0
            result = self._run(request, repeat=not expects_crash, short=short)
        if isinstance(result, messages.OracleFault):
            raise OracleError(result.message + case_text(case))
        if until:
            return result.failure or Verdict(outcome="pass")
        examine([[each.array for each in run] for run in result.runs])
        verdict = assess(self.route, case, reference, result, slice(None))
        return as_a_fallback(verdict) if self.stays_on_device else verdict

    def packed(
        self, subject: messages.Subject, pack: Sequence[tuple[Case, Reference]], fast: bool
    ) -> list[Verdict]:
        """Empty if the graph as a whole failed, which says nothing of any one case."""
        result = self._run(self._request(subject, [case for case, _ in pack], fast=fast), False)
        return [] if isinstance(result, messages.OracleFault) else self._assessed(pack, result)

    def converted(self, product: Product, pack: Sequence[tuple[Case, Reference]]) -> list[Verdict]:
        """With no converter to split it, a graph that fails as a whole fails all of its cases."""
        request = self._request(messages.Converted(product), [case for case, _ in pack])
        result = answered(self._send(request, repeat=True, short=False, made=[]))
        if len(pack) == 1:
            return [assess(self.route, *pack[0], result, slice(None))]
        failure = result.failure or Verdict("structure", "run", "it gave other outputs")
        message = f"a file of {len(pack)} cases failed as a whole: {failure.message}"
        whole = Verdict(failure.outcome, failure.stage, message, failure.signature)
        return self._assessed(pack, result) or [whole] * len(pack)

    def unjudged(self, subject: messages.Subject, case: Case, **more: str) -> messages.RunResult:
        """`more` are fields of the request."""
        result = self._run(self._request(subject, [case], **more), repeat=True)
        return answered(result)

    def start(
        self, subject: messages.Subject, case: Case, output: str
    ) -> Callable[[], HeadStart | None]:
        """Convert and run beside other work. The result waits for that, and None is a crash."""
        request = self._request(subject, [case], output=output, hold=uuid.uuid4().hex)
        fork = replace(self._fork(), keep=True)
        collect = fork.submit(request, self.timeout)

        def wait() -> HeadStart | None:
            try:
                return HeadStart(request.hold, answered(self._described(collect(), fork)))
            except WorkerDied as death:
                # A crash is repeated before it is believed.
                result = messages.RunResult(failure=death.failure)
                return HeadStart("", result) if death.failure.outcome == "timeout" else None

        return wait

    def product(self, subject: messages.SpecCall, cases: list[Case], count: int) -> Product | None:
        """What the first `count` stages have made of these cases as one graph, if that is kept."""
        keys = {
            n: key for n, key in self._keys(self._request(subject, cases)).items() if n == count
        }
        return self.products.latest(self.backend, self.route, keys) if self.products else None

    def _assessed(
        self, pack: Sequence[tuple[Case, Reference]], result: messages.RunResult
    ) -> list[Verdict]:
        ends = [0, *itertools.accumulate(len(reference.runs[0]) for _, reference in pack)]
        if result.failure or len(result.runs[0]) != ends[-1]:
            return []
        return [
            assess(self.route, *pair, result, slice(*ends[i : i + 2]))
            for i, pair in enumerate(pack)
        ]

    def _fork(self, converted: bool = False) -> Fork:
        return self.pool.target(self.backend, self.route, "setup" in self.settings, converted)

    def _keys(self, request: messages.Run) -> dict[int, object]:
        """For each of the request's products that can be kept."""
        subject = request.subject
        if not (self.products and isinstance(subject, messages.SpecCall)) or self.experiment:
            return {}
        graph = subject.rewrite, [case.id for case in request.cases]
        return self.products.keys(self.backend, self.route, self.settings, graph)

    def _request(
        self, subject: messages.Subject | messages.Converted, cases: list[Case], **more: Any
    ) -> messages.Run:
        cases = [*map(self.route.source_case, cases)]
        more |= {"settings": dict(self.overrides), "experiment": self.experiment}
        return messages.Run(subject, self.route.name, cases, **more)

    def _run(
        self, request: messages.Run, repeat: bool, short: bool = False
    ) -> messages.RunResult | messages.OracleFault:
        """It starts after the last stage whose product is kept, and keeps those that it makes."""
        keys = {} if request.until else self._keys(request)
        if not (keys and self.products):
            return self._send(request, repeat, short, [])
        if start := self.products.latest(self.backend, self.route, keys):
            request.subject, request.settings = messages.Converted(start), self.settings
        request.keeps = [count for count in keys if not start or count > start.count]
        made: list[Product] = []
        result = self._send(request, repeat, short, made)
        if isinstance(result, messages.RunResult) and result.failure and request.keeps:
            made += failed_product(request.keeps, result.passed, result.failure)
        self.products.keep(self.backend, self.route, keys, made)
        return result

    def _send(
        self, request: messages.Run, repeat: bool, short: bool, made: list[Product]
    ) -> messages.RunResult | messages.OracleFault:
        """The products that it makes are added to `made`, even if a later stage crashes."""
        start = request.subject.product if isinstance(request.subject, messages.Converted) else None
        fork = replace(self._fork(converted=bool(start)), keep=bool(request.hold))
        if start and start.failure:
            return messages.RunResult(failure=start.failure, passed=len(self.route.stages))
        full = self.has_full_limit and not short
        try:
            reply = fork.request(request, self.timeout * (1 if full else SHORT_LIMIT))
            made += fork.worker.products
        except WorkerDied as death:
            made += fork.worker.products
            failure, hung = death.failure, death.failure.outcome == "timeout"
            self.deaths[failure.outcome] += 1
            if death.used and repeat:
                # An earlier graph may have damaged the fork's memory, so repeat it in a new one.
                return self._send(request, False, False, made)
            if hung and not full:
                why = f"stopped at {SHORT_LIMIT:.0%} of the time limit, after other cases had hung"
                failure = Verdict("unverified", "run", why)
            return messages.RunResult(failure=failure, passed=len(self.route.stages))
        return self._described(reply, fork)

    def _described(self, reply: Any, fork: Fork) -> messages.RunResult | messages.OracleFault:
        if isinstance(reply, messages.RunResult):
            times = ", ".join(f"{stage} {each:.2f} s" for stage, each in reply.seconds.items())
            log.debug("%s: %s", self.route.name, times)
            lacks = self.route.device.lacks if self.route.device else ""
            if reply.failure and lacks and re.search(lacks, reply.failure.message):
                reply.failure = Verdict("unverified", "run", "this adapter has no float16")
            if reply.failure and self.backend.logged:
                printed = fork.worker.last_printed.decode(errors="replace")
                reply.failure = with_logged_reason(reply.failure, self.backend.logged, printed)
        return reply


def case_text(case: Case) -> str:
    """Lines to add to an error that is not the backend's."""
    shapes = ", ".join(f"{n}: {a.dtype}{list(a.shape)}" for n, a in case.inputs(0).items())
    return f"\ncase: {case.params}\ninputs: {shapes}"
