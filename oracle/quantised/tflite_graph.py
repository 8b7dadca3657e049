"""A TFLite flatbuffer as a recording."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oracle.judge.quanta import Arithmetic
from oracle.quantised import functions, tflite_alone, tflite_int16
from oracle.quantised.graph import (
    Array,
    Compute,
    Operand,
    QuantisedNode,
    Recording,
    along,
    undefined,
    unpacked,
)
from oracle.quantised.tflite_ops import READERS

# By the number of a fused activation.
ACTIVATIONS: dict[int, Compute] = {
    0: functions.identity,
    1: functions.relu,
    2: lambda y: np.clip(y, -1, 1),
    3: lambda y: np.clip(y, 0, 6),
    4: np.tanh,
}
# The types of which a byte holds several, with their bits.
PACKED = {"int4": 4, "int2": 2}


@dataclass
class Operator:
    """One operator, with the values that its inputs had: what each op's reader starts from."""

    op: str
    options: Any
    # None for an optional input that is left out.
    inputs: list[Operand | None]
    outputs: list[Operand]
    values: Mapping[str, Array]
    name: str

    def value(self, place: int) -> Array:
        operand = self.inputs[place]
        assert operand is not None
        return self.values[operand.name]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values[self.outputs[0].name].shape

    def node(
        self, arithmetic: Arithmetic, compute: Compute, *places: int, output: int = 0
    ) -> QuantisedNode:
        """With no `places`, all inputs are data."""
        chosen = [self.inputs[i] for i in places if i < len(self.inputs)] or self.inputs
        inputs = [each for each in chosen if each]
        node = QuantisedNode(self.name, self.op, arithmetic, compute, inputs, self.outputs[output])
        node.activation = ACTIVATIONS[getattr(self.options, "fusedActivationFunction", 0)]
        node.is_dynamic = arithmetic == "product" and node.is_integer and not inputs[0].is_narrow
        if node.output.dtype == np.int16:
            tflite_int16.set_accuracy(node)
        return node


def constants_of(model: Any, flatbuffer: bytes) -> dict[int, Array]:
    """By the index of the tensor."""
    from ai_edge_litert import schema_py_generated as schema

    dtypes = {number: name.lower() for name, number in vars(schema.TensorType).items()}
    found = {}
    for index, tensor in enumerate(model.subgraphs[0].tensors):
        buffer = model.buffers[tensor.buffer]
        data = flatbuffer[buffer.offset :][: buffer.size] if buffer.offset > 1 else buffer.data
        if data is None or not len(data):
            continue
        dtype, shape = dtypes[tensor.type], () if tensor.shape is None else tensor.shape
        if dtype in PACKED:
            codes = _signed(np.frombuffer(bytes(data), np.uint8), PACKED[dtype])
            found[index] = codes[: math.prod(shape)].reshape(shape)
        elif dtype in np.sctypeDict:
            found[index] = np.frombuffer(bytes(data), dtype).reshape(shape)
    # A delegate takes a widened weight for a constant, and never writes its tensor.
    for each in model.subgraphs[0].operators or ():
        code = model.operatorCodes[each.opcodeIndex].builtinCode
        weight = (
            found.get(int(each.inputs[0])) if code == schema.BuiltinOperator.DEQUANTIZE else None
        )
        if weight is not None and weight.dtype == np.float16:
            found[int(each.outputs[0])] = weight
    return found


