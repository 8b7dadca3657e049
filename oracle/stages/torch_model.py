"""A job as a torch module, and the two ways to capture its graph."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oracle.core.tree import leaves
from oracle.route import Job, Stage
from oracle.stages.torch_private import EXPORTER, speed_up_exports

# A tracer follows a size only through a tensor's methods, and not through the ops behind them.
SIZE_METHODS = {
    "aten.sym_size.int": "size",
    "aten.view.default": "view",
    "aten.reshape.default": "reshape",
    "aten.repeat.default": "repeat",
}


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
            buffers = {name: getattr(self, f"constant_{name}") for name in job.constants}
            return job.call(torch, feeds, buffers)

    # The scripts of other packages' stages read `args` too.
    args = tuple(map(torch.tensor, job.example))  # noqa: F841
    model = Model().eval()
    return model


def dynamic_axes(job: Job) -> dict[str, dict[int, str]]:
    return {feed.name: feed.symbols for feed in job.feeds}


def _export(model: Any, job: Job) -> Any:
    import torch

    args = tuple(map(torch.tensor, job.example))
    if job.symbols:
        # DYNAMIC raises if the dimension is specialised; AUTO would go static in silence.
        # It has no maximum, since TVM would allocate memory for that size.
        axes = [dict.fromkeys(x, torch.export.Dim.DYNAMIC) for x in dynamic_axes(job).values()]
        program = torch.export.export(model, args, dynamic_shapes=(tuple(axes),))
    else:
        program = torch.export.export(model, args)
    job.rejects = functools.partial(_rejects, functools.cache(program.module))
    return program


def _rejects(module: Callable[[], Any], arrays: Sequence[np.ndarray]) -> str:
    try:
        module()(*tensors(arrays))
    except (AssertionError, RuntimeError) as error:
        return str(error)
    return ""


def _trace(model: Any, job: Job) -> Any:
    import torch

    args = tuple(map(torch.tensor, job.example))
    program = torch.jit.trace(model, args, strict=False, check_trace=False)
    return program


def _as_module(program: Any, job: Job) -> Any:
    import torch

    class ExportedModule(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.inner, self.training = program.module(check_guards=False), False
            # The check of its inputs' sizes cannot be traced where they are dynamic.
            self.inner.validate_inputs = False
            for node in self.inner.graph.nodes:
                if str(node.target) in SIZE_METHODS:
                    node.target = getattr(torch.Tensor, SIZE_METHODS[str(node.target)])
            self.inner.recompile()

        def forward(self, *feeds: Any) -> Any:
            args, keywords = program.call_spec.in_spec.unflatten(feeds)
            return tuple(program.call_spec.out_spec.flatten_up_to(self.inner(*args, **keywords)))

    args = tuple(map(torch.tensor, job.example))  # noqa: F841
    model = ExportedModule()
    return model


# Stands in for `MODULE`, where a route that does not export is given an exported program.
AS_MODULE = Stage("build", _as_module, needs=("torch",))
MODULE = Stage("build", _build, needs=("torch",))
EXPORT = Stage(
    "export",
    _export,
    needs=("torch", EXPORTER),
    speed_up=speed_up_exports,
    component="torch",
    part="exporter",
)
TRACE = Stage("trace", _trace, component="torch", part="exporter")
