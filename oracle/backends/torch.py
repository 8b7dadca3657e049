"""PyTorch itself: eager, and compiled by Inductor."""

from typing import Any

from oracle.route import Backend, Job, Route, Stage
from oracle.stages.torch_model import MODULE, runner


def _compile(model: Any, job: Job) -> Any:
    import torch

    # Dynamo falls back to eager once it has recompiled one function a few times.
    torch.compiler.reset()
    run = runner(torch.compile(model, dynamic=bool(job.symbols)))
    return run


EAGER = Stage("load", lambda model, job: runner(model), part="kernel")
BACKEND = Backend(
    "torch",
    (
        Route("torch", "torch", (MODULE, EAGER), tier="quick", eager=True),
        Route(
            "torch.inductor",
            "torch",
            (MODULE, Stage("compile", _compile)),
            tier="named",
            dynamic_note="a just-in-time compiler: it may compile again for a new size",
        ),
    ),
    module="torch",
    requirement="pytest-op-oracle[torch]",
    label=lambda: "PyTorch",
    aliases=("pytorch",),
)
