"""A spec's call on one case, written down op by op as a graph."""

import math
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from oracle.core.case import Case
from oracle.core.tree import leaves
from oracle.graphs.graph import Graph, Leaf, Step
from oracle.graphs.vocabulary import OWNERS, SUBSCRIPT
from oracle.spec import Spec

# Python's operators, under the names that torch gives them.
ALIASES = {"getitem": SUBSCRIPT, "floordiv": "floor_divide", "invert": "bitwise_not"}
ALIASES |= {name: f"bitwise_{name}" for name in ("and", "or", "xor")}
REFLECTED = {"rsub": "sub", "rdiv": "div", "rtruediv": "div", "rpow": "pow", "rmod": "remainder"}


class NotAGraph(Exception):
    """The call does something that the vocabulary has no word for."""


def graph_of(spec: Spec, case: Case) -> Graph:
    call, arrays = spec.call("torch"), case.inputs(0)
    assert call is not None
    inputs = {name: torch.tensor(array) for name, array in arrays.items()}
    with Recorder(inputs) as recorder:
        result = case.call(call.function, torch, inputs)
    own = {f"in_{name}": leaf_like(x, name in case.constants) for name, x in arrays.items()}
    outputs = tuple(recorder.text(leaf) for _, leaf in leaves(result, "torch"))
    return Graph(own, recorder.steps, outputs)


def leaf_like(array: np.ndarray, is_constant: bool) -> Leaf:
    """An index keeps its range, and a variance stays positive."""
    between: tuple[float, ...] = ()
    if array.dtype.kind in "iu":
        between = int(array.min()), int(array.max())
    elif array.dtype.kind == "f" and array.size > 1 and array.min() >= 0:
        between = 0.5, 2
    return Leaf(array.shape, array.dtype.name, is_constant, between)


class Recorder(TorchFunctionMode):
    def __init__(self, inputs: dict[str, Any]) -> None:
        super().__init__()
        self.steps: dict[str, Step] = {}
        # By their ids. The tensors are held, so that no id is used again.
        self.named = {id(tensor): (f"in_{name}", tensor) for name, tensor in inputs.items()}

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, op = function(*args, **(kwargs or {})), function.__name__.strip("_")
        listed = result if isinstance(result, tuple) else [result]
        if function.__name__.endswith("_") != function.__name__.startswith("_") or op == "setitem":
            raise NotAGraph("it writes to a tensor")
        if not all(map(torch.is_tensor, listed)) or isinstance(result, torch.Size):
            return result
        if op in REFLECTED:
            op, args = REFLECTED[op], args[::-1]
        op = ALIASES.get(op, op)
        if op not in OWNERS and op != SUBSCRIPT:
            raise NotAGraph(f"it calls {op}")
        texts = [*map(self.text, args)]
        if op == SUBSCRIPT and isinstance(args[1], tuple):
            texts[1] = texts[1][1:-1]
        texts += [
            f"{key}={self.text(value)}"
            for key, value in (kwargs or {}).items()
            if value is not None and key not in ("inplace", "_stacklevel")
        ]
        name = self._add(Step(op, tuple(texts)), result)
        for place, each in enumerate(result if isinstance(result, tuple) else ()):
            self._add(Step(SUBSCRIPT, (name, str(place))), each)
        return result

    def text(self, value: Any) -> str:
        if id(value) in self.named:
            return self.named[id(value)][0]
        if torch.is_tensor(value):
            raise NotAGraph("it has a tensor of its own")
        if isinstance(value, tuple | list):
            return f"({''.join(f'{self.text(each)}, ' for each in value).rstrip()})"
        if isinstance(value, slice):
            ends = value.start, value.stop, value.step
            return ":".join("" if each is None else self.text(each) for each in ends)
        if isinstance(value, float) and math.isinf(value):
            return repr(value).replace("inf", "torch.inf")
        return "..." if value is ... else repr(value)

    def _add(self, step: Step, result: Any) -> str:
        self.steps[name := f"step{len(self.steps)}"] = step
        self.named[id(result)] = name, result
        return name
