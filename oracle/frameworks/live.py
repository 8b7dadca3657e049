"""A model that is an object in this process: a torch module, a Keras model or a `tf.function`."""

import importlib
import inspect
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from msgspec.structs import replace

from oracle.core.case import laid_out, layout_of
from oracle.core.model import Captured, Declared, InputPlan
from oracle.errors import UsageError, unknown
from oracle.frameworks import interface
from oracle.frameworks.observe import Observation
from oracle.frameworks.signature import Signature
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
) -> tuple[Captured, Observation]:
    """`example` says how the model is called. The planned inputs, if any, take its place."""
    is_torch = framework_of(model) == "torch"
    # Each imports its framework.
    adapter = importlib.import_module(f"{__package__}.{'torch_live' if is_torch else 'tf_models'}")
    signature = Signature(example, adapter.parameter_names(model))
    own = signature.inputs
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
    return adapter.capture(model, signature, input_plan, suffixes, folder)


@contextmanager
def left_as_it_was(model: Any) -> Iterator[None]:
    """For a model that the user goes on using. A call may even change a module's parameters."""
    if framework_of(model) != "torch":
        yield
        return
    from oracle.frameworks.torch_state import state_restored

    with state_restored(model, with_parameters=True):
        yield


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
