"""An ONNX graph, in the QDQ form or with ONNX Runtime's fused integer ops, as a recording."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oracle.quantised import onnx_integer_ops, onnx_ops
from oracle.quantised.graph import Array, Node, Recording, undefined
from oracle.quantised.onnx_node import OnnxNode

READERS = onnx_ops.READERS | onnx_integer_ops.READERS


def is_quantised(model: Any) -> bool:
    return any(node.op_type in onnx_integer_ops.READERS for node in model.graph.node)


def constants_of(model: Any) -> dict[str, Array]:
    from onnx import numpy_helper

    return {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}


def read(
    model: Any,
    constants: Mapping[str, Array],
    feeds: Mapping[str, Array],
    tensors: Mapping[str, Array],
    results: Sequence[Array],
) -> Recording:
    """`tensors` has every node's outputs, in the order in which a repro script returns them."""
    values = {**constants, **feeds, **tensors}
    opsets = {each.domain: each.version for each in model.opset_import}
    nodes: list[Node] = []
    for proto in model.graph.node:
        given = OnnxNode(proto, values, opsets)
        # The optimiser numbers the nodes that it replaces.
        given.name = re.sub(r"(_token_\d+)+$", "", proto.name) or proto.output[0]
        if not (proto.input and _holds_data(values[proto.output[0]], proto.op_type)):
            # Shapes and indices are taken as the runtime had them.
            continue
        try:
            made = READERS[proto.op_type](given)
        except (KeyError, NotImplementedError):
            inputs = [given.operand(i) for i, name in enumerate(proto.input) if name]
            made = [given.node("other", undefined, inputs, given.result(i)) for i in given.results]
        nodes += made if isinstance(made, list) else [made]
    places = {name: len(results) + place for place, name in enumerate(tensors)}
    outputs = [each.name for each in model.graph.output]
    return Recording(nodes, values, list(feeds), outputs, list(results), places)


def _holds_data(value: Any, op: str) -> bool:
    if not isinstance(value, np.ndarray):
        return False
    return (
        value.dtype.kind == "f" or value.dtype.name.endswith(("int8", "int16")) or "Integer" in op
    )
