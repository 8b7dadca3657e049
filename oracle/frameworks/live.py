"""A model that is an object in this process: a torch module, a Keras model or a `tf.function`."""

import importlib
import inspect
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from msgspec.structs import replace

from oracle.core.case import laid_out, layout_of
from oracle.core.model import Arrays, Captured, Declared, InputPlan
from oracle.errors import UsageError, unknown
from oracle.frameworks import interface, torch_export
from oracle.frameworks.source_model import BFLOAT16
from oracle.frameworks.torch_values import to_array
from oracle.generate import model_inputs
from oracle.judge.exceptions import summary

KINDS = "a torch module, a Keras model or a tf.function"


def framework_of(model: Any) -> str:
    """ "torch", "tf", or empty for any other object."""
    packages = {each.__module__.partition(".")[0] for each in type(model).__mro__}
    if "torch" in packages and hasattr(model, "forward"):
        return "torch"
    return "tf" if callable(model) and packages & {"keras", "tensorflow", "tf_keras"} else ""


def function_named(target: str, project: str) -> Any:
    """Look up "module:function" or "file.py:function"."""
    where, _, name = target.rpartition(":")
    file, is_file = Path(project, Path(where).expanduser()), where.endswith(".py")
    sys.path.insert(0, str(file.parent) if is_file else project)
    try:
        scope = vars(_imported(file) if is_file else importlib.import_module(where))
    except (Exception, SystemExit) as error:
        raise UsageError(f"{target}: {summary(error)}") from None
    if name not in scope:
        names = [each for each, value in scope.items() if inspect.isfunction(value)]
        raise UsageError(f"{where}: {unknown('function', name, names)}")
    return scope[name]


def from_function(target: str, project: str) -> tuple[Any, Any]:
    """Call a function that returns a model and its inputs."""
    _seed()
    function = function_named(target, project)
    _seed()
    try:
        made = function()
    except (Exception, SystemExit) as error:
        raise UsageError(f"{target}: {summary(error)}") from None
    if not (isinstance(made, tuple | list) and len(made) == 2 and framework_of(made[0])):
        raise UsageError(
            f"{target} must return (module, inputs), not {type(made).__name__}. "
            f"The module is {KINDS}"
        )
    return made[0], made[1]


def capture(
    model: Any, example: Any, input_plan: InputPlan, suffixes: Collection[str], folder: str
) -> Captured:
    """`example` says how the model is called. The planned inputs, if any, take its place."""
    if is_torch := framework_of(model) == "torch":
        names = torch_export.parameter_names(model)
    else:
        from oracle.frameworks import tf_models

        names = tf_models.parameter_names(model)
    if isinstance(example, Mapping):
        own, positional = arrays_of(example), 0
    else:
        values = example if isinstance(example, tuple | list) else [example]
        names += [f"input{index}" for index in range(len(names), len(values))]
        own, positional = arrays_of(dict(zip(names, values, strict=False))), len(values)
    # The example gives names, dtypes and ranks; the sizes may be others.
    loose = {
        name: Declared(a.dtype.name, [f"{name}_{i}" for i in range(a.ndim)])
        for name, a in own.items()
    }
    # A file of inputs cannot say how they lie in memory, so the example does.
    sets = [
        {
            name: laid_out(x, layout_of(own[name]))
            for name, x in model_inputs.checked(each, loose).items()
        }
        for each in input_plan.inputs
    ]
    input_plan = interface.with_dynamic_axes(replace(input_plan, inputs=sets or [own]))
    if not is_torch:
        return tf_models.capture(model, positional, input_plan, folder)
    from oracle.frameworks import torch_live

    return torch_live.capture(model, positional, input_plan, suffixes, folder)


@contextmanager
def left_as_it_was(model: Any) -> Iterator[None]:
    """For a model that the user goes on using. A call may even change a module's parameters."""
    if framework_of(model) != "torch":
        yield
        return
    from oracle.frameworks.torch_state import state_restored

    with state_restored(model, with_parameters=True):
        yield


def arrays_of(tensors: Mapping[str, Any]) -> Arrays:
    for name, value in tensors.items():
        if not hasattr(value, "__array__"):
            raise UsageError(f"the input {name!r} must be a tensor, not {type(value).__name__}")
        if "bfloat16" in str(getattr(value, "dtype", "")):
            raise UsageError(BFLOAT16)
    return {n: to_array(x) if hasattr(x, "detach") else np.asarray(x) for n, x in tensors.items()}


def _imported(file: Path) -> ModuleType:
    """It stays in `sys.modules`, where torch looks up the module of a function that it traces."""
    module = ModuleType(f"oracle_model_{file.stem.replace('.', '_')}")
    module.__file__, sys.modules[module.__name__] = str(file), module
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    return module


def _seed() -> None:
    """A model with random weights is then the same one in each check."""
    np.random.seed(0)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)
    if keras := sys.modules.get("keras"):
        keras.utils.set_random_seed(0)
