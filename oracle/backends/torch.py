"""PyTorch itself: eager, and compiled by Inductor."""

from typing import Any

from oracle.route import Backend, Job, Route, Stage
from oracle.stages.torch_model import MODULE, runner

RUN = (
    "result = model(*map(torch.tensor, feeds))\n"
    "outputs = [y.numpy() for y in torch.utils._pytree.tree_leaves(result)]"
)


def _compile(model: Any, job: Job) -> Any:
    import torch

    # Dynamo falls back to eager once it has recompiled one function a few times.
    torch.compiler.reset()
    return runner(torch.compile(model, dynamic=_dynamic(job)))


def _compile_script(job: Job) -> str:
    return f"model = torch.compile(model, dynamic={_dynamic(job)})\nmodel(*args)\n{RUN}"


def _dynamic(job: Job) -> bool:
    return any(feed.symbols for feed in job.feeds)


EAGER = Stage("load", lambda model, job: runner(model), RUN)
BACKEND = Backend(
    "torch",
    (
        Route("torch", "torch", (MODULE, EAGER), tier="quick", eager=True),
        Route(
            "torch.inductor",
            "torch",
            (MODULE, Stage("compile", _compile, _compile_script)),
            tier="named",
            dynamic_note="a just-in-time compiler: it may compile again for a new size",
        ),
    ),
    module="torch",
    requirement="pytest-op-oracle[torch]",
    label=lambda: "PyTorch",
    aliases=("pytorch",),
)
