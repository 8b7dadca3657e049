"""ONNX Runtime's ops on weights of a few bits, with a scale for each block."""

import numpy as np

from oracle.quantised.graph import Array, Operand, QuantisedNode, unpacked
from oracle.quantised.onnx_node import OnnxNode
from oracle.quantised.onnx_ops import Reader

# By `accuracy_level`: the share of an activation that is lost in float16, or in bfloat16.
TERM_ERRORS = {2: 2.0**-11, 3: 2.0**-8}
# At this one, activations may be quantised to int8.
IN_INTEGERS = 4


def _blocks(n: OnnxNode, codes: Array, scales: Array, zeros: Array, length: int) -> Operand:
    """`codes` has rows of `length` weights and any padding. The others have their blocks."""
    name, size = f"{n.proto.output[0]} weights", n.get("block_size")
    scales, zeros = (np.asarray(each, np.float32)[..., None] for each in (scales, zeros))
    codes = codes.reshape(len(codes), -1, size)
    if length % size:
        # The last block is padded, so each weight gets a scale of its own.
        codes, scales, zeros = (
            each.reshape(len(codes), -1)[:, :length]
            for each in np.broadcast_arrays(codes, scales, zeros)
        )
    n.values[name] = codes
    return Operand(name, codes.dtype, scales, zeros, in_blocks=True)


def _zero_points(given: Array | None, scales: Array, bits: int) -> Array:
    if given is None:
        return np.full((1, 1), 2 ** (bits - 1))
    rows = given.reshape(len(scales), -1)
    return unpacked(rows, bits)[:, : scales.shape[1]] if given.dtype == np.uint8 else rows


def _matmul(n: OnnxNode) -> QuantisedNode:
    if n.has(4) or n.get("weight_prepacked"):
        # Its rows are in another order, or its bytes are.
        raise NotImplementedError
    bits, columns, level = n.get("bits", 4), n.get("N"), n.get("accuracy_level", 0)
    scales = n.value(2).reshape(columns, -1)
    codes = unpacked(n.value(1).reshape(columns, -1), bits)
    weight = _blocks(n, codes, scales, _zero_points(n.value(3), scales, bits), n.get("K"))

    def compute(x: Array, w: Array, bias: Array | int = 0) -> Array:
        return x @ w.reshape(columns, -1).T + bias

    node = n.node("product", compute, [n.operand(0), weight, *n.operands(5)])
    node.is_dynamic, node.term_error = level == IN_INTEGERS, TERM_ERRORS.get(level, 0.0)
    return node


def _gather(n: OnnxNode) -> QuantisedNode:
    stored, scales, bits = n.value(0), n.value(2), n.get("bits", 4)
    if stored.ndim != 2 or n.get("gather_axis", 0) or not n.get("quantize_axis", 1):
        raise NotImplementedError
    # A table of int4 has been widened to int8 already, and one of uint8 is packed.
    is_packed = stored.dtype == np.uint8
    codes = unpacked(stored, bits) if is_packed else stored
    zeros = _zero_points(n.value(3), scales, bits) if is_packed else n.value(3, np.zeros((1, 1)))
    length = n.values[n.proto.output[0]].shape[-1]
    padding = [(0, 0), (0, scales.shape[1] * n.get("block_size") - codes.shape[1])]
    table = _blocks(n, np.pad(codes, padding), scales, zeros, length)
    return n.node("select", lambda w: w.reshape(len(w), -1)[n.value(1)], [table])


READERS: dict[str, Reader] = {"MatMulNBits": _matmul, "GatherBlockQuantized": _gather}
# The others, which have no reader. A graph that has one is not verified.
UNREAD = {
    "MatMulBlockQuantizedFp4Weight",
    "MatMulBlockQuantizedFp8Weight",
    "MatMulBnb4",
    "MatMulFpQ4",
    "MatMulNBitsMlp",
    "MatMulNBitsQLoRA",
    "MatMulNBitsQkv",
    "QMoE",
}
