"""An ONNX graph as ONNX Runtime runs it, in any lossy precision, as a recording."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from oracle.core.precision import DEFAULT
from oracle.judge.quanta import HALVES
from oracle.quantised import onnx_block_ops, onnx_integer_ops, onnx_ops
from oracle.quantised.graph import Array, Compute, Operand, QuantisedNode, Recording, undefined
from oracle.quantised.onnx_node import OnnxNode

READERS = onnx_ops.READERS | onnx_integer_ops.READERS | onnx_block_ops.READERS
BLOCK_OPS = {*onnx_block_ops.READERS, *onnx_block_ops.UNREAD}
QUANTISED_OPS = {*onnx_integer_ops.READERS, *onnx_integer_ops.UNREAD, *BLOCK_OPS}
UNREADABLE = "it reads a type that NumPy lacks, such as float8. Use float16 or float32 there"
ONLY_EVALUATED = "only ONNX's evaluator vouches for that, and it is wrong on some ops"


def precision_of(model: Any) -> str:
    """Of an `onnx_ir.Model`. Ops that the oracle cannot compute count, or they would be blamed."""
    from onnx_ir.convenience import get_const_tensor

    nodes = [node for x in (model.graph, *model.functions.values()) for node in x.all_nodes()]
    tensors = (get_const_tensor(value) for node in nodes for value in filter(None, node.inputs))
    dtypes = {each.dtype.name.lower() for each in tensors if each is not None}
    if any(node.op_type in BLOCK_OPS for node in nodes) or dtypes & {"int4", "uint4"}:
        return "int4"
    if any(node.op_type in QUANTISED_OPS for node in nodes):
        return "int8"
    return next((name for name in HALVES if name in dtypes), DEFAULT)


def constants_of(model: Any, precision: str) -> dict[str, Array]:
    """A runtime with no kernel for 16 bits widens such weights, and they are narrowed again."""
    from onnx import numpy_helper

    found = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
    half = np.dtype(precision if precision in HALVES else "float16")
    has_half = precision in HALVES or any(each.dtype == half for each in found.values())
    for name, array in found.items():
        if array.dtype.name in ("int4", "uint4"):
            found[name] = array.astype(np.int8)
        elif has_half and array.dtype == np.float32:
            with np.errstate(over="ignore"):
                narrow = array.astype(half)
            found[name] = narrow if np.array_equal(narrow.astype(np.float32), array) else array
    return found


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
    # The tensors that a rounding can reach. Shapes and other indices are as the runtime had them.
    reached = {name for name, array in feeds.items() if _holds_data(array)}
    for proto in model.graph.node:
        if not (proto.input and proto.output[0] in values) or proto.op_type in ("Shape", "Size"):
            continue
        is_reached = not reached.isdisjoint(proto.input)
        if is_reached or "Integer" in proto.op_type or _holds_data(values[proto.output[0]]):
            made = _nodes(OnnxNode(proto, values, opsets), reached)
            nodes += made
            if is_reached or any(x.is_float or x.is_narrow for node in made for x in node.inputs):
                reached.update(node.output.name for node in made)
    places = {name: len(results) + place for place, name in enumerate(tensors)}
    outputs = [each.name for each in model.graph.output]
    return Recording(nodes, values, list(feeds), outputs, list(results), places)


def _nodes(given: OnnxNode, reached: set[str]) -> list[QuantisedNode]:
    proto = given.proto
    # The optimiser marks the nodes that it replaces.
    given.name = re.sub(r"^fused |(_token_\d+)+$", "", proto.name) or proto.output[0]
    if not all(isinstance(given.values.get(x), np.ndarray) for x in filter(None, proto.input)):
        return _undefined(given, partial(undefined, reason=UNREADABLE))
    try:
        made = READERS[proto.op_type](given)
    except (KeyError, NotImplementedError):
        return _evaluated(given, reached)
    nodes = made if isinstance(made, list) else [made]
    # A reader takes its indices or its condition as they were, and a rounding may change those.
    operands = {each.name for node in nodes for each in node.inputs}
    if reached.intersection(proto.input) - operands and not nodes[0].is_integer:
        return _evaluated(given, reached)
    return nodes


def _evaluated(given: OnnxNode, reached: set[str]) -> list[QuantisedNode]:
    """By ONNX's own evaluator, which knows nothing of scales."""
    proto = given.proto
    operands = {place: given.operand(place) for place, name in enumerate(proto.input) if name}
    places = [i for i, each in operands.items() if each.is_float or each.name in reached]
    if proto.op_type in QUANTISED_OPS or any(operands[place].is_narrow for place in places):
        return _undefined(given, undefined)
    nodes = []
    for output in (i for i in given.results if places and proto.output[i] in given.values):
        compute = given.evaluator(*places, output=output)
        nodes.append(given.node("other", compute, given.operands(*places), given.result(output)))
        nodes[-1].doubt = ONLY_EVALUATED
    return nodes


def _undefined(given: OnnxNode, compute: Compute) -> list[QuantisedNode]:
    proto = given.proto
    known = {
        name for name in (*proto.input, *proto.output) if hasattr(given.values.get(name), "dtype")
    }
    inputs = [given.operand(i) for i, name in enumerate(proto.input) if name in known]
    outputs = [given.result(i) for i, name in enumerate(proto.output) if name in known]
    return [
        QuantisedNode(given.name, proto.op_type, "other", compute, inputs, each) for each in outputs
    ]


def _holds_data(value: Any) -> bool:
    if not isinstance(value, np.ndarray):
        return False
    operand = Operand("", value.dtype)
    return operand.is_float or operand.is_narrow
