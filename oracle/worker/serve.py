"""A worker's main loop: it imports the frameworks, and leaves all work to forks of itself.

So a crash costs a fork and not the imports, and the forks share the frameworks' memory.
"""

import ctypes
import faulthandler
import functools
import multiprocessing
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import BinaryIO

import psutil

from oracle.core import wire
from oracle.judge.exceptions import describe
from oracle.worker import messages
from oracle.worker.answer import answer, prepare
from oracle.worker.identify import identify, installed_versions

PR_SET_PDEATHSIG = 1
# A fork that has grown by more is replaced: the frameworks' caches never shrink.
MOST_GROWTH = 400 * 2**20
# Apple's frameworks do not survive a fork, so there a child imports them again.
CONTEXT = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")

Send = Callable[[bytes], None]


class Child:
    def __init__(self, modules: list[str]) -> None:
        self._pipe, theirs = CONTEXT.Pipe()
        self._process = CONTEXT.Process(target=_work, args=(theirs, modules))  # type: ignore[attr-defined]
        self._process.start()
        theirs.close()
        self._used, self._deadline = False, 0.0
        self.keeps, self.is_busy = False, False

    def start(self, request: messages.ForkRequest) -> None:
        self._deadline = time.monotonic() + request.seconds
        self.keeps, self.is_busy = request.keep, True
        # If it has died, `relay` says how.
        with suppress(ConnectionError):
            self._pipe.send_bytes(request.body)

    def relay(self, send: Send) -> bool:
        """Whether the fork is fit for another request."""
        self.is_busy = False
        try:
            while self._pipe.poll(max(self._deadline - time.monotonic(), 0)):
                if not (reply := self._pipe.recv_bytes()):
                    break
                send(reply)
            else:
                send(messages.frame(messages.ForkEnded(None, self._used)))
                return False
        except (EOFError, ConnectionError):
            self._process.join()
            send(messages.frame(messages.ForkEnded(self._process.exitcode, self._used)))
            return False
        self._used = True
        sizes = [psutil.Process(pid).memory_info().rss for pid in (self._process.pid, None)]
        return self.keeps or sizes[0] - sizes[1] < MOST_GROWTH

    def close(self) -> None:
        kill_descendants(self._process.pid)
        self._process.kill()
        self._process.join()
        self._pipe.close()


def kill_descendants(pid: int | None) -> None:
    """A compiler that a fork started may be what hangs, and it would outlive the fork."""
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                child.kill()


def serve(requests: BinaryIO, replies: BinaryIO) -> None:
    # SIGTERM, so that it can remove its temporary folder even if its parent was killed.
    _end_with_parent(signal.SIGTERM)
    forks: dict[str, Child] = {}
    modules: list[str] = []
    done = messages.frame(messages.Ready({}, "", []))

    def send(data: bytes) -> None:
        replies.write(data)
        replies.flush()

    def end_forks(*roles: str) -> None:
        for role in forks.keys() & roles:
            forks.pop(role).close()

    send(messages.HANDSHAKE + messages.protocol().encode() + b"\n")
    while header := requests.read(messages.LENGTH.size):
        request = wire.decode_message(
            requests.read(*messages.LENGTH.unpack(header)), messages.WorkerRequest
        )
        if isinstance(request, messages.ForkRequest):
            if request.role in forks and forks[request.role].is_busy:
                # Its last reply was never collected.
                end_forks(request.role)
            if request.role not in forks:
                forks[request.role] = Child(modules)
            forks[request.role].start(request)
            if not request.waits:
                send(done)
            elif not forks[request.role].relay(send):
                end_forks(request.role)
        elif isinstance(request, messages.Collect):
            if not forks[request.role].relay(send):
                end_forks(request.role)
        elif isinstance(request, messages.Identify):
            send(_safely(functools.partial(identify, request)))
        elif isinstance(request, messages.Versions):
            send(_safely(functools.partial(installed_versions, request)))
        elif isinstance(request, messages.EndFork):
            end_forks(request.role)
            send(done)
        else:
            wanted = request.modules if request.imports else []
            if request.finds_gpu or not sys.modules.keys() >= set(wanted):
                # An older fork would import these within a case's time limit, or lack the adapter.
                end_forks(*(role for role, fork in forks.items() if not fork.keeps))
            modules += wanted
            send(_safely(functools.partial(prepare, request)))
    end_forks(*forks)


def _work(pipe: Connection, modules: list[str]) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _end_with_parent(signal.SIGKILL)
    faulthandler.enable(all_threads=False)
    if CONTEXT.get_start_method() != "fork":
        prepare(messages.Prepare(modules))

    def reply() -> messages.Reply:
        request = wire.decode_message(body, messages.Request)
        return answer(request, lambda stage: pipe.send_bytes(messages.frame(stage)))

    while body := pipe.recv_bytes():
        pipe.send_bytes(_safely(reply))
        pipe.send_bytes(b"")


def _safely(reply: Callable[[], messages.Reply]) -> bytes:
    try:
        return messages.frame(reply())
    except Exception as error:
        # An uncaught exception would end the fork, and count as the backend's crash.
        return messages.frame(messages.OracleFault(describe(error)))


def _end_with_parent(number: int) -> None:
    if sys.platform == "linux":
        # A process inside a native call would not notice its pipe closing.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, number)
