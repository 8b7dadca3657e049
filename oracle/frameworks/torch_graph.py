"""A graph of ATen ops. A piece of it is the text of a function, as in a spec."""

import math
import operator
import re
import uuid
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.fx.node import map_aggregate, map_arg

from oracle.codegen.source import helper_source
from oracle.core.case import Case
from oracle.core.model import Arrays, Node, Piece, argument
from oracle.core.verdict import Reference
from oracle.errors import OracleError, UsageError
from oracle.frameworks.graph import DUMMY_INPUT, LARGE_WEIGHTS, Graph, Part, source_line
from oracle.frameworks.source_model import BFLOAT16
from oracle.frameworks.torch_export import library_of
from oracle.frameworks.torch_libraries import import_library
from oracle.frameworks.torch_values import to_array
from oracle.judge.model_outputs import as_real
from oracle.stages.torch_model import SIZE_METHODS
from oracle.stages.torch_private import aliasing, argument_names, flatten

FLOATS = (torch.float16, torch.float32)
Branch = list[tuple[str, bool]]


@dataclass(frozen=True)
class Value:
    """An argument that the graph computes, or that it is given."""

    name: str
    # For a size, how it follows from the inputs' sizes. Empty for a tensor.
    size: str = ""


class OpCall(NamedTuple):
    target: Any
    args: Any
    kwargs: Any
    # For an op with several results, the place of each that is used.
    items: list[int] | None


