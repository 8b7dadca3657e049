"""A job as a torch module, and the two ways to capture its graph."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oracle.route import Job, Stage
from oracle.stages.torch_private import EXPORTER, remember_composite_ops
from oracle.tree import leaves


def tensors(arrays: Sequence[np.ndarray]) -> tuple[Any, ...]:
    """Copies: export merges two inputs that are the same tensor."""
    import torch

    return tuple(torch.tensor(array) for array in arrays)


def runner(model: Callable[..., Any]) -> Callable[[Sequence[np.ndarray]], list[np.ndarray]]:
    def run(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [leaf.detach().numpy() for _, leaf in leaves(model(*tensors(arrays)), "torch")]

    return run


def _build(_: None, job: Job) -> Any:
    import torch

    class Model(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            for name, array in job.constants.items():
                self.register_buffer(f"constant_{name}", torch.tensor(array))

        def forward(self, *feeds: Any) -> Any:
            constants = {name: getattr(self, f"constant_{name}") for name in job.constants}
            return job.call(torch, feeds, constants)

    return Model().eval()


def _build_script(job: Job) -> str:
    names = [feed.name for feed in job.feeds]
    passed = [f"{n}={n}" for n in names] + [f"{n}=self.{n}" for n in job.constants]
    lines = ["class Model(torch.nn.Module):"]
    if job.constants:
        lines += ["    def __init__(self):", "        super().__init__()"]
        lines += [
            f'        self.register_buffer("{n}", torch.tensor(constants["{n}"]))'
            for n in job.constants
        ]
    lines += [f"    def forward(self, {', '.join(names)}):"]
    lines += [f"        return op({', '.join(passed)})", ""]
    return "\n".join([*lines, "model, args = Model().eval(), tuple(map(torch.tensor, example))"])


def _export(model: Any, job: Job) -> Any:
    import torch

    remember_composite_ops()
    args = tensors(job.arrays(0))
    # DYNAMIC raises if the dimension is specialised; AUTO would go static in silence.
    # It has no maximum, since TVM would allocate memory for that size.
    axes = tuple(dict.fromkeys(feed.symbols, torch.export.Dim.DYNAMIC) for feed in job.feeds)
    program = torch.export.export(model, args, dynamic_shapes=(axes,) if any(axes) else None)

    module = functools.cache(program.module)

    def rejects(arrays: Sequence[np.ndarray]) -> str:
        try:
            module()(*tensors(arrays))
        except (AssertionError, RuntimeError) as error:
            return str(error)
        return ""

    job.rejects = rejects
    return program


def _export_script(job: Job) -> str:
    if not any(feed.symbols for feed in job.feeds):
        return "program = torch.export.export(model, args)"
    axes = ", ".join(
        "{" + ", ".join(f"{axis}: size" for axis in feed.symbols) + "}" for feed in job.feeds
    )
    return (
        "size = torch.export.Dim.DYNAMIC\n"
        f"program = torch.export.export(model, args, dynamic_shapes=[{axes}])"
    )


def _trace(model: Any, job: Job) -> Any:
    import torch

    return torch.jit.trace(model, tensors(job.arrays(0)), strict=False, check_trace=False)


MODULE = Stage("build", _build, _build_script, needs=("torch",))
EXPORT = Stage("export", _export, _export_script, needs=("torch", EXPORTER))
TRACE = Stage(
    "trace", _trace, "program = torch.jit.trace(model, args, strict=False, check_trace=False)"
)
