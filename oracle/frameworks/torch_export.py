"""A live torch module as a `.pt2` file, which is the form in which it is checked."""

import importlib
import inspect
import runpy
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from oracle.errors import UsageError, unknown
from oracle.generate import model_inputs
from oracle.judge.exceptions import summary
from oracle.stages.torch_private import flatten

# The entry of a `.pt2` that holds the names of the inputs, which the wrapper's own would hide.
NAMES = "oracle-input-names"


def from_function(target: str, project: str) -> tuple[Any, Any]:
    """Call "module:function" or "file.py:function", which returns a module and its inputs."""
    import torch

    where, _, name = target.rpartition(":")
    file = Path(project, where)
    sys.path.insert(0, str(file.parent) if where.endswith(".py") else project)
    # A model with random weights is then the same one in each check.
    torch.manual_seed(0)
    try:
        scope = (
            runpy.run_path(str(file))
            if where.endswith(".py")
            else vars(importlib.import_module(where))
        )
        made = scope[name]() if name in scope else None
    except (Exception, SystemExit) as error:
        raise UsageError(f"{target}: {summary(error)}") from None
    if name not in scope:
        names = [each for each, value in scope.items() if inspect.isfunction(value)]
        raise UsageError(f"{where}: {unknown('function', name, names)}")
    if not (
        isinstance(made, tuple | list) and len(made) == 2 and isinstance(made[0], torch.nn.Module)
    ):
        raise UsageError(f"{target} must return (module, inputs), not {type(made).__name__}")
    return made[0], made[1]


def named(module: Any, example: Any) -> tuple[model_inputs.Arrays, int]:
    """Inputs by the names of `forward`, and how many of them are passed by position."""
    if isinstance(example, Mapping):
        return {name: array(name, value) for name, value in example.items()}, 0
    values = example if isinstance(example, tuple | list) else [example]
    parameters = inspect.signature(module.forward).parameters.values()
    names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    names += [f"input{index}" for index in range(len(names), len(values))]
    return {n: array(n, value) for n, value in zip(names, values, strict=False)}, len(values)


def array(name: str, value: Any) -> Any:
    if not hasattr(value, "__array__"):
        raise UsageError(f"the input {name!r} must be a tensor, not {type(value).__name__}")
    return value.detach().cpu().numpy() if hasattr(value, "detach") else value


def save(
    module: Any,
    given: model_inputs.Arrays,
    positional: int,
    dynamic: Sequence[tuple[str, int]],
    file: Path,
) -> None:
    import torch

    if any(each.training and _is_random_or_adapts(each) for each in module.modules()):
        raise UsageError("the model is in training mode, so its runs differ: call .eval() on it")
    axes = model_inputs.dynamic_axes(dynamic, {name: each.ndim for name, each in given.items()})
    # Exporters specialise a dimension that is traced at size 1.
    args = tuple(
        torch.tensor(model_inputs.resized(each, {a: max(each.shape[a], 2) for a in axes[name]}))
        for name, each in given.items()
    )

    class Flat(torch.nn.Module):
        """Outputs of a library's own classes could not be loaded without that library."""

        def __init__(self) -> None:
            super().__init__()
            self.model = module

        def forward(self, *args: Any) -> Any:
            keywords = dict(list(zip(given, args, strict=True))[positional:])
            result = self.model(*args[:positional], **keywords)
            return tuple(each for each in flatten(result) if isinstance(each, torch.Tensor))

    shapes = tuple(dict.fromkeys(each, torch.export.Dim.DYNAMIC) for each in axes.values())
    try:
        with torch.no_grad():
            program = torch.export.export(
                Flat(), args, dynamic_shapes=(shapes,) if dynamic else None
            )
        torch.export.save(program, file, extra_files={NAMES: "\n".join(given)})
    except Exception as error:
        raise UsageError(f"torch.export fails on the model: {summary(error)}") from None


def _is_random_or_adapts(module: Any) -> bool:
    return "Dropout" in type(module).__name__ or getattr(module, "track_running_stats", False)
