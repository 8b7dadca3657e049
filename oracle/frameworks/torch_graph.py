"""An exported torch program. A piece of it is the text of a function, as in a spec."""

import math
import operator
import re
import uuid
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from oracle.core.case import Case
from oracle.core.model import Node, Piece, argument
from oracle.core.verdict import Reference
from oracle.errors import UsageError
from oracle.frameworks.graph import DUMMY_INPUT, LARGE_WEIGHTS, Graph, Part, source_line
from oracle.frameworks.torch_export import NAMES
from oracle.generate.model_inputs import Arrays, Declared
from oracle.stages.torch_private import argument_names, flatten

FLOATS = (torch.float16, torch.bfloat16, torch.float32)


class TorchGraph(Graph):
    source = "torch"

    def __init__(self, file: str) -> None:
        extra = {NAMES: ""}
        self.file, self._program = file, torch.export.load(file, extra_files=extra)
        program = self._program
        if any(each.op == "get_attr" for each in program.graph.nodes):
            # This inlines the subgraphs that `no_grad` and `autocast` leave.
            program = program.run_decompositions({})
        self._module, self._callable = program.graph_module, self._program.module()
        self._fx = {each.name: each for each in program.graph.nodes}
        stored = {**program.state_dict, **program.constants}
        specs = program.graph_signature.input_specs
        self.weights = {s.arg.name: _array(stored[s.target]) for s in specs if s.target}
        own = [s.arg.name for s in specs if not s.target and _is_tensor(self._fx[s.arg.name])]
        # A graph's value -> the name by which users know it.
        self._names = dict(zip(own, extra[NAMES].split("\n") if extra[NAMES] else own, strict=True))
        self._wrapped = bool(extra[NAMES])
        self.declared = {self._names[name]: _declared(self._fx[name].meta["val"]) for name in own}
        outputs = program.graph_signature.user_outputs
        self.outputs = [self._name(each) for each in outputs if each in self._fx]
        self.nodes = [
            self._node(each)
            for each in program.graph.nodes
            if each.op == "call_function"
            and each.meta.get("val") is not None
            and not _is_item(each)
        ]
        if not self.outputs:
            raise UsageError("the model returns no tensor")

    def example(self) -> Arrays | None:
        tensors = [each for each in flatten(self._program.example_inputs) if torch.is_tensor(each)]
        return dict(zip(self.declared, map(_array, tensors), strict=True)) if tensors else None

    def native(self, inputs: Arrays) -> list[np.ndarray]:
        stream = iter(inputs.values())
        specs = self._program.graph_signature.input_specs
        flat = [
            each.arg.value if hasattr(each.arg, "value") else torch.tensor(next(stream))
            for each in specs
            if not each.target
        ]
        args, keywords = self._program.call_spec.in_spec.unflatten(flat)
        with torch.no_grad():
            results = flatten(self._callable(*args, **keywords))
        return [_array(each) for each in results if torch.is_tensor(each)]

    def record(self, inputs: Arrays) -> Arrays:
        seen: Arrays = {}
        values = {name: torch.as_tensor(array) for name, array in self.weights.items()}
        values |= {name: torch.tensor(array) for name, array in inputs.items()}

        class Recorder(torch.fx.Interpreter):
            def run_node(self, node: Any) -> Any:
                result = super().run_node(node)
                if node.op == "call_function" and torch.is_tensor(result):
                    # A copy, since a later node may write to it.
                    seen[node.name] = _array(result).copy()
                return result

        args = [
            values[self._name(name)] if _is_tensor(each) else each.meta.get("val")
            for name, each in self._fx.items()
            if each.op == "placeholder"
        ]
        with torch.no_grad():
            Recorder(self._module).run(*args)
        return {self._name(name): array for name, array in seen.items()}

    def evaluate(self, part: Part, inputs: Arrays, wide: bool) -> list[np.ndarray]:
        scope: dict[str, Any] = {"torch": torch}
        exec(self._text(part, wide), scope)
        # Weights are too large to copy, and a piece's text clones what it writes to.
        tensors = [
            *map(torch.tensor, inputs.values()),
            *map(torch.as_tensor, part.constants.values()),
        ]
        torch.set_default_dtype(torch.float64 if wide else torch.float32)
        try:
            with torch.no_grad():
                return [_array(each) for each in scope["op"](*tensors)]
        finally:
            torch.set_default_dtype(torch.float32)

    def emit(self, part: Part, case: Case, reference: Reference, folder: str) -> Piece:
        def renamed(named: dict[str, Any]) -> dict[str, Any]:
            return {argument(name): value for name, value in named.items()}

        runs = [*map(renamed, case.runs)]
        case = Case({}, renamed(case.constants), runs, renamed(case.symbols))
        piece = Piece(case, reference, text=self._text(part, wide=False))
        if sum(array.nbytes for array in case.constants.values()) > LARGE_WEIGHTS:
            # The pipes would copy them a dozen times.
            piece.weights = f"{folder}/{uuid.uuid4().hex}.npz"
            np.savez(piece.weights, **case.constants)  # type: ignore[arg-type]
            case.constants = {}
        return piece

    def _name(self, name: str) -> str:
        """A node that has the name of one of the user's inputs must give way."""
        return self._names.get(name, f"{name}_node" if name in self.declared else name)

    def _node(self, fx: Any) -> Node:
        items = [each.name for each in fx.users if _is_item(each)]
        stack = [path for path, _ in (fx.meta.get("nn_module_stack") or {}).values()]
        module = stack[-1] if stack else ""
        return Node(
            fx.name,
            str(fx.target) if hasattr(fx.target, "namespace") else fx.target.__name__,
            [self._name(each.name) for each in fx.all_input_nodes],
            [*map(self._name, [fx.name] if _is_tensor(fx) or not items else items)],
            _attributes(fx),
            re.sub(r"^model\.?", "", module) if self._wrapped else module,
            source_line(fx.meta.get("stack_trace") or ""),
            computes_sizes=not any(map(torch.is_tensor, flatten(fx.meta["val"]))),
        )

    def _text(self, part: Part, wide: bool) -> str:
        outside = {*part.feeds, *part.constants}

        def spell(value: Any) -> str:
            if isinstance(value, torch.fx.Node):
                name = self._name(value.name)
                return argument(name) if name in outside else name
            if isinstance(value, list | tuple):
                return f"[{', '.join(map(spell, value))}]"
            if isinstance(value, torch.device):
                return f"torch.device({str(value)!r})"
            if isinstance(value, float) and not math.isfinite(value):
                return f"float({str(value)!r})"
            is_float = isinstance(value, torch.dtype) and value in FLOATS
            return "torch.float64" if wide and is_float else repr(value)

        lines = []
        for node in part.nodes:
            fx = self._fx[node.name]
            args = [*map(spell, fx.args), *(f"{k}={spell(v)}" for k, v in fx.kwargs.items())]
            if re.search(r"[^_]_\.", node.op) and node.inputs[0] in outside:
                # Writing to an input would make it an output too.
                args[0] += ".clone()"
            lines.append(f"{spell(fx)} = {_callee(fx.target)}({', '.join(args)})")
            lines += [
                f"{spell(each)} = {spell(fx)}[{each.args[1]}]"
                for each in fx.users
                if _is_item(each)
            ]
        results = [
            *part.outputs,
            *([f"{argument(DUMMY_INPUT)} + 1"] if DUMMY_INPUT in outside else []),
        ]
        modules = [name for name in ("math", "operator") if any(f"= {name}." in x for x in lines)]
        body = [*(f"import {name}" for name in modules), *lines, f"return {', '.join(results)},"]
        parameters = ", ".join(map(argument, (*part.feeds, *part.constants)))
        return f"def op({parameters}):\n" + "".join(f"    {line}\n" for line in body)


