"""A MIL program as a recording, in which no inner tensor has a value."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from oracle.core.precision import DEFAULT
from oracle.judge.quanta import Arithmetic
from oracle.mil import declared
from oracle.mil.interpreter import interpret, op_types, results_of
from oracle.mil.kernels.compression import affine, looked_up, palettes
from oracle.mil.readings import settle
from oracle.mil.registry import KERNELS
from oracle.quantised import functions
from oracle.quantised.graph import Array, Compute, Operand, QuantisedNode, Recording

OPS: dict[Arithmetic, str] = {
    "convert": "cast identity",
    "layout": "transpose reshape squeeze expand_dims",
    "select": "pad concat stack split slice_by_index slice_by_size gather tile crop relu relu6 "
    "clip max_pool space_to_batch batch_to_space",
    "average": "avg_pool reduce_mean reduce_sum",
    "product": "conv conv_transpose linear matmul einsum",
    "elementwise": "add sub mul real_div maximum minimum sigmoid silu tanh gelu leaky_relu prelu "
    "batch_norm",
}
ARITHMETIC = {op: arithmetic for arithmetic, ops in OPS.items() for op in ops.split()}
AFFINE, IN_BLOCKS = "constexpr_affine_dequantize", "constexpr_blockwise_shift_scale"
PALETTE = "constexpr_lut_to_dense"
# What the passes that lower a program add to its names.
LOWERED = re.compile(r"(_cast_fp16|_cast_u?int16|_to_fp16|_to_fp32|_to_u?int16)+(_\d+)?$")


def precision_of(program: Any) -> str:
    from coremltools.converters.mil.mil import types

    operations = program.functions["main"].operations
    stored = [
        x.inputs.get("data", x.inputs.get("indices"))
        for x in operations
        if "constexpr" in x.op_type
    ]
    if PALETTE in op_types(program) or any(
        x is not None and types.is_sub_byte(x.dtype) for x in stored
    ):
        return "int4"
    if op_types(program) & {AFFINE, IN_BLOCKS}:
        return "int8"
    has_half = any(var.dtype is types.fp16 for op in operations for var in op.outputs)
    return "float16" if has_half else DEFAULT


def read(program: Any, feeds: Mapping[str, Array], outputs: Sequence[str]) -> Recording:
    """Its results are the interpreter's. A state starts at zero."""
    main, nodes = program.functions["main"], []
    results = dict(
        zip((var.name for var in main.outputs), interpret(program, {**feeds}), strict=True)
    )
    values = {
        name: np.reshape(feeds[name], var.shape if var.shape == (1,) else feeds[name].shape)
        if name in feeds
        else np.zeros(var.shape)
        for name, var in main.inputs.items()
    }
    inputs, made = [*values], {*values}
    for op in (each for each in main.operations if each.op_type != "const"):
        name = LOWERED.sub("", op.name)
        if op.op_type in (AFFINE, IN_BLOCKS, PALETTE):
            values[stored := f"{op.name} stored"], scale, zero, in_blocks = _stored(op)
            weight = Operand(stored, np.dtype("uint8"), scale, zero, in_blocks)
            output = _operand(op.outputs[0])
            nodes.append(
                QuantisedNode(name, op.op_type, "convert", functions.identity, [weight], output)
            )
        else:
            data = [var for var in _read_by(op) if var.name in made or _is_data(op, var)]
            values |= {var.name: np.asarray(var.val) for var in data if var.name not in made}
            nodes += [_node(op, name, data, place) for place in range(len(op.outputs))]
        made.update(var.name for var in op.outputs)
    values |= {name: results[name] for name in results if name not in made}
    returned: list[Any] = [results[name] for name in outputs]
    return Recording(nodes, values, inputs, [*outputs], returned, is_read=False)


