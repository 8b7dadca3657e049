"""The parent's end of a worker."""

import functools
import math
import os
import select
import shlex
import signal
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oracle.core import wire
from oracle.core.product import Product
from oracle.core.verdict import Verdict
from oracle.errors import OracleError, UsageError
from oracle.judge.exceptions import NOISE
from oracle.progress import count, log
from oracle.worker import messages

# For starting Python and importing frameworks, perhaps from a cold disk.
STARTUP_SECONDS = 600
GRACE_SECONDS = 30
# Bytes that are kept of what one request prints.
MOST_PRINTED = 2**16


class WorkerDied(Exception):
    """The worker crashed, or hung and was killed."""

    def __init__(self, failure: Verdict, used: bool = False) -> None:
        super().__init__(failure.message)
        self.failure = failure
        # Whether an earlier request may have damaged the process's memory.
        self.used = used


class OutOfTime(Exception):
    """The run's time budget ended during a request. That says nothing about the backend."""


@dataclass(frozen=True)
class Fork:
    """One of a worker's forks. When it dies, another takes its place."""

    worker: "Worker"
    name: str
    keep: bool = False

    def request(self, request: messages.Request, seconds: float) -> messages.Reply:
        return self._reply(self._packed(request, seconds, waits=True), request, seconds)

    def submit(self, request: messages.Request, seconds: float) -> Callable[[], messages.Reply]:
        """The fork works beside the worker's others. The result waits for its reply."""
        self.worker.request(self._packed(request, seconds, waits=False), STARTUP_SECONDS)
        self.worker.busy.add(self.name)
        return functools.partial(self._reply, messages.Collect(self.name), request, seconds)

    def _packed(self, request: Any, seconds: float, waits: bool) -> messages.ForkRequest:
        body = wire.encode_message(request)
        return messages.ForkRequest(self.name, body, seconds, self.keep, waits)

    def _reply(self, sent: messages.WorkerRequest, request: Any, seconds: float) -> messages.Reply:
        started = time.monotonic()
        try:
            # The worker times its fork. The longer limit here is for a worker that itself hangs.
            return self.worker.request(sent, seconds + GRACE_SECONDS)
        finally:
            self.worker.busy.discard(self.name)
            waited = time.monotonic() - started
            log.debug("%s fork: waited %.2f s for %s", self.name, waited, type(request).__name__)


def answered(reply: messages.Reply) -> Any:
    """The reply, unless it is an error, which is raised."""
    if isinstance(reply, messages.BadModel):
        raise UsageError(reply.message)
    if isinstance(reply, messages.OracleFault):
        raise OracleError(reply.message)
    return reply