def _callee(target: Any) -> str:
    if hasattr(target, "namespace"):
        return f"torch.ops.{target}"
    return f"{target.__module__.lstrip('_')}.{target.__name__}"


def _attributes(fx: Any) -> dict[str, Any]:
    """The arguments that are not tensors, by the names in the op's schema."""

    def plain(value: Any) -> Any:
        if isinstance(value, torch.fx.Node):
            return str(value.meta.get("val"))
        if isinstance(value, list | tuple):
            return [*map(plain, value)]
        finite = not isinstance(value, float) or math.isfinite(value)
        return value if finite and isinstance(value, int | float | str | None) else str(value)

    arguments = dict(zip(argument_names(fx.target), fx.args, strict=False)) | fx.kwargs
    return {
        name: plain(value)
        for name, value in arguments.items()
        if not any(map(_is_tensor, value if isinstance(value, Sequence) else [value]))
    }


def _is_item(fx: Any) -> bool:
    return fx.target is operator.getitem


def _is_tensor(value: Any) -> bool:
    return isinstance(value, torch.fx.Node) and torch.is_tensor(value.meta.get("val"))


def _declared(fake: Any) -> Declared:
    shape = [size if isinstance(size, int) else str(size) for size in fake.shape]
    return Declared(str(fake.dtype).removeprefix("torch."), shape)


def _array(tensor: Any) -> np.ndarray:
    return tensor.detach().numpy()
