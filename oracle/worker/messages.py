"""What crosses a worker's pipes. Each message is preceded by its length."""

import struct
from typing import Any, Literal

import numpy as np
from msgspec import Struct, field

from oracle import wire
from oracle.case import Case
from oracle.check import data
from oracle.core.host import Host
from oracle.judge.verdict import Truth
from oracle.report.records import Kind
from oracle.sources import Source

LENGTH = struct.Struct("<Q")
# Starts a worker's replies. A login shell may print other things first.
GREETING = b"\noracle worker "


def frame(message: object) -> bytes:
    body = wire.encode(message)
    return LENGTH.pack(len(body)) + body


class Prepare(Struct, tag=True):
    """Import these modules. With a backend, also describe it."""

    modules: list[str]
    backend: str = ""
    # Environment variables to set first. They do not cross ssh by themselves.
    variables: dict[str, str] = {}


class Packed(Struct, tag=True):
    """A `Request` for the fork in one seat. Work in one seat cannot damage that in another."""

    seat: str
    body: bytes
    # After this long, the fork is killed.
    seconds: float
    # Whether the fork holds something, and so must stay however much it has grown.
    keep: bool = False


class Retire(Struct, tag=True):
    """End the fork in this seat, if there is one."""

    seat: str


class Death(Struct, tag=True):
    """A fork has ended."""

    # None if it ran out of time.
    status: int | None
    # Whether it had answered before, which may have damaged its memory.
    used: bool


class Ready(Struct, tag=True):
    versions: dict[str, str]
    label: str
    # Modules that are not installed.
    missing: list[str]
    host: Host = field(default_factory=Host)


class Refer(Struct, tag=True):
    """Compute the right answers."""

    source: Source
    op: str
    framework: str
    # True when the framework itself is on trial.
    eager: bool
    cases: list[Case]


class Truths(Struct, tag=True):
    truths: list[Truth]


class Run(Struct, tag=True):
    """Convert the cases as one graph, and run it at each of their sizes."""

    source: Source
    op: str
    route: str
    cases: list[Case]
    rewrite: str = ""
    hurry: bool = False
    settings: dict[str, Any] = {}
    # Stop after this stage.
    until: str = ""
    # An `.npz` file with the constants of the one case.
    weights: str = ""


class RunFile(Struct, tag=True):
    """Take a model's file through the rest of a route, and run it on the case's inputs."""

    file: str
    route: str
    case: Case
    until: str = ""


class Progress(Struct, tag=True):
    """Sent before each stage, so that a crash or a hang can be placed."""

    stage: str
    run: int = 0


class Failure(Struct):
    outcome: Literal["unverified"] | Kind
    stage: str
    message: str
    signature: str = ""
    run: int = 0
    raised_in: str = ""


class Output(Struct):
    array: np.ndarray
    failure: Failure | None = None


class Ran(Struct, tag=True):
    # The flat outputs of each run that finished.
    runs: list[list[Output]] = []
    failure: Failure | None = None
    output_names: list[str] = []
    emitted: str = ""
    # For each run, why the exported program does not claim to handle its sizes, if so.
    rejected: list[str] = []


class Blunder(Struct, tag=True):
    """An exception in a spec or in the oracle."""

    message: str
    # The case's place in the request, if it is known.
    case: int | None = None


Order = Prepare | Packed | Retire
Request = Refer | Run | RunFile | data.Open | data.Survey | data.Cut
Reply = Ready | Truths | Ran | Progress | Blunder | Death | data.Piece | data.Nodes | data.Refusal
