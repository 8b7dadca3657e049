"""A MIL program with quantised weights as a recording, in which no inner tensor has a value."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from oracle.judge.quanta import Arithmetic
from oracle.mil import declared
from oracle.mil.kernels.compression import affine
from oracle.mil.readings import settle
from oracle.mil.registry import KERNELS
from oracle.quantised import functions
from oracle.quantised.graph import Array, Operand, QuantisedNode, Recording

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
FLOAT = np.dtype("float64")


def read(program: Any, feeds: Mapping[str, Array], results: Sequence[Array]) -> Recording:
    main, values, nodes = program.functions["main"], dict(feeds), []
    for op in main.operations:
        if op.op_type == "const":
            continue
        if op.op_type in ("constexpr_affine_dequantize", "constexpr_blockwise_shift_scale"):
            stored, scale, zero = affine(op)
            values[name := f"{op.name} stored"] = stored
            weight, real = (
                Operand(name, stored.dtype, scale, zero),
                Operand(op.outputs[0].name, FLOAT),
            )
            nodes.append(
                QuantisedNode(op.name, op.op_type, "convert", functions.identity, [weight], real)
            )
            continue
        given = [var for each in op.inputs.values() for var in _listed(each) if var is not None]
        made = {*feeds, *(node.output.name for node in nodes)}
        data = [var for var in given if var.name in made or var.name in _biases(op)]
        values |= {var.name: np.asarray(var.val) for var in data if var.name not in made}
        for place, var in enumerate(op.outputs):
            nodes.append(
                QuantisedNode(
                    op.name,
                    op.op_type,
                    ARITHMETIC.get(op.op_type, "other"),
                    partial(_compute, op, [each.name for each in data], place),
                    [Operand(each.name, FLOAT) for each in data],
                    Operand(var.name, FLOAT),
                )
            )
    return Recording(nodes, values, list(feeds), [var.name for var in main.outputs], list(results))


def _biases(op: Any) -> list[str]:
    """A product's float constants, whose signs must not cancel the bounds of its other terms."""
    given = (op.inputs.get(name) for name in ("x", "y", "weight", "bias"))
    return [
        var.name for var in given if var is not None and ARITHMETIC.get(op.op_type) == "product"
    ]


def _listed(given: Any) -> Sequence[Any]:
    return given if isinstance(given, list | tuple) else [given]


def _compute(op: Any, names: list[str], place: int, *arrays: Array) -> Array:
    data = dict(zip(names, arrays, strict=True))

    def value(var: Any) -> Any:
        if var.name in data:
            return data[var.name]
        return str(var.val) if isinstance(var.val, str) else declared.widen(np.asarray(var.val))

    arguments = {
        name: tuple(map(value, given)) if isinstance(given, list | tuple) else value(given)
        for name, given in op.inputs.items()
        if given is not None
    }
    result = settle(_listed(KERNELS[op.op_type](op, arguments))[place])
    if isinstance(result, Exception):
        raise result
    return result
