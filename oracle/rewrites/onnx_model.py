"""Apply rewrites to an ONNX model. `fix.py` holds these functions too."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx

from oracle.rewrites.applied import Log


class Op:
    """The node that is to be replaced. Calling it, as `op("Add", x, 1)`, adds a new node."""

    def __init__(self, node: Any, graph: Any, opset: int) -> None:
        self.node, self.opset = node, opset
        self.nodes: list[Any] = []
        self.attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
        self._graph = graph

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

    def shape(self, name: str) -> list[int | None] | None:
        """As far as it can be inferred."""
        graph = self._graph
        for each in (*graph.input, *graph.value_info, *graph.output):
            if each.name == name and each.type.tensor_type.HasField("shape"):
                dims = each.type.tensor_type.shape.dim
                return [d.dim_value if d.HasField("dim_value") else None for d in dims]
        return next((list(each.dims) for each in graph.initializer if each.name == name), None)

    def dtype(self, name: str) -> int | None:
        """A member of `onnx.TensorProto.DataType`, if it can be inferred."""
        graph = self._graph
        for each in (*graph.input, *graph.value_info, *graph.output):
            if each.name == name:
                return each.type.tensor_type.elem_type or None
        return next((each.data_type for each in graph.initializer if each.name == name), None)

    def is_read(self, name: str) -> bool:
        """Whether it is the input of a node."""
        return any(name in each.input for each in self._graph.node)

    def is_constant(self, name: str) -> bool:
        constants = [each.output[0] for each in self._graph.node if each.op_type == "Constant"]
        return name in constants or any(each.name == name for each in self._graph.initializer)


def with_shapes(model: Any) -> Any:
    return onnx.shape_inference.infer_shapes(model, data_prop=True)


def replacement_nodes(model: Any, node: Any, rewrite: Callable[..., Any]) -> list[Any]:
    """Nodes that compute the node's outputs. Empty if the rewrite does not apply."""
    opset = max(each.version for each in model.opset_import if each.domain in ("", "ai.onnx"))
    result = rewrite(op := Op(node, model.graph, opset), *node.input)
    if result is NotImplemented:
        return []
    results = [result] if isinstance(result, str) else result
    pairs = zip(results, node.output, strict=True)
    return op.nodes + [onnx.helper.make_node("Identity", [new], [old]) for new, old in pairs]


def rewrite_model(
    model: Any,
    changes: Sequence[tuple[Callable[..., Any], Sequence[str]]],
    note: Callable[[int, Any], None] = lambda change, node: None,
    log: Log | None = None,
) -> Any:
    """Each change is a rewrite, and the ops that it is for. Returns a new model."""
    model, nodes, is_changed = with_shapes(model), [], False
    log = {} if log is None else log
    for node in model.graph.node:
        found: list[Any] = []
        op, is_new = f"onnx.{node.op_type}", "_rewritten_" in node.name
        if not is_new:
            log.setdefault(op, {}).setdefault(node.output[0], False)
        for place, (rewrite, calls) in enumerate(changes):
            if op in calls and not is_new and (found := replacement_nodes(model, node, rewrite)):
                note(place, node)
                log[op][node.output[0]] = is_changed = True
                break
        nodes += found or [onnx.NodeProto.FromString(node.SerializeToString())]
    needed, kept = {each.name for each in model.graph.output}, []
    for node in reversed(nodes):
        # A branch or a loop reads values by name, so all that comes before one is kept.
        if any(each.HasField("g") for each in node.attribute):
            needed.update(name for other in nodes for name in other.output)
        if not needed.isdisjoint(node.output):
            needed.update(node.input)
            kept.append(node)
    del model.graph.node[:]
    model.graph.node.extend(reversed(kept))
    # More shapes may be known now, so the changes may apply to more nodes.
    return rewrite_model(model, changes, note, log) if is_changed else model
