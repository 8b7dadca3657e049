"""How a live model is called: the tree of its arguments, whose tensors are the inputs."""

import copy
import enum
import inspect
import re
from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from oracle.core.calling import Calling, Constant, Steps
from oracle.core.model import Arrays
from oracle.errors import UsageError
from oracle.frameworks.torch_values import to_array


class Arguments(NamedTuple):
    """Those of one call."""

    positional: Sequence[Any]
    keywords: Mapping[str, Any]


@dataclass(frozen=True)
class Slot:
    """The place of an input among the arguments."""

    name: str


def arguments_of(example: Any, parameters: Sequence[inspect.Parameter] = ()) -> Arguments:
    """A dict holds keywords and a tuple holds arguments, unless the model takes it as one."""
    if isinstance(example, Arguments):
        return example
    first = parameters[0] if parameters else None
    if isinstance(example, Mapping):
        names = {each.name for each in parameters}
        is_one = first is not None and first.default is first.empty and names.isdisjoint(example)
        is_one = is_one and first is not None and first.kind <= first.POSITIONAL_OR_KEYWORD
        return Arguments([dict(example)], {}) if is_one else Arguments((), example)
    if isinstance(example, list) and first:
        required = [each for each in parameters if each.default is each.empty]
        takes_a_list = re.search(r"\b([lL]ist|Sequence)\b", str(first.annotation))
        takes_one = len(parameters) == 1 < len(example) and first.kind != first.VAR_POSITIONAL
        if takes_one or (takes_a_list and len(required) <= 1):
            return Arguments([example], {})
    return Arguments(example if isinstance(example, tuple | list) else [example], {})


class Signature:
    def __init__(self, arguments: Arguments, parameters: Sequence[str] = ()) -> None:
        """`parameters` name the arguments that can be given by position."""
        self.keywords = {*arguments.keywords}
        self._positional = count = len(arguments.positional)
        names = [*parameters, *(f"input{i}" for i in range(len(parameters), count))]
        named = dict(zip(names, arguments.positional, strict=False)) | dict(arguments.keywords)
        # An input inside a container is named after its path, such as `state_0`.
        self.inputs: Arrays = {}
        self.calling = Calling([*dict.fromkeys([*names, *named])])
        # Whether an input was in bfloat16, which NumPy lacks.
        self.was_upcast = False
        # Each input -> the first that is the very same tensor. And each dict, with its keys.
        self.first_of_its_kind: dict[str, str] = {}
        self.key_orders: list[tuple[Steps, Steps]] = []
        self._names: dict[int, str] = {}
        self._arguments = {
            name: _mapped(self._slot, each, [name], self._note_length)
            for name, each in named.items()
        }
        if not self.inputs:
            raise UsageError("the model's inputs hold no tensor")

    @property
    def is_flat(self) -> bool:
        """Whether each argument is a tensor."""
        return all(isinstance(each, Slot) for each in self._arguments.values())

    def bind(self, tensors: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The arguments and the keywords of a call. `tensors` are in the order of `inputs`."""
        by_name = dict(zip(self.inputs, tensors, strict=True))

        def filled(leaf: Any, path: Steps) -> Any:
            return by_name[leaf.name] if isinstance(leaf, Slot) else leaf

        named = [(name, _mapped(filled, each, [name])) for name, each in self._arguments.items()]
        return tuple(each for _, each in named[: self._positional]), dict(named[self._positional :])

    def added(self, tensors: Sequence[Any], args: Any, keywords: Any) -> dict[str, list[Any]]:
        """By argument, the tensors that a call has put into the containers that `bind` gave."""
        places = zip(self.calling.paths.values(), tensors, strict=True)
        before = {tuple(path): tensor for path, tensor in places}
        found: dict[str, list[Any]] = {}

        def note(leaf: Any, path: Steps) -> None:
            if _is_tensor(leaf) and before.get(tuple(path)) is not leaf:
                found.setdefault(str(path[0]), []).append(leaf)

        for name, each in zip(self._arguments, [*args, *keywords.values()], strict=True):
            _mapped(note, each, [name], copies=False)
        return found

    def _slot(self, value: Any, path: Steps) -> Any:
        if not _is_tensor(value):
            if isinstance(value, Constant):
                self.calling.constants.append((path, value))
            return value
        name = re.sub(r"\W", "_", "_".join(map(str, path)))
        while name in self.inputs:
            name += "_"
        self.first_of_its_kind[name] = self._names.setdefault(id(value), name)
        if "bfloat16" in str(value.dtype):
            value = value.float() if hasattr(value, "detach") else np.asarray(value, "float32")
            self.was_upcast = True
        self.inputs[name] = to_array(value) if hasattr(value, "detach") else np.asarray(value)
        self.calling.paths[name] = path
        return Slot(name)

    def _note_length(self, path: Steps, container: Sized) -> None:
        self.calling.lengths.append((path, len(container)))
        if type(container) is dict and all(isinstance(key, int | str) for key in container):
            self.key_orders.append((path, [*container]))


def _is_tensor(value: Any) -> bool:
    return hasattr(value, "__array__") and hasattr(value, "dtype") and not callable(value)


def _mapped(
    function: Callable[[Any, Steps], Any],
    tree: Any,
    path: Steps,
    on_container: Callable[[Steps, Sized], None] = lambda path, container: None,
    copies: bool = True,
    around: tuple[int, ...] = (),
) -> Any:
    """A new tree, with the function's result for each leaf. An object's attributes are searched."""

    def inner(key: Any, item: Any) -> Any:
        step = key if isinstance(key, int | str) else str(key)
        return _mapped(function, item, [*path, step], on_container, copies, (*around, id(tree)))

    if isinstance(tree, Mapping):
        on_container(path, tree)
        items = {key: inner(key, each) for key, each in tree.items()}
        # The model may read a dict of its library's own class by attributes.
        return items if type(tree) is dict or not copies else _refilled(tree, items)
    if isinstance(tree, list | tuple):
        on_container(path, tree)
        values = [inner(index, each) for index, each in enumerate(tree)]
        return type(tree)(*values) if hasattr(tree, "_fields") else type(tree)(values)
    is_shared = callable(tree) or isinstance(tree, Slot | enum.Enum | ModuleType)
    if _is_tensor(tree) or is_shared or id(tree) in around:
        return function(tree, path)
    names = [*getattr(tree, "__dict__", ()), *getattr(tree, "__slots__", ())]
    attributes = {name: inner(name, getattr(tree, name)) for name in names if hasattr(tree, name)}
    if not (attributes and copies):
        return function(tree, path)
    new = copy.copy(tree)
    for name, each in attributes.items():
        # A dataclass may be frozen.
        object.__setattr__(new, name, each)
    return new


def _refilled(mapping: Any, items: dict[Any, Any]) -> Any:
    if not hasattr(mapping, "__setitem__"):
        return items
    new = copy.copy(mapping)
    for key, each in items.items():
        new[key] = each
    return new