class TorchGraph(Graph):
    source = "torch"

    def __init__(
        self, module: Any, given: Sequence[Any], inputs: list[str], scope: str = ""
    ) -> None:
        """`given` has, for each placeholder, a weight, the `Value` of an input, or a constant.

        `scope` is the start of each module's path that is not the user's.
        """
        self.inputs, self.nodes, self.weights, self._scope = inputs, [], {}, scope
        self._buffers: set[str] = set()
        self._calls: dict[str, OpCall] = {}
        self.buffers = self._buffers
        # One for each result of the module, including those that are not tensors.
        self.results = flatten(self._inline(module, given, "", []))
        self.outputs = tensor_names(self.results)

    def compute(self, node: Node, arguments: dict[str, Any], wide: bool) -> list[Any]:
        def resolved(each: Any) -> Any:
            if isinstance(each, Value):
                value = arguments[each.name]
                return torch.from_numpy(value) if isinstance(value, np.ndarray) else value
            is_float = isinstance(each, torch.dtype) and each in FLOATS
            return torch.float64 if wide and is_float else each

        call = self._calls[node.name]
        if call.target is torch.ops.higher_order.cond:
            return [arguments[name].copy() for name in _taken(call, arguments)]
        # A float64 kernel may return another layout, of which there is no such view.
        target = torch.reshape if node.op == "aten.view.default" else call.target
        default = torch.get_default_dtype()
        torch.set_default_dtype(torch.float64 if wide else torch.float32)
        try:
            with torch.no_grad():
                result = target(
                    *map_aggregate(call.args, resolved), **map_aggregate(call.kwargs, resolved)
                )
        finally:
            torch.set_default_dtype(default)
        results = [result] if call.items is None else [result[item] for item in call.items]
        return [to_array(each) if torch.is_tensor(each) else each for each in results]

    def emit(
        self, part: Part, case: Case, reference: Reference, seen: Arrays, folder: str
    ) -> Piece:
        def renamed(arrays: Arrays) -> Arrays:
            return {argument(name): as_real(array) for name, array in arrays.items()}

        symbols = {argument(name): axes for name, axes in case.symbols.items()}
        layouts = {argument(name): order for name, order in case.layouts.items()}
        runs = [*map(renamed, case.runs)]
        case = Case(case.params, renamed(case.constants), runs, symbols, layouts=layouts)
        parameters = ", ".join(map(argument, (*part.feeds, *part.constants)))
        body = "".join(f"    {line}\n" for line in self._lines(part, seen))
        piece = Piece(case, reference, text=f"def op({parameters}):\n{body}")
        if sum(array.nbytes for array in case.constants.values()) > LARGE_WEIGHTS:
            # The pipes would copy them a dozen times.
            piece.weights = f"{folder}/{uuid.uuid4().hex}.npz"
            np.savez(piece.weights, **case.constants)  # type: ignore[arg-type]
            case.constants = {}
        return piece

    def _inline(self, module: Any, given: Sequence[Any], prefix: str, branch: Branch) -> Any:
        """Add the nodes of a graph or of a subgraph, and return its results."""
        known: dict[Any, Any] = {}
        stream = iter(given)
        for fx in module.graph.nodes:
            name = prefix + fx.name
            # A node that has the name of one of the user's inputs must give way.
            name += "_node" if name in self.inputs else ""
            if fx.op == "output":
                return map_arg(fx.args[0], known.get)
            if fx.op in ("placeholder", "get_attr"):
                is_given = fx.op == "placeholder"
                value = next(stream) if is_given else operator.attrgetter(fx.target)(module)
                known[fx] = self._weight(name, value) if torch.is_tensor(value) else value
            elif fx.target is operator.getitem and isinstance(known.get(fx.args[0]), list | tuple):
                known[fx] = known[fx.args[0]][fx.args[1]]
            elif fx.op == "call_function" and fx.meta.get("val") is not None:
                known[fx] = self._call(fx, name, map_arg((fx.args, fx.kwargs), known.get), branch)

    def _weight(self, name: str, tensor: Any) -> Value:
        self.weights[name] = to_array(tensor)
        if not (tensor.requires_grad or isinstance(tensor, torch.nn.Parameter)):
            self._buffers.add(name)
        return Value(name)

    def _call(self, fx: Any, name: str, arguments: Any, branch: Branch) -> Any:
        (args, kwargs), example = arguments, fx.meta["val"]
        op = str(fx.target) if hasattr(fx.target, "overloadpacket") else fx.target.__name__
        if any(getattr(each, "dtype", None) is torch.bfloat16 for each in flatten(example)):
            raise UsageError(BFLOAT16)
        # `no_grad`, and an `autocast` that is off, leave a subgraph that changes no value.
        start = {"wrap_with_set_grad_enabled": 1, "wrap_with_autocast": 4}.get(op)
        if start and (start == 1 or not args[2]):
            return self._inline(args[start], args[start + 1 :], f"{name}_", branch)
        line, first = source_line(fx.meta.get("stack_trace") or ""), len(self.nodes)
        if op == "cond":
            sides = [
                self._inline(
                    graph, args[3], f"{name}_{side}_".lower(), [*branch, (args[0].name, side)]
                )
                for side, graph in zip((True, False), args[1:3], strict=True)
            ]
            args = (args[0], *sides)
            for inner in self.nodes[first:]:
                inner.line = inner.line or line
        items = None
        if isinstance(example, list | tuple):
            used = {u.args[1] for u in fx.users if u.target is operator.getitem and u.users}
            # Indices are judged by the values that they select, so a selection keeps both.
            items = sorted(
                used | {0} if re.search("topk|sort|max|min|kth|median", op) else used or {0}
            )
        stack = [path for path, _ in (fx.meta.get("nn_module_stack") or {}).values()]
        is_view, is_in_place = aliasing(fx.target)
        node = Node(
            name,
            op,
            list(dict.fromkeys(v.name for v in flatten([args, kwargs]) if isinstance(v, Value))),
            [name] if items is None else [f"{name}_out{item}" for item in items],
            _attributes(fx.target, args, kwargs),
            (stack[-1] if stack else "").removeprefix(self._scope).lstrip("."),
            line,
            computes_sizes=not any(map(torch.is_tensor, flatten(example))),
            is_view=is_view,
            is_in_place=is_in_place,
            branch=branch,
        )
        self.nodes.append(node)
        self._calls[name] = OpCall(fx.target, args, kwargs, items)
        if items is None:
            return Value(name, str(example) if node.computes_sizes else "")
        return [Value(f"{name}_out{item}") for item in range(len(example))]

    def _lines(self, part: Part, seen: Arrays) -> Iterator[str]:
        outside = [*part.feeds, *part.constants]

        def spell(value: Any) -> str:
            if isinstance(value, Value):
                return argument(value.name) if value.name in outside else value.name
            if isinstance(value, list | tuple):
                return f"[{', '.join(map(spell, value))}]"
            if isinstance(value, torch.device):
                return f"torch.device({str(value)!r})"
            if isinstance(value, float) and not math.isfinite(value):
                return f"float({str(value)!r})"
            if isinstance(value, torch.nn.Module):
                raise OracleError("a loop's body cannot be written as a piece")
            return repr(value)

        def is_complex(name: str) -> bool:
            return name in seen and seen[name].dtype.kind == "c"

        callees = {node.name: _callee(self._calls[node.name].target) for node in part.nodes}
        modules = {each.partition(".")[0] for each in callees.values()}
        yield from (f"import {name}" for name in ("math", "operator") if name in modules)
        targets = [self._calls[node.name].target for node in part.nodes]
        libraries = sorted({library_of(x) for x in targets if hasattr(x, "overloadpacket")} - {""})
        if libraries:
            yield from helper_source("import_library", import_library).splitlines()
            yield from (f"import_library({name!r})" for name in libraries)
        written = _written(part.nodes)
        for name, spelled in zip(outside, map(argument, outside), strict=True):
            if is_complex(name):
                yield f"{spelled} = torch.view_as_complex({spelled})"
            if name in written:
                # Writing to an input would make it an output too.
                yield f"{spelled} = {spelled}.clone()"
        for node in part.nodes:
            target, args, kwargs, items = call = self._calls[node.name]
            if target is torch.ops.higher_order.cond:
                for name, taken in zip(node.outputs, _taken(call, node.inputs), strict=True):
                    yield f"{name} = {spell(Value(taken))}.clone()"
                continue
            listed = [*map(spell, args), *(f"{k}={spell(v)}" for k, v in kwargs.items())]
            yield f"{node.name} = {callees[node.name]}({', '.join(listed)})"
            for name, item in zip(node.outputs, items or (), strict=False):
                yield f"{name} = {node.name}[{item}]"
        results = [f"torch.view_as_real({n})" if is_complex(n) else n for n in part.outputs]
        if DUMMY_INPUT in part.feeds:
            results.append(f"-{argument(DUMMY_INPUT)}")
        yield f"return {', '.join(results)},"


