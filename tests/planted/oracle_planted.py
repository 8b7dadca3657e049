"""Eager torch with a fault planted in it, chosen by the setting `planted.fault`."""

import ctypes
import os
import signal
import sys
import time

from oracle.route import Backend, Route, Stage
from oracle.stages.torch_model import MODULE, runner


def same_even(p):
    stride = p.stride[0] if isinstance(p.stride, tuple) else p.stride
    return p.dynamic != "static" and stride == 2 and p.padding == "same" and p.height % 2 == 0


def die(how):
    print("last words of the backend", file=sys.stderr, flush=True)
    how()


def refuse():
    raise NotImplementedError("this gain is not supported")


def fail():
    raise RuntimeError("the kernel gave up")


def hang():
    if marker := os.environ.get("PLANTED_MARKER"):
        with open(marker, "w") as file:
            file.write(str(os.getpid()))
    time.sleep(3600)


WRONG = {
    "same_even": same_even,
    "wrong": lambda p: p.gain == 3,
    "two": lambda p: p.gain == 3 or (p.mode == "add" and p.width % 2 == 0),
    "dynamic": lambda p: p.dynamic != "static",
}
LOUD = {
    "refuse": refuse,
    "error": fail,
    "segfault": lambda: die(lambda: ctypes.string_at(0)),
    "abort": lambda: die(os.abort),
    "killed": lambda: die(lambda: os.kill(os.getpid(), signal.SIGKILL)),
    "hang": lambda: die(hang),
    "typo": lambda: None + 1,
}


def load(model, job):
    fault = job.settings.get("fault", "")
    cases = [case.p for case in job.cases]
    if fault in LOUD and any(p.gain == 3 for p in cases):
        LOUD[fault]()
    # Native code prints like this, and it must not reach the protocol.
    os.write(1, b"chatter\n")
    wrong = [fault in WRONG and WRONG[fault](p) for p in cases]
    if fault == "not_data":
        job.output_names = [object()]
    if fault == "only_packed":
        wrong = [len(cases) > 1] * len(cases)
    run = runner(model)
    return lambda arrays: [y * 2 + 1 if w else y for y, w in zip(run(arrays), wrong, strict=True)]


BACKEND = Backend(
    "planted",
    (
        Route("planted", "torch", (MODULE, Stage("load", load, "outputs = []")), tier="quick"),
        Route(
            "planted.broken",
            "torch",
            (MODULE, Stage("load", lambda model, job: fail(), "")),
            tier="named",
        ),
    ),
    module="torch",
    requirement="oracle-planted",
    label=lambda: "Planted",
    settings=("fault",),
)