def read(
    model: Any,
    constants: Mapping[int, Array],
    feeds: Mapping[int, Array],
    tensors: Mapping[int, Array],
    results: Mapping[int, Array],
    order: Sequence[int],
) -> Recording:
    """`feeds` and `results` are real values, and `order` has the indices of the results.

    `tensors` has the inputs and every operator's outputs as stored, in a repro script's order.
    """
    from ai_edge_litert import schema_py_generated as schema

    graph = model.subgraphs[0]
    ops = {number: name for name, number in vars(schema.BuiltinOperator).items()}
    values = {str(index): array for index, array in {**constants, **tensors}.items()}
    operands = {int(i): _operand(i, graph.tensors[int(i)], values) for i in values}
    nodes = []
    for index, array in feeds.items():
        values[f"input {index}"] = array
        fed = [Operand(f"input {index}", array.dtype)]
        name = _name(graph.tensors[index])
        nodes.append(
            QuantisedNode(name, "input", "convert", functions.identity, fed, operands[index])
        )
    # The tensors that a rounding can reach. Shapes and other indices are as the runtime had them.
    reached = {str(index) for index, array in feeds.items() if array.dtype.kind == "f"}
    for place, each in enumerate(graph.operators or ()):
        code = model.operatorCodes[each.opcodeIndex]
        if not (len(each.outputs) and all(index in tensors for index in each.outputs)):
            # It only handles a variable, a list or a constant.
            continue
        operator = Operator(
            ops[max(code.builtinCode, code.deprecatedBuiltinCode)],
            each.builtinOptions,
            [operands.get(index) for index in each.inputs],
            [operands[index] for index in each.outputs],
            values,
            f"#{place} {_name(graph.tensors[each.outputs[0]])}",
        )
        is_read = all(index in operands or index < 0 for index in each.inputs)
        made = _nodes(operator, is_read, reached)
        made = _run_alone(model, each, operator, reached) if made is None else made
        nodes += made
        reached.update(node.output.name for node in made)
    for index in order:
        stored, real = operands[index], Operand(f"output {index}", results[index].dtype)
        values[real.name] = stored.real(values[stored.name]).astype(real.dtype)
        name = _name(graph.tensors[index])
        nodes.append(QuantisedNode(name, "output", "convert", functions.identity, [stored], real))
    places = {str(index): len(order) + place for place, index in enumerate(tensors)}
    places |= {f"output {index}": place for place, index in enumerate(order)}
    inputs, outputs = [f"input {i}" for i in feeds], [f"output {i}" for i in order]
    return Recording(nodes, values, inputs, outputs, [results[i] for i in order], places)


def _nodes(operator: Operator, is_read: bool, reached: set[str]) -> list[QuantisedNode] | None:
    """None where no reader will do."""
    result, given = operator.outputs[0], {each.name for each in operator.inputs if each}
    is_data = result.scale is not None or result.is_float
    if operator.op in ("SHAPE", "READ_VARIABLE") or not (is_data or given & reached):
        return []
    if not (is_data and is_read and operator.op in READERS):
        return None
    made = READERS[operator.op](operator)
    nodes = made if isinstance(made, list) else [made]
    # A reader takes its indices as they were, and a rounding may change those.
    follows = given & reached <= {each.name for node in nodes for each in node.inputs}
    return nodes if (follows or nodes[0].is_integer) and nodes[0].compute is not undefined else None


def _run_alone(model: Any, raw: Any, operator: Operator, reached: set[str]) -> list[QuantisedNode]:
    """An operator in float that has no reader is what LiteRT's reference kernel makes of it."""
    places = range(len(operator.outputs))
    operands = [each for each in (*operator.inputs, *operator.outputs) if each]
    if any(each.scale is not None for each in operands):
        if not any(each.scale is not None or each.is_float for each in operator.outputs):
            return []
        return [operator.node("other", undefined, output=place) for place in places]
    data = [*{x.name: x for x in operator.inputs if x and (x.name in reached or x.half)}.values()]
    nodes, has_body = [], operator.op in ("WHILE", "IF")
    for place in places if data else ():
        compute = tflite_alone.function_of(model, raw, operator.values, data, place, has_body)
        nodes.append(
            QuantisedNode(
                operator.name, operator.op, "other", compute, data, operator.outputs[place]
            )
        )
        nodes[-1].has_body = has_body
    return nodes


def _signed(packed: Array, bits: int) -> Array:
    codes = unpacked(packed, bits).astype(np.int8)
    return np.where(codes < 2 ** (bits - 1), codes, codes - np.int8(2**bits))


def _operand(name: str, tensor: Any, values: Mapping[str, Array]) -> Operand:
    given, value = tensor.quantization, values[name]
    if size := getattr(given and given.details, "blockSize", 0):
        # The blocks lie along the last axis. Their scales and zero points are tensors too.
        scale, zero = (
            values[str(index)].astype(np.float32).reshape(*value.shape[:-1], -1).repeat(size, -1)
            if index >= 0
            else 0.0
            for index in (given.details.scales, given.details.zeroPoints)
        )
        return Operand(name, value.dtype, scale, zero, in_blocks=True)
    if given is None or given.scale is None or not len(given.scale) or value.dtype.kind == "f":
        return Operand(name, value.dtype)
    # Some converters give a bias the axis of its filters.
    axis = min(given.quantizedDimension, value.ndim - 1)
    zero = 0 if given.zeroPoint is None else given.zeroPoint
    scale, zero = (along(each, axis, value.ndim) for each in (given.scale, zero))
    return Operand(name, value.dtype, scale, zero)


def _name(tensor: Any) -> str:
    """A fused operator's tensor has the names of all that went into it."""
    return (tensor.name or b"").decode(errors="replace").partition(";")[0]
