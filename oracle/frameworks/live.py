"""A model that is an object in this process: a torch module, a Keras model or a `tf.function`."""

import importlib
import inspect
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from textwrap import shorten
from typing import Any

import numpy as np
from msgspec.structs import replace

from oracle.core.calling import path_text
from oracle.core.case import laid_out, layout_of
from oracle.core.model import Captured, Declared, InputPlan
from oracle.errors import UsageError, unknown
from oracle.frameworks import interface
from oracle.frameworks.observe import Observation
from oracle.frameworks.signature import Arguments, Signature, arguments_of
from oracle.frameworks.torch_libraries import import_library
from oracle.generate import model_inputs
from oracle.judge.exceptions import summary

KINDS = "a torch module, a Keras model or a tf.function"
UPCAST = (
    "bfloat16 was upcast to float32, since no route here computes in it. That changes no weight, "
    "and the upcast model is the reference"
)


def framework_of(model: Any) -> str:
    """ "torch", "tf", or empty for any other object."""
    packages = {each.__module__.partition(".")[0] for each in type(model).__mro__}
    if "torch" in packages and hasattr(model, "forward"):
        return "torch"
    return "tf" if callable(model) and packages & {"keras", "tensorflow", "tf_keras"} else ""


def function_named(target: str, project: str) -> Any:
    """Look up "module:function" or "file.py:function"."""
    where, _, name = target.rpartition(":")
    is_file = where.endswith(".py")
    library = str(Path(project, Path(where).expanduser())) if is_file else f"{project}:{where}"
    try:
        scope = vars(import_library(library))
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
    if not (isinstance(made, tuple | list) and len(made) in (2, 3) and framework_of(made[0])):
        raise UsageError(
            f"{target} must return (module, inputs) or (module, arguments, keywords), "
            f"not {type(made).__name__}. The module is {KINDS}"
        )
    return made[0], with_keywords(*made[1:])


def with_keywords(example: Any, keywords: Any = None) -> Any:
    if keywords is None:
        return example
    if not isinstance(keywords, Mapping):
        raise UsageError(f"the keywords of a call are a dict, not a {type(keywords).__name__}")
    positional = example if isinstance(example, tuple) else () if example is None else [example]
    return Arguments(positional, keywords)


def signature_of(model: Any, example: Any) -> Signature:
    """A list holds the arguments, unless a module runs only on the list itself."""
    if isinstance(example, list) and framework_of(model) == "torch":
        from oracle.frameworks.torch_live import takes

        for each in (example, (example,)):
            if takes(model, _signature_of(model, each)):
                return _signature_of(model, each)
    return _signature_of(model, example)


def _signature_of(model: Any, example: Any) -> Signature:
    # Each imports its framework.
    name = "torch_live" if framework_of(model) == "torch" else "tf_models"
    parameters = importlib.import_module(f"{__package__}.{name}").parameters_of(model)
    names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    signature = Signature(arguments_of(example, parameters), names)
    constants = {path[0]: value for path, value in signature.calling.constants if not path[1:]}
    signature.calling.optional = [
        each.name
        for each in parameters
        if each.name in constants and repr(constants[each.name]) == repr(each.default)
    ]
    return signature


def capture(
    model: Any,
    example: Any,
    input_plan: InputPlan,
    suffixes: Collection[str],
    folder: str,
    as_source: Callable[..., Any] | None = None,
) -> tuple[Captured, Observation | None]:
    """`example` says how the model is called. The planned inputs, if any, take its place.

    For a torch module, `as_source` is a kind of `LiveModule` that knows more about it.
    """
    signature, given = signature_of(model, example), model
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
    if framework_of(model) == "torch":
        from oracle.frameworks import torch_arguments, torch_capture, torch_live

        model = torch_live.upcast(model)
        if as_source is None:
            torch_arguments.require_no_identity(model, signature)
            torch_arguments.note_key_orders(model, signature)
        source = (as_source or torch_live.LiveModule)(model, signature, input_plan)
        made = torch_capture.capture(source, input_plan, suffixes, folder)
    else:
        from oracle.frameworks import tf_models

        made = tf_models.capture(model, signature, input_plan, folder)
    captured, calling = made[0], signature.calling
    captured.calling = calling
    if signature.was_upcast or model is not given:
        captured.notes.append(UPCAST)
    if held := [f"{path_text(path)}={value!r}" for path, value in calling.constants]:
        captured.notes.append(
            f"the file holds these arguments as constants: {shorten(', '.join(held), 200)}"
        )
    return made


@contextmanager
def left_as_it_was(model: Any) -> Iterator[None]:
    """For a model that the user goes on using. A call may even change a module's parameters."""
    if framework_of(model) != "torch":
        yield
        return
    from oracle.frameworks.torch_state import state_restored

    with state_restored(model, with_parameters=True):
        yield


def _seed() -> None:
    """A model with random weights is then the same one in each check."""
    np.random.seed(0)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)
    if keras := sys.modules.get("keras"):
        keras.utils.set_random_seed(0)
