"""ONNX's quantised ops, and those that ONNX Runtime fuses a QDQ graph into."""

from functools import partial
from typing import Any

import numpy as np

from oracle.quantised import functions, onnx_ops, pair_sums
from oracle.quantised.graph import Array, Compute, Operand, QuantisedNode
from oracle.quantised.onnx_node import OnnxNode
from oracle.quantised.onnx_ops import Reader


def _quantise(n: OnnxNode) -> QuantisedNode:
    return n.node("convert", functions.identity, output=n.scaled_result(1, n.get("axis", 1)))


def _quantise_dynamically(n: OnnxNode) -> QuantisedNode:
    """The range is taken as the runtime chose it: a wrong one shows as clipping."""
    scale, zero = (n.values[name] for name in n.proto.output[1:])
    node = n.node("convert", functions.identity, output=n.result(0, scale, zero))
    node.is_dynamic = True
    return node


def _conv(n: OnnxNode) -> QuantisedNode:
    x, weight = n.scaled(0), n.scaled(3)
    scale = x.scale * np.ravel(weight.scale)
    inputs = [x, weight, *([n.operand(8, scale)] if n.has(8) else [])]
    node = n.node("product", onnx_ops.convolution(n, 3), inputs, n.scaled_result(6))
    window = n.window(n.value(3).shape[2:])
    zero = int(pair_sums.unsigned(n.value(2)).item())

    def pair_error(stored: Array, filters: Array, *bias: Array) -> Array:
        filters = onnx_ops.filters_last(filters)
        return scale * pair_sums.of_convolution(window, pair_sums.unsigned(stored), zero, filters)

    node.pair_error = n.channels_last(pair_error) if weight.dtype == np.int8 else None
    return node


def _conv_integer(n: OnnxNode) -> QuantisedNode:
    inputs = [n.operand(place, 1, n.value(place + 2, 0)) for place in (0, 1)]
    return n.node("product", onnx_ops.convolution(n), inputs)


def _matmul(n: OnnxNode, inputs: list[Operand], output: Operand | None = None) -> QuantisedNode:
    a, b = inputs[:2]
    node = n.node("product", lambda a, b, bias=0: a @ b + bias, inputs, output)

    def pair_error(left: Array, right: Array, *bias: Array) -> Array:
        scale = a.scale
        if node.is_hybrid:
            low, high = left.min(initial=0), left.max(initial=0)
            scale = (high - low) / np.float32(255)
            left = (np.round(left / scale) + np.round(-low / scale)).clip(0, 255)
        return scale * b.scale * pair_sums.of_matmul(pair_sums.unsigned(left), right)

    node.pair_error = pair_error if b.dtype == np.int8 else None
    node.is_dynamic = a.scale is None
    return node


def _matmul_to_float(n: OnnxNode) -> QuantisedNode:
    a, b = (n.operand(i, n.value(i + 2), n.value(i + 4, 0), axis=i - 2) for i in (0, 1))
    return _matmul(n, [a, b, *n.operands(6)])


def _gemm(n: OnnxNode) -> QuantisedNode:
    a, b = n.scaled(0), n.scaled(3, axis=0 if n.get("transB") else 1)
    scale = n.get("alpha", 1) * a.scale * np.ravel(b.scale)
    inputs = [a, b, *([n.operand(6, scale, axis=-1)] if n.has(6) else [])]
    node = n.node("product", onnx_ops.gemm(n), inputs, n.scaled_result(7))

    def pair_error(left: Array, right: Array, *bias: Array) -> Array:
        left, right = left.T if n.get("transA") else left, right.T if n.get("transB") else right
        return scale * pair_sums.of_matmul(pair_sums.unsigned(left), right)

    node.pair_error = pair_error if b.dtype == np.int8 else None
    return node


def _unary(n: OnnxNode, arithmetic: Any, compute: Compute) -> QuantisedNode:
    return n.node(arithmetic, compute, [n.scaled(0)], n.scaled_result(3))


def _binary(compute: Compute, n: OnnxNode) -> QuantisedNode:
    return n.node("elementwise", compute, [n.scaled(0), n.scaled(3)], n.scaled_result(6))


def _concat(n: OnnxNode) -> QuantisedNode:
    inputs = [n.scaled(place) for place in range(2, len(n.proto.input), 3)]
    return n.node("select", lambda *x: np.concatenate(x, n.get("axis")), inputs, n.scaled_result(0))


def _where(n: OnnxNode) -> QuantisedNode:
    compute: Any = partial(np.where, n.value(0))
    return n.node("select", compute, [n.scaled(1), n.scaled(4)], n.scaled_result(7))


def _softmax(n: OnnxNode) -> QuantisedNode:
    axes = onnx_ops.softmax_axes(n, n.get("opset"))
    return _unary(n, "softmax", partial(functions.softmax, axis=axes))


READERS: dict[str, Reader] = {
    "QuantizeLinear": _quantise,
    "DequantizeLinear": lambda n: n.node(
        "convert", functions.identity, [n.scaled(0, n.get("axis", 1))]
    ),
    "DynamicQuantizeLinear": _quantise_dynamically,
    "QLinearConv": _conv,
    "ConvInteger": _conv_integer,
    "QLinearMatMul": lambda n: _matmul(n, [n.scaled(0), n.scaled(3, -1)], n.scaled_result(6)),
    "MatMulInteger": lambda n: _matmul(
        n, [n.operand(i, 1, n.value(i + 2, 0), axis=i - 2) for i in (0, 1)]
    ),
    "MatMulIntegerToFloat": _matmul_to_float,
    "DynamicQuantizeMatMul": lambda n: _matmul(n, [n.operand(0), n.scaled(1, -1), *n.operands(4)]),
    "QGemm": _gemm,
    "QLinearAdd": partial(_binary, np.add),
    "QLinearMul": partial(_binary, np.multiply),
    "QLinearConcat": _concat,
    "QLinearWhere": _where,
    "QLinearSoftmax": _softmax,
    "QLinearSigmoid": lambda n: _unary(n, "elementwise", functions.sigmoid),
    "QLinearLeakyRelu": lambda n: _unary(
        n, "elementwise", partial(functions.leaky_relu, slope=n.get("alpha", 0.01))
    ),
    "QLinearAveragePool": lambda n: _unary(n, "average", onnx_ops.average_pool(n)),
    "QLinearGlobalAveragePool": lambda n: _unary(n, "average", onnx_ops.global_average(n)),
}
# Quantised ops that have no reader, so a graph that has one is not verified.
UNREAD = {
    "DynamicQuantizeLSTM",
    "MatMulInteger16",
    "MulInteger",
    "QAttention",
    "QEmbedLayerNormalization",
    "QLinearConvTranspose",
    "QLinearReduceMean",
    "ReduceSumInteger",
}
