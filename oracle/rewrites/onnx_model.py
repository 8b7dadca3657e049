"""Apply rewrites to an ONNX model. `fix.py` holds these functions too."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx

from oracle.core.rewrite import unless_declined
from oracle.rewrites.applied import Log
from oracle.rewrites.matching import operands_of
from oracle.stages.onnx_files import save_onnx, with_shapes


class Op:
    """The node that is to be replaced. Calling it, as `op("Add", x, 1)`, adds a new node."""

    def __init__(self, node: Any, graphs: Sequence[Any], opset: int) -> None:
        """`graphs` are the node's own, and those around it."""
        self.node, self.opset, self._graphs = node, opset, graphs
        self.nodes: list[Any] = []
        self.attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}

    def __call__(self, op_type: str, *inputs: Any, **attributes: Any) -> str:
        """An input is the name of a value, or anything that NumPy can make an array of."""
        names = [
            each
            if isinstance(each, str)
            else self("Constant", value=onnx.numpy_helper.from_array(np.asarray(each)))
            for each in inputs
        ]
        name = f"{self.node.output[0]}_rewritten_{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(op_type, names, [name], name, **attributes))
        return name

    def several(self, count: int, op_type: str, *inputs: Any, **attributes: Any) -> list[str]:
        """Add a node that has so many outputs."""
        first = self(op_type, *inputs, **attributes)
        self.nodes[-1].output.extend(f"{first}_{place}" for place in range(1, count))
        return list(self.nodes[-1].output)

    def shape(self, name: str) -> list[int | None] | None:
        """As far as it can be inferred."""
        for each in self._named(name, "input", "value_info", "output"):
            if each.type.tensor_type.HasField("shape"):
                dims = each.type.tensor_type.shape.dim
                return [d.dim_value if d.HasField("dim_value") else None for d in dims]
        return next((list(each.dims) for each in self._named(name, "initializer")), None)

    def dtype(self, name: str) -> int | None:
        """A member of `onnx.TensorProto.DataType`, if it can be inferred."""
        for each in self._named(name, "input", "value_info", "output"):
            return each.type.tensor_type.elem_type or None
        return next((each.data_type for each in self._named(name, "initializer")), None)

    def is_read(self, name: str) -> bool:
        """Whether it is the input of a node."""
        return any(name in each.input for each in self._graphs[0].node)

    def is_constant(self, name: str) -> bool:
        nodes = [each for graph in self._graphs for each in graph.node if name in each.output]
        return any(x.op_type == "Constant" for x in nodes) or bool(self._named(name, "initializer"))

    def producer(self, name: str) -> tuple[str, list[str]]:
        """The type and the inputs of the node that makes it. No node makes an input or a weight."""
        nodes = [each for graph in self._graphs for each in graph.node if name in each.output]
        return (nodes[0].op_type, list(nodes[0].input)) if nodes else ("", [])

    def _named(self, name: str, *fields: str) -> list[Any]:
        lists = [getattr(graph, field) for graph in self._graphs for field in fields]
        return [each for listed in lists for each in listed if each.name == name]


def graphs_in(*graphs: Any) -> Iterator[tuple[Any, ...]]:
    """Each body of a branch or a loop in the first graph, and then that one, with those around."""
    for node in graphs[0].node:
        for each in node.attribute:
            if each.HasField("g"):
                yield from graphs_in(each.g, *graphs)
    yield graphs


def replacement_nodes(
    model: Any, graphs: Sequence[Any], node: Any, rewrite: Callable[..., Any], reads: str
) -> Any:
    """Nodes that compute the node's outputs."""
    opset = max(each.version for each in model.opset_import if each.domain in ("", "ai.onnx"))
    op = Op(node, graphs, opset)
    result = rewrite(op, *operands_of(reads, node.input, op.producer))
    if result is NotImplemented:
        return result
    results = [result] if isinstance(result, str) else result
    pairs = zip(results, node.output, strict=True)
    return op.nodes + [onnx.helper.make_node("Identity", [new], [old]) for new, old in pairs]


def rewrite_model(
    model: Any,
    changes: Sequence[tuple[Callable[..., Any], Sequence[str], str]],
    note: Callable[[int, Any], None] = lambda change, node: None,
    log: Log | None = None,
) -> Any:
    """Each change is a rewrite, the ops that it is for, and its pattern. Returns a new model."""
    model, is_changed = with_shapes(model), False
    log = {} if log is None else log
    for graphs in graphs_in(model.graph):
        nodes = []
        for node in graphs[0].node:
            found: list[Any] = []
            op, is_new = f"onnx.{node.op_type}", "_rewritten_" in node.name
            if not is_new:
                log.setdefault(op, {}).setdefault(node.output[0], False)
            for place, (rewrite, calls, reads) in enumerate([] if is_new else changes):
                given = model, graphs, node, rewrite, reads
                if op in calls and (found := unless_declined(replacement_nodes, *given)):
                    note(place, node)
                    log[op][node.output[0]] = is_changed = True
                    break
            nodes += found or [onnx.NodeProto.FromString(node.SerializeToString())]
        del graphs[0].node[:]
        graphs[0].node.extend(needed_nodes(nodes, graphs[0].output))
    # More shapes may be known now, so the changes may apply to more nodes.
    return rewrite_model(model, changes, note, log) if is_changed else model


def needed_nodes(nodes: Sequence[Any], outputs: Sequence[Any]) -> list[Any]:
    needed, kept = {each.name for each in outputs}, []
    for node in reversed(nodes):
        # A branch or a loop reads values by name, so all that comes before one is kept.
        if any(each.HasField("g") for each in node.attribute):
            needed.update(name for other in nodes for name in other.output)
        if not needed.isdisjoint(node.output):
            needed.update(node.input)
            kept.append(node)
    return kept[::-1]


def save_model(model: Any, path: str) -> None:
    import onnx_ir

    save_onnx(onnx_ir.from_proto(model), path)