def _stored(op: Any) -> tuple[Array, Array, Array, bool]:
    """The integers, their scales and zero points, and whether those are of blocks."""
    if op.op_type != PALETTE:
        stored, scale, zero = affine(op)
        return stored, scale, zero, np.ndim(op.scale.val) > 1 and min(op.scale.shape[:2]) > 1
    # A palette in order is a scale whose steps vary. Each weight gets the wider one beside it.
    indices, table = palettes(op)
    ordered, ranks = np.sort(table), np.argsort(np.argsort(table))
    gaps = np.diff(ordered)
    steps = np.maximum(*(np.insert(gaps, end, 0, -1) for end in (0, gaps.shape[-1])))
    rank = looked_up(ranks, indices)
    step = np.maximum(looked_up(steps, rank), np.finfo("float32").tiny)
    return rank.astype(np.uint8), step, rank - looked_up(table, indices) / step, True


def _operand(var: Any) -> Operand:
    from coremltools.converters.mil.mil import types

    if types.is_list(var.sym_type):
        return Operand(var.name, np.dtype(object))
    dtype = declared.dtype_of(var)
    # Indices are held in 16 bits, and are no quantised numbers.
    return Operand(var.name, np.dtype("int32") if dtype.kind in "iu" else dtype)


def _read_by(op: Any) -> list[Any]:
    """With what its blocks read from around them."""

    def variables(op: Any) -> Iterator[Any]:
        for each in op.inputs.values():
            yield from (var for var in _listed(each) if hasattr(var, "sym_type"))
        for block in op.blocks:
            yield from (var for inner in block.operations for var in variables(inner))
            yield from block.outputs

    def is_outside(var: Any) -> bool:
        return var.op.enclosing_block is op.enclosing_block if var.op else var in inputs

    inputs = [*op.enclosing_block.inputs.values()]
    return [*{var.name: var for var in variables(op) if is_outside(var)}.values()]


def _is_data(op: Any, var: Any) -> bool:
    """A constant that is rounded; or one of a product, whose sign must not cancel a bound."""
    if var.val is None or np.asarray(var.val).dtype.kind != "f":
        return False
    return np.asarray(var.val).dtype == np.float16 or ARITHMETIC.get(op.op_type) == "product"


def _node(op: Any, name: str, data: list[Any], place: int) -> QuantisedNode:
    arithmetic, output = ARITHMETIC.get(op.op_type, "other"), _operand(op.outputs[place])
    compute: Compute = partial(_compute, op, data, place)
    if arithmetic == "product":
        # In the order that the judges expect: the activations, the weights, and the bias.
        order = [op.inputs.get(each) for each in ("x", "y", "weight", "bias")]
        data.sort(key=lambda var: next((i for i, x in enumerate(order) if x is var), 0))
    if op.op_type == "read_state" or (op.op_type == "cast" and output.is_float and data):
        arithmetic, compute = "convert", functions.identity
    elif op.op_type == "coreml_update_state":
        arithmetic, compute, data = "convert", functions.identity, [op.value]
    elif not data:
        arithmetic = "other"
    node = QuantisedNode(name, op.op_type, arithmetic, compute, [*map(_operand, data)], output)
    node.has_body = bool(op.blocks)
    return node


def _listed(given: Any) -> Sequence[Any]:
    return given if isinstance(given, list | tuple) else [given]


def _compute(op: Any, data: list[Any], place: int, *arrays: Array) -> Array:
    given = {var.name: array for var, array in zip(data, arrays, strict=True)}

    def value(var: Any) -> Any:
        if var.name not in given:
            return str(var.val) if isinstance(var.val, str) else declared.widen(np.asarray(var.val))
        dtype, array = _operand(var).dtype, given[var.name]
        if dtype.kind == "O":
            return array.item()
        return array if dtype.kind == "f" else declared.widen(np.rint(array).astype(dtype))

    if op.blocks:
        result = results_of(op, {var: value(var) for var in _read_by(op)})[place]
    else:
        arguments = {
            name: tuple(map(value, each)) if isinstance(each, list | tuple) else value(each)
            for name, each in op.inputs.items()
            if each is not None
        }
        result = KERNELS[op.op_type](op, arguments)
        result = result[place] if isinstance(result, tuple) else result
    if isinstance(result := settle(result), Exception):
        raise result
    dtype = _operand(op.outputs[place]).dtype
    if dtype.kind == "O":
        (boxed := np.empty((), object))[()] = result
        return boxed
    return result if dtype.kind == "f" else declared.narrow(np.asarray(result), dtype)
