"""TFLite's builtin operators. Each has one definition, for floats and for integers alike."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from oracle.judge.quanta import Arithmetic
from oracle.quantised import functions, resize, windows
from oracle.quantised.graph import Array, Compute, QuantisedNode, undefined

# `tflite_graph.Operator`, which imports this module.
Operator = Any
SAME, REFLECT = 0, 0


def _window(o: Operator, kernel: Sequence[int], sizes: Sequence[int]) -> windows.Window:
    axes = "DHW"[-len(kernel) :]
    strides = [getattr(o.options, f"stride{axis}") for axis in axes]
    dilations = [getattr(o.options, f"dilation{axis}Factor", 1) for axis in axes]
    pads = windows.same_pads(sizes, windows.extents(kernel, dilations), strides)
    pads = pads if o.options.padding == SAME else [(0, 0)] * len(kernel)
    return windows.Window(kernel, strides, dilations, pads)


def _conv(filters_last: Compute, o: Operator) -> QuantisedNode:
    window = _window(o, filters_last(o.value(1)).shape[:-2], o.value(0).shape[1:-1])
    return o.node("product", lambda x, w, b=0: windows.convolve(window, x, filters_last(w)) + b)


def _conv_transpose(o: Operator) -> QuantisedNode:
    sizes = o.shape[1:3]
    window = _window(o, o.value(1).shape[1:3], sizes)

    def compute(x: Array, weight: Array, bias: Any = 0) -> Array:
        return windows.convolve_transposed(window, x, weight.transpose(1, 2, 3, 0), 1, sizes) + bias

    return o.node("product", compute, 2, 1, 3)


def _fully_connected(o: Operator) -> QuantisedNode:
    def compute(x: Array, weight: Array, bias: Any = 0) -> Array:
        return (x.reshape(-1, weight.shape[1]) @ weight.T + bias).reshape(o.shape)

    return o.node("product", compute)


def _batch_matmul(o: Operator) -> QuantisedNode:
    def compute(a: Array, b: Array) -> Array:
        a = a.swapaxes(-1, -2) if o.options.adjX else a
        return a @ (b.swapaxes(-1, -2) if o.options.adjY else b)

    return o.node("product", compute)


def _pool(arithmetic: Arithmetic, pool: Compute, o: Operator) -> QuantisedNode:
    kernel = o.options.filterHeight, o.options.filterWidth
    return o.node(arithmetic, partial(pool, _window(o, kernel, o.value(0).shape[1:3])))


def _resize(is_linear: bool, o: Operator) -> QuantisedNode:
    corners, offset = o.options.alignCorners, 0.5 * o.options.halfPixelCenters
    coordinates = {}
    for axis in (1, 2):
        old, new = o.value(0).shape[axis], o.shape[axis]
        step = (old - 1) / (new - 1) if corners and new > 1 else old / new
        coordinates[axis] = (np.arange(new) + offset) * step - offset * is_linear
    if is_linear:
        return o.node("interpolation", partial(resize.linear, coordinates), 0)
    ways = resize.nearest(coordinates, lambda places: np.floor(places + 0.5 * corners))
    node = o.node("select", ways[0], 0)
    node.alternatives = ways[1:]
    return node


def _pad(o: Operator) -> QuantisedNode:
    def compute(x: Array, fill: Any = 0) -> Array:
        if o.op == "MIRROR_PAD":
            return np.pad(x, o.value(1), "reflect" if o.options.mode == REFLECT else "symmetric")
        return np.pad(x, o.value(1), constant_values=np.ravel(fill)[0])

    return o.node("select", compute, 0, 2)


def _strided_slice(o: Operator) -> QuantisedNode:
    given, spans = o.options, []
    if given.ellipsisMask or given.newAxisMask or given.offset:
        return o.node("other", undefined, 0)
    for axis, (start, stop, step) in enumerate(zip(*map(o.value, (1, 2, 3)), strict=True)):
        first = None if given.beginMask >> axis & 1 else start
        span = slice(first, None if given.endMask >> axis & 1 else stop, step)
        spans.append(start if given.shrinkAxisMask >> axis & 1 else span)
    return o.node("select", lambda x: x[tuple(spans)], 0)


def _slice(o: Operator) -> QuantisedNode:
    spans = tuple(slice(start, start + n) for start, n in zip(o.value(1), o.shape, strict=True))
    return o.node("select", lambda x: x[spans], 0)


def _split(data: int, axis_at: int, o: Operator) -> list[QuantisedNode]:
    axis = o.value(axis_at).item()
    ends = np.cumsum([0, *(o.values[each.name].shape[axis] for each in o.outputs)])
    return [
        o.node(
            "select", partial(np.take, indices=range(*ends[i : i + 2]), axis=axis), data, output=i
        )
        for i in range(len(o.outputs))
    ]


def _reduce(arithmetic: Arithmetic, function: Compute, o: Operator) -> QuantisedNode:
    axes = tuple({axis % max(o.value(0).ndim, 1) for axis in o.value(1).ravel().tolist()})
    return o.node(arithmetic, lambda x: np.reshape(function(x, axes), o.shape), 0)


def _space_to_batch(o: Operator) -> QuantisedNode:
    def compute(x: Array) -> Array:
        blocks = o.value(1)
        x = np.pad(x, [(0, 0), *o.value(2), *[(0, 0)] * (x.ndim - 1 - len(blocks))])
        return np.concatenate([x[_phase(start, blocks)] for start in np.ndindex(*blocks)])

    return o.node("select", compute, 0)


def _batch_to_space(o: Operator) -> QuantisedNode:
    def compute(x: Array) -> Array:
        blocks, count = o.value(1), len(o.value(1))
        whole = np.empty((o.shape[0], *(x.shape[1 : count + 1] * blocks), *x.shape[count + 1 :]))
        for start, part in zip(np.ndindex(*blocks), np.split(x, blocks.prod()), strict=True):
            whole[_phase(start, blocks)] = part
        kept = (
            slice(crop[0], crop[0] + n) for crop, n in zip(o.value(2), o.shape[1:], strict=False)
        )
        return whole[(slice(None), *kept)]

    return o.node("select", compute, 0)


def _phase(start: Sequence[int], blocks: Array) -> tuple[slice, ...]:
    return slice(None), *(slice(at, None, step) for at, step in zip(start, blocks, strict=True))


def _simple(arithmetic: Arithmetic, compute: Compute, o: Operator) -> QuantisedNode:
    return o.node(arithmetic, compute)


def _of_first(arithmetic: Arithmetic, compute: Callable[[Operator, Array], Array]) -> Any:
    return lambda o: o.node(arithmetic, partial(compute, o), 0)


ELEMENTWISE: dict[str, Compute] = {
    "ADD": np.add,
    "SUB": np.subtract,
    "MUL": np.multiply,
    "DIV": np.divide,
    "ABS": np.abs,
    "NEG": np.negative,
    "EXP": np.exp,
    "LOG": np.log,
    "SQRT": np.sqrt,
    "TANH": np.tanh,
    "LOGISTIC": functions.sigmoid,
    "HARD_SWISH": functions.hardswish,
    "ELU": functions.elu,
    "PRELU": functions.leaky_relu,
    "SQUARE": np.square,
    "RSQRT": lambda x: x**-0.5,
}
SELECTING: dict[str, Compute] = {
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
    "RELU": functions.relu,
    "RELU6": lambda x: np.clip(x, 0, 6),
    "RELU_0_TO_1": lambda x: np.clip(x, 0, 1),
    "RELU_N1_TO_1": lambda x: np.clip(x, -1, 1),
}
READERS: dict[str, Callable[[Operator], QuantisedNode | list[QuantisedNode]]] = {
    **{op: partial(_simple, "elementwise", compute) for op, compute in ELEMENTWISE.items()},
    **{op: partial(_simple, "select", compute) for op, compute in SELECTING.items()},
    **dict.fromkeys(("QUANTIZE", "DEQUANTIZE"), partial(_simple, "convert", functions.identity)),
    **dict.fromkeys(
        ("RESHAPE", "SQUEEZE", "EXPAND_DIMS"), _of_first("layout", lambda o, x: x.reshape(o.shape))
    ),
    **dict.fromkeys(("PAD", "PADV2", "MIRROR_PAD"), _pad),
    "CONV_2D": partial(_conv, lambda w: w.transpose(1, 2, 3, 0)),
    "DEPTHWISE_CONV_2D": partial(_conv, lambda w: w.transpose(1, 2, 0, 3)),
    "CONV_3D": partial(_conv, functions.identity),
    "TRANSPOSE_CONV": _conv_transpose,
    "FULLY_CONNECTED": _fully_connected,
    "BATCH_MATMUL": _batch_matmul,
    "MAX_POOL_2D": partial(_pool, "select", windows.max_pool),
    "AVERAGE_POOL_2D": partial(
        _pool, "average", partial(windows.average_pool, counts_padding=False)
    ),
    "RESIZE_BILINEAR": partial(_resize, True),
    "RESIZE_NEAREST_NEIGHBOR": partial(_resize, False),
    "TRANSPOSE": _of_first("layout", lambda o, x: x.transpose(o.value(1))),
    "BROADCAST_TO": _of_first("layout", lambda o, x: np.broadcast_to(x, o.shape)),
    "TILE": _of_first("select", lambda o, x: np.tile(x, o.value(1))),
    "GATHER": _of_first("select", lambda o, x: x.take(o.value(1), o.options.axis)),
    "EMBEDDING_LOOKUP": lambda o: o.node("select", lambda table: table[o.value(0)], 1),
    "STRIDED_SLICE": _strided_slice,
    "SLICE": _slice,
    "SPLIT": partial(_split, 1, 0),
    "SPLIT_V": partial(_split, 0, 2),
    "CONCATENATION": lambda o: o.node("select", lambda *x: np.concatenate(x, o.options.axis)),
    "PACK": lambda o: o.node("select", lambda *x: np.stack(x, o.options.axis)),
    "SPACE_TO_BATCH_ND": _space_to_batch,
    "BATCH_TO_SPACE_ND": _batch_to_space,
    "MEAN": partial(_reduce, "average", np.mean),
    "SUM": partial(_reduce, "average", np.sum),
    "REDUCE_MAX": partial(_reduce, "select", np.max),
    "REDUCE_MIN": partial(_reduce, "select", np.min),
    "SQUARED_DIFFERENCE": partial(_simple, "other", lambda x, y: (x - y) ** 2),
    "LEAKY_RELU": _of_first("elementwise", lambda o, x: functions.leaky_relu(x, o.options.alpha)),
    "GELU": _of_first("elementwise", lambda o, x: functions.gelu(x, o.options.approximate)),
    "SOFTMAX": _of_first("softmax", lambda o, x: functions.softmax(x * o.options.beta)),
    "LOG_SOFTMAX": partial(_simple, "softmax", functions.log_softmax),
}