def tensor_names(results: Sequence[Any]) -> list[str]:
    return [each.name for each in results if isinstance(each, Value) and not each.size]


def _taken(cond: OpCall, computed: Collection[str]) -> list[str]:
    """The results of the branch that ran."""
    sides = [[side[item].name for item in cond.items or ()] for side in cond.args[1:]]
    return next(side for side in sides if all(name in computed for name in side))


def _written(nodes: Sequence[Node]) -> set[str]:
    """The values that the nodes write to, directly or through a view."""
    written: set[str] = set()
    for node in reversed(nodes):
        if node.is_in_place or (node.is_view and not written.isdisjoint(node.outputs)):
            written.add(node.inputs[0])
    return written


def _callee(target: Any) -> str:
    if str(target) == "aten.lift_fresh_copy.default":
        # torch.export puts this on a literal. No model calls it, so a tracer does not know it.
        return "torch.clone"
    if str(target) in SIZE_METHODS:
        return f"torch.Tensor.{SIZE_METHODS[str(target)]}"
    if hasattr(target, "overloadpacket"):
        return f"torch.ops.{target}"
    return f"{target.__module__.lstrip('_')}.{target.__name__}"


def _attributes(target: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    """The arguments that are not tensors, by the names in the op's schema."""

    def plain(value: Any) -> Any:
        if isinstance(value, Value):
            return value.size
        if isinstance(value, list | tuple):
            return [*map(plain, value)]
        finite = not isinstance(value, float) or math.isfinite(value)
        return value if finite and isinstance(value, int | float | str | None) else str(value)

    # Arithmetic on sizes has no schema, so its arguments go by their places.
    names = argument_names(target) or map(str, range(len(args)))
    arguments = dict(zip(names, args, strict=False)) | kwargs
    return {name: plain(v) for name, v in arguments.items() if not tensor_names(flatten(v))}