class Worker:
    def __init__(self, command: Sequence[str], printed: deque[bytes]) -> None:
        """`printed` gets what the frameworks print during each request."""
        self.command, self._printed = shlex.join(command), printed
        # A route's name, or "import MODULE" -> the worker's answer once it had imported that.
        self.ready: dict[str, messages.Ready] = {}
        self._folder = tempfile.TemporaryDirectory(prefix="oracle-")
        self._log = Path(self._folder.name, "stderr")
        self._buffer = bytearray()
        self._connected = False
        # How many bytes of the log have gone to `printed`.
        self._reported = 0
        self.last_printed = b""
        # Those that the last request made, whether it then ended or crashed.
        self.products: list[Product] = []
        # The forks whose replies are yet to be collected.
        self.busy: set[str] = set()
        # That of the whole run, by `time.monotonic`.
        self.deadline = math.inf
        try:
            # A file, since a pipe that nobody drains would block the worker.
            with self._log.open("ab") as log:
                self._process = subprocess.Popen(
                    # -P keeps a user's `torch.py` or `oracle/` in the current folder off sys.path.
                    [*command, "-P", "-m", "oracle.worker", self._folder.name],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    # Ctrl-C must not reach the worker, or its death would count as a crash.
                    start_new_session=True,
                )
        except OSError as error:
            self._folder.cleanup()
            raise UsageError(f"cannot start `{self.command}`: {error.strerror}") from error

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def request(self, request: messages.WorkerRequest, seconds: float) -> messages.Reply:
        try:
            return self._request(request, seconds)
        finally:
            printed = self._log.read_bytes() if self._log.exists() else b""
            if new := printed[self._reported :]:
                self._printed.append(new[-MOST_PRINTED:])
            self.last_printed, self._reported = printed[-MOST_PRINTED:], len(printed)

    def _request(self, request: messages.WorkerRequest, seconds: float) -> messages.Reply:
        if not self._connected:
            self._handshake()
        assert self._process.stdin is not None
        if not self.busy:
            os.truncate(self._log, 0)
            self._reported = 0
        at, self.products = messages.Step("start"), []
        deadline = min(time.monotonic() + seconds, self.deadline)
        try:
            self._process.stdin.write(messages.frame(request))
            self._process.stdin.flush()
            while True:
                (length,) = messages.LENGTH.unpack(self._read(messages.LENGTH.size, deadline))
                reply = wire.decode_message(self._read(length, deadline), messages.Reply)
                if not isinstance(reply, messages.Step):
                    break
                at = reply
                self.products += filter(None, [at.product])
                if at.total:
                    count(at.stage, at.run, at.total)
        except TimeoutError:
            failure = self._timeout(seconds, at)
            self.close()
            raise (OutOfTime() if deadline == self.deadline else WorkerDied(failure)) from None
        except (EOFError, BrokenPipeError):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(10)
            failure = self._crash(self._process.returncode or 0, at)
            self.close()
            raise WorkerDied(failure) from None
        except BaseException:
            # After an interrupt, the late reply would be taken for that to the next request.
            self.close()
            raise
        if isinstance(reply, messages.ForkEnded):
            if reply.status is None:
                raise WorkerDied(self._timeout(seconds - GRACE_SECONDS, at))
            raise WorkerDied(self._crash(reply.status, at), reply.used)
        return reply

    def close(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        with suppress(BrokenPipeError), self._process:
            pass
        self._folder.cleanup()

    def _handshake(self) -> None:
        deadline = time.monotonic() + STARTUP_SECONDS
        received = bytearray()
        try:
            while not (messages.HANDSHAKE in received and received.endswith(b"\n")):
                received += self._read(1, deadline)
        except (EOFError, TimeoutError):
            problem = "did not start an oracle worker. Is pytest-op-oracle installed there?"
            problem += self._end_of_log()
        else:
            theirs, ours = received.split()[-1].decode(), messages.protocol()
            self._connected = theirs == ours
            problem = f"has pytest-op-oracle {theirs}, and this run has {ours}: install that"
        if not self._connected:
            self.close()
            raise UsageError(f"`{self.command}` {problem}")

    def _read(self, count: int, deadline: float) -> bytearray:
        assert self._process.stdout is not None
        while len(self._buffer) < count:
            left = max(deadline - time.monotonic(), 0)
            if not select.select([self._process.stdout], [], [], left)[0]:
                raise TimeoutError
            chunk = os.read(self._process.stdout.fileno(), 1 << 20)
            if not chunk:
                raise EOFError
            self._buffer += chunk
        data = self._buffer[:count]
        del self._buffer[:count]
        return data

    def _timeout(self, seconds: float, at: messages.Step) -> Verdict:
        message = f"no answer in {seconds:g} s{self._end_of_log()}"
        return Verdict("timeout", at.stage, message, run=at.run)

    def _crash(self, status: int, at: messages.Step) -> Verdict:
        # A shell in between reports a signal as 128 and its number.
        number = -status if status < 0 else status - 128
        known = number in set(signal.Signals)
        cause = signal.Signals(number).name if known else f"exit status {status}"
        message = f"the worker died: {cause}{self._end_of_log()}"
        return Verdict("crash", at.stage, message, cause, at.run)

    def _end_of_log(self) -> str:
        # A worker that was told to end has removed its folder.
        lines = self._log.read_text(errors="replace").splitlines() if self._log.exists() else []
        # After a fatal signal faulthandler lists Python's frames, innermost first.
        fatal = next((i for i, line in enumerate(lines) if line.startswith("Fatal Python")), None)
        kept = lines if fatal is None else lines[: fatal + 1]
        # Each line is cut first, since the pattern is slow on a very long one.
        last = [line[:1000] for line in kept if line.strip()][-6:]
        # Reports get published, so they do not name the folders of source files.
        return "".join(f"\n{NOISE.sub('', line)[:300]}" for line in last)
