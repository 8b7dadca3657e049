"""An ONNX graph, in the QDQ form or with ONNX Runtime's fused integer ops, as a recording."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from oracle.quantised import onnx_integer_ops, onnx_ops
from oracle.quantised.graph import Array, Compute, QuantisedNode, Recording, undefined
from oracle.quantised.onnx_node import OnnxNode

READERS = onnx_ops.READERS | onnx_integer_ops.READERS
QUANTISED_OPS = {
    *onnx_integer_ops.READERS,
    *onnx_integer_ops.BLOCK_OPS,
    *onnx_integer_ops.OTHER_OPS,
}
IN_BLOCKS = (
    "its weights are quantised in blocks, for which there are no bounds. "
    "Judge the file by a measure of your own task"
)
UNREADABLE = "it reads a type that NumPy lacks, such as bfloat16. Use float16 or float32 there"


def is_quantised(model: Any) -> bool:
    """Of an `onnx_ir.Model`. Ops that the oracle cannot compute count, or they would be blamed."""
    graphs = [model.graph, *model.functions.values()]
    return any(node.op_type in QUANTISED_OPS for each in graphs for node in each.all_nodes())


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
    """`tensors` has the outputs that can be read, in the order of a repro script's results."""
    values = {**constants, **feeds, **tensors}
    opsets = {each.domain: each.version for each in model.opset_import}
    nodes: list[QuantisedNode] = []
    computed: set[str] = set()
    for proto in model.graph.node:
        if not (proto.input and proto.output[0] in values):
            continue
        casts_data = proto.op_type == "Cast" and proto.input[0] in computed
        # Shapes and indices are taken as the runtime had them.
        if casts_data or _holds_data(values[proto.output[0]], proto.op_type):
            nodes += _nodes(OnnxNode(proto, values, opsets))
            computed.update(proto.output)
    places = {name: len(results) + place for place, name in enumerate(tensors)}
    outputs = [each.name for each in model.graph.output]
    unfollowed = _after_rounding(model) - computed
    return Recording(nodes, values, list(feeds), outputs, list(results), places, unfollowed)


def _nodes(given: OnnxNode) -> list[QuantisedNode]:
    proto = given.proto
    # The optimiser numbers the nodes that it replaces.
    given.name = re.sub(r"(_token_\d+)+$", "", proto.name) or proto.output[0]
    if any(name and name not in given.values for name in proto.input):
        return _undefined(given, partial(undefined, reason=UNREADABLE))
    try:
        made = READERS[proto.op_type](given)
    except (KeyError, NotImplementedError):
        if proto.op_type in onnx_integer_ops.BLOCK_OPS or given.get("block_size"):
            return _undefined(given, partial(undefined, reason=IN_BLOCKS))
        return _undefined(given, undefined)
    return made if isinstance(made, list) else [made]


def _undefined(given: OnnxNode, compute: Compute) -> list[QuantisedNode]:
    proto, values = given.proto, given.values
    inputs = [given.operand(i) for i, name in enumerate(proto.input) if name in values]
    outputs = [given.result(i) for i, name in enumerate(proto.output) if name in values]
    return [
        QuantisedNode(given.name, proto.op_type, "other", compute, inputs, each) for each in outputs
    ]


def _after_rounding(model: Any) -> set[str]:
    """The tensors whose values depend on a quantised op."""
    found: set[str] = set()
    for node in model.graph.node:
        is_reached = node.op_type in QUANTISED_OPS or not found.isdisjoint(node.input)
        if is_reached and node.op_type not in ("Shape", "Size"):
            found.update(node.output)
    return found


def _holds_data(value: Any, op: str) -> bool:
    if not isinstance(value, np.ndarray):
        return False
    return (
        value.dtype.kind == "f" or value.dtype.name.endswith(("int8", "int16")) or "Integer" in op
    )
