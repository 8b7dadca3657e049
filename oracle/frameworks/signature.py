"""How a live model is called: the tree of its arguments, whose tensors are the inputs."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oracle.core.model import Arrays
from oracle.errors import UsageError
from oracle.frameworks.source_model import BFLOAT16
from oracle.frameworks.torch_values import to_array

# The arguments that every call gets as they are. A converted file holds them.
Constant = bool | int | float | str | None


@dataclass(frozen=True)
class Slot:
    """The place of an input among the arguments."""

    name: str


class Signature:
    def __init__(self, example: Any, parameters: Sequence[str] = ()) -> None:
        """`example` is a dict of keywords, a tuple or list of arguments, or the only argument."""
        if isinstance(example, Mapping):
            named, self._positional = dict(example), 0
        else:
            values = example if isinstance(example, tuple | list) else [example]
            names = [*parameters, *(f"input{i}" for i in range(len(parameters), len(values)))]
            named, self._positional = dict(zip(names, values, strict=False)), len(values)
        # An input inside a list or a dict is named after its path, such as `state_0`.
        self.inputs: Arrays = {}
        self._arguments = {name: _mapped(self._slot, each, name) for name, each in named.items()}
        if not self.inputs:
            raise UsageError("the model's inputs hold no tensor")

    @property
    def is_flat(self) -> bool:
        """Whether each argument is a tensor."""
        return all(isinstance(each, Slot) for each in self._arguments.values())

    def bind(self, tensors: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The arguments and the keywords of a call. `tensors` are in the order of `inputs`."""
        by_name = dict(zip(self.inputs, tensors, strict=True))

        def filled(leaf: Any, path: str) -> Any:
            return by_name[leaf.name] if isinstance(leaf, Slot) else leaf

        named = [(name, _mapped(filled, each, name)) for name, each in self._arguments.items()]
        return tuple(each for _, each in named[: self._positional]), dict(named[self._positional :])

    def changed(self, tensors: Sequence[Any], args: Any, keywords: Any) -> list[str]:
        """The lists and dicts that a call has changed, among the arguments that `bind` gave."""
        slots = {id(each): Slot(name) for name, each in zip(self.inputs, tensors, strict=True)}

        def emptied(leaf: Any, path: str) -> Any:
            return leaf if isinstance(leaf, Constant) else slots.get(id(leaf), Slot(""))

        now = zip(self._arguments.items(), [*args, *keywords.values()], strict=True)
        return [name for (name, old), new in now if _mapped(emptied, new, name) != old]

    def _slot(self, value: Any, path: str) -> Any:
        if not hasattr(value, "__array__"):
            if isinstance(value, Constant):
                return value
            raise UsageError(
                f"the input {path!r} is a {type(value).__name__}: pass a tensor, a number, a "
                "string or None, or a list, tuple or dict of those"
            )
        if "bfloat16" in str(getattr(value, "dtype", "")):
            raise UsageError(BFLOAT16)
        while path in self.inputs:
            path += "_"
        self.inputs[path] = to_array(value) if hasattr(value, "detach") else np.asarray(value)
        return Slot(path)


def _mapped(function: Callable[[Any, str], Any], tree: Any, path: str) -> Any:
    """A new tree, with the function's result for each leaf and its path."""
    if isinstance(tree, dict):
        return {
            key: _mapped(function, each, re.sub(r"\W", "_", f"{path}_{key}"))
            for key, each in tree.items()
        }
    if not isinstance(tree, list | tuple):
        return function(tree, path)
    items = [_mapped(function, each, f"{path}_{index}") for index, each in enumerate(tree)]
    return type(tree)(*items) if hasattr(tree, "_fields") else type(tree)(items)
