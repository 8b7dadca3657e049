"""Eager torch with a fault planted in it, chosen by the setting `planted.fault`."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from planted_library import fail, lose_a_buffer, refuse

from oracle.route import Backend, Route, Stage
from oracle.stages.torch_model import EXPORT, MODULE, runner


def same_even(p):
    stride = p.stride[0] if isinstance(p.stride, tuple) else p.stride
    return p.dynamic != "static" and stride == 2 and p.padding == "same" and p.height % 2 == 0


def die(how):
    print("/home/someone/lib/backend.py:7] last words of the backend", file=sys.stderr, flush=True)
    how()


def stage_bug():
    raise RuntimeError("a bug in the stage")


def hang():
    if marker := os.environ.get("PLANTED_MARKER"):
        # As a compiler is: a process of its own, which nothing tells that its parent has gone.
        subprocess.Popen(["sleep", "600"])
        with open(marker, "w") as file:
            file.write(str(os.getpid()))
    time.sleep(3600)


WRONG = {
    "same_even": same_even,
    "limits": lambda p: p.values == "limits",
    "wide": lambda p: p.width > 2 or p.batch == 0,
    "wrong": lambda p: p.gain == 3,
    "two": lambda p: p.gain == 3 or (p.mode == "add" and p.width % 2 == 0),
    "dynamic": lambda p: p.dynamic != "static",
}
LOUD = {
    "refuse": refuse,
    "error": fail,
    "internal": lose_a_buffer,
    "stage_bug": stage_bug,
    "full_disk": lambda: Path("/dev/full").write_text("x"),
    "segfault": lambda: die(lambda: ctypes.string_at(0)),
    "abort": lambda: die(os.abort),
    "killed": lambda: die(lambda: os.kill(os.getpid(), signal.SIGKILL)),
    "hang": lambda: die(hang),
    "typo": lambda: None + 1,
}
# How often each case has been converted, under each fault.
CONVERSIONS = Counter()


def load(model, job):
    fault = job.settings.get("fault", "")
    cases = [case.p for case in job.cases]
    if fault in LOUD and any(p.gain == 3 for p in cases):
        LOUD[fault]()
    if fault == "slow":
        time.sleep(0.5)
    if fault.startswith("width:") and any(p.width % 5 == 0 for p in cases):
        LOUD[fault.removeprefix("width:")]()
    if fault == "all_but_empty" and not all(case.empty for case in job.cases):
        refuse()
    # Native code prints like this, and it must not reach the protocol.
    os.write(1, b"chatter\n")
    wrong = [fault in WRONG and WRONG[fault](p) for p in cases]
    if fault == "not_data":
        job.output_names = [object()]
    if fault.startswith("twice:"):
        # In its pack and alone, and then no more. The rest of the name keeps tests apart.
        CONVERSIONS.update((fault, case.id) for case in job.cases)
        wrong = [case.p.gain == 3 and CONVERSIONS[fault, case.id] <= 2 for case in job.cases]
    if fault == "only_packed":
        wrong = [len(cases) > 1] * len(cases)
    if fault == "no_tensor":
        return lambda arrays: [None] * len(cases)
    run = runner(model)
    return lambda arrays: [y * 2 + 1 if w else y for y, w in zip(run(arrays), wrong, strict=True)]


def sabotage(program, job):
    """Run an exported program with the faults that the file PLANTED_OPS lists.

    "gelu" is off by 0.1%; "returned:gelu" only where a graph returns it; "after:relu:gelu" fails
    to convert where it reads a relu.
    """
    import torch

    def name(node):
        return str(node.target).removeprefix("aten.").partition(".")[0]

    module, faults = program.module(), Path(os.environ["PLANTED_OPS"]).read_text().split()
    nodes = [node for node in module.graph.nodes if node.op == "call_function"]
    for node in nodes:
        if any(f"after:{name(each)}:{name(node)}" in faults for each in node.all_input_nodes):
            fail()
        is_returned = any(user.op == "output" for user in node.users)
        if name(node) in faults or (is_returned and f"returned:{name(node)}" in faults):
            with module.graph.inserting_after(node):
                wrong = module.graph.call_function(torch.mul, (node, 1.001))
            node.replace_all_uses_with(wrong, lambda user, wrong=wrong: user is not wrong)
    module.recompile()
    return runner(module)


def label():
    # As a framework does when it is imported. The cache's key must not move with it.
    os.environ["TF_PLANTED"] = "1"
    return "Planted"


BACKEND = Backend(
    "planted",
    (
        Route("planted", "torch", (MODULE, Stage("load", load, "outputs = []")), tier="quick"),
        Route(
            "planted.export",
            "torch",
            (MODULE, EXPORT, Stage("load", sabotage, "outputs = []")),
            tier="named",
        ),
        Route(
            "planted.broken",
            "torch",
            (MODULE, Stage("load", lambda model, job: fail(), "")),
            tier="named",
        ),
    ),
    module="torch",
    requirement="oracle-planted",
    label=label,
    settings=("fault",),
)
