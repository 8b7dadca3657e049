"""ONNX's plain ops, and ONNX Runtime's fusions of them. They run on floats, or on bare integers."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from oracle.judge.quanta import Arithmetic
from oracle.quantised import functions, onnx_cast, resize, windows
from oracle.quantised.graph import Array, Compute, QuantisedNode
from oracle.quantised.onnx_node import OnnxNode

Reader = Callable[[OnnxNode], QuantisedNode | list[QuantisedNode]]


def filters_last(weight: Array) -> Array:
    return weight.transpose(*range(2, weight.ndim), 1, 0)


def convolution(n: OnnxNode, weight_at: int = 1) -> Compute:
    window = n.window(n.value(weight_at).shape[2:])
    return n.channels_last(lambda x, w, b=0: windows.convolve(window, x, filters_last(w)) + b)


def gemm(n: OnnxNode) -> Compute:
    def compute(a: Array, b: Array, c: Any = 0) -> Array:
        # Such an input has its rows first, and then its batches.
        a = np.moveaxis(a, 0, -2) if n.get("transBatchA") else a
        b = np.moveaxis(b, 0, -2) if n.get("transBatchB") else b
        a, b = (
            a.swapaxes(-1, -2) if n.get("transA") else a,
            b.swapaxes(-1, -2) if n.get("transB") else b,
        )
        return n.get("alpha", 1) * (a @ b) + n.get("beta", 1) * c

    return compute


def average_pool(n: OnnxNode) -> Compute:
    window, padding = n.window(n.get("kernel_shape")), bool(n.get("count_include_pad"))
    return n.channels_last(lambda x: windows.average_pool(window, x, padding))


def global_average(n: OnnxNode) -> Compute:
    return n.channels_last(lambda x: x.mean(tuple(range(1, x.ndim - 1)), keepdims=True))


def softmax_axes(n: OnnxNode, opset: int) -> tuple[int, ...]:
    """Before opset 13, all axes from `axis` on are one."""
    rank = n.value(0).ndim
    return (n.get("axis", -1),) if opset >= 13 else tuple(range(n.get("axis", 1) % rank, rank))


def _fused(n: OnnxNode, compute: Compute, *places: int) -> QuantisedNode:
    node = n.node("product", compute, n.operands(*places))
    given = n.get("activation_params") or [n.get(f"activation_{x}") for x in ("alpha", "beta")]
    activations: dict[str | None, Compute] = {
        None: functions.identity,
        "Relu": functions.relu,
        "Sigmoid": functions.sigmoid,
        "Tanh": np.tanh,
        "Clip": lambda y: np.clip(y, *given),
        "LeakyRelu": lambda y: functions.leaky_relu(y, given[0]),
        "HardSigmoid": lambda y: np.clip(given[0] * y + given[1], 0, 1),
    }
    node.activation = activations[n.get("activation")]
    return node


def _conv(n: OnnxNode) -> QuantisedNode:
    plain = convolution(n)
    if n.has(3) and not n.has(2):
        return _fused(n, lambda x, w, added: plain(x, w) + added, 0, 1, 3)
    return _fused(n, lambda x, w, b=0, added=0: plain(x, w, b) + added, 0, 1, 2, 3)


def _conv_transpose(n: OnnxNode) -> QuantisedNode:
    if n.get("output_shape") or n.get("auto_pad", "").startswith("SAME"):
        raise NotImplementedError
    window, sizes = n.window(n.value(1).shape[2:]), n.values[n.proto.output[0]].shape[2:]

    def compute(x: Array, weight: Array, bias: Any = 0) -> Array:
        filters = filters_last(weight).swapaxes(-1, -2)
        return windows.convolve_transposed(window, x, filters, n.get("group", 1), sizes) + bias

    return n.node("product", n.channels_last(compute), n.operands(0, 1, 2))


def _max_pool(n: OnnxNode) -> QuantisedNode:
    window = n.window(n.get("kernel_shape"))
    return n.node("select", n.channels_last(partial(windows.max_pool, window)))


def _resize(n: OnnxNode) -> QuantisedNode:
    if n.get("mode") == "cubic" or n.get("antialias") or n.opsets[""] < 11:
        return n.node("other", n.evaluator(0))
    before, after = n.value(0).shape, n.values[n.proto.output[0]].shape
    given = dict(zip(n.get("axes", range(len(before))), n.value(2, ()), strict=False))
    coordinates = {}
    for axis, (old, new) in enumerate(zip(before, after, strict=True)):
        scale, index = (
            float(given.get(axis, given.get(axis - len(before), new / old))),
            np.arange(new),
        )
        if scale != 1:
            coordinates[axis] = {
                "half_pixel": (index + 0.5) / scale - 0.5,
                "pytorch_half_pixel": ((index + 0.5) / scale - 0.5) * (new > 1),
                "tf_half_pixel_for_nn": (index + 0.5) / scale,
                "asymmetric": index / scale,
                "align_corners": index * (old - 1) / max(new - 1, 1),
            }[n.get("coordinate_transformation_mode", "half_pixel")]
    if n.get("mode") == "linear":
        return n.node("interpolation", partial(resize.linear, coordinates))
    roundings: dict[str, Compute] = {
        "round_prefer_floor": lambda x: np.ceil(x - 0.5),
        "round_prefer_ceil": lambda x: np.floor(x + 0.5),
        "floor": np.floor,
        "ceil": np.ceil,
    }
    ways = resize.nearest(coordinates, roundings[n.get("nearest_mode", "round_prefer_floor")])
    node = n.node("select", ways[0])
    node.alternatives = ways[1:]
    return node


def _batch_norm(n: OnnxNode) -> QuantisedNode:
    def compute(x: Array, scale: Array, shift: Array, mean: Array, variance: Array) -> Array:
        return (x - mean) / np.sqrt(variance + n.get("epsilon", 1e-5)) * scale + shift

    return n.node("elementwise", n.channels_last(compute), n.operands(*range(5)))


def _skip_layer_norm(n: OnnxNode) -> list[QuantisedNode]:
    """Its fourth output is the sum that it normalises."""
    places = [place for place in range(5) if n.has(place)]

    def compute(output: int, *arrays: Array) -> Array:
        given = dict(zip(places, arrays, strict=True))
        total = given[0] + given[1] + given.get(4, 0)
        deviation = np.sqrt(total.var(-1, keepdims=True) + n.get("epsilon", 1e-12))
        normal = (total - total.mean(-1, keepdims=True)) / deviation
        return {0: normal * given[2] + given.get(3, 0), 3: total}[output]

    return [
        n.node("other", partial(compute, i), n.operands(*places), n.result(i)) for i in n.results
    ]


def _softmax(function: Compute, n: OnnxNode) -> QuantisedNode:
    return n.node("softmax", partial(function, axis=softmax_axes(n, n.opsets[""])))


def _evaluated(arithmetic: Arithmetic, places: tuple[int, ...], n: OnnxNode) -> list[QuantisedNode]:
    """With no `places`, all inputs are data."""
    places = places or tuple(range(len(n.proto.input)))
    return [
        n.node(arithmetic, n.evaluator(*places, output=i), n.operands(*places), n.result(i))
        for i in n.results
    ]


def _elementwise(function: Callable[..., Array], n: OnnxNode) -> QuantisedNode:
    if not n.result().is_float and n.proto.op_type in ("Add", "Sub", "Mul", "Div"):
        # On bare integers, these wrap around or truncate.
        raise NotImplementedError
    return n.node("elementwise", partial(function, n), n.operands(*range(len(n.proto.input))))


# Those that ONNX's evaluator lacks, or computes in float32.
ELEMENTWISE: dict[str, Callable[..., Array]] = {
    "Sigmoid": lambda n, x: functions.sigmoid(x),
    "Erf": lambda n, x: functions.erf(x),
    "Gelu": lambda n, x: functions.gelu(x, n.get("approximate") == "tanh"),
    "BiasGelu": lambda n, x, bias: functions.gelu(x + bias),
    "FastGelu": lambda n, x, bias=0: functions.gelu(x + bias, True),
    "QuickGelu": lambda n, x: x * functions.sigmoid(n.get("alpha", 1.702) * x),
    "HardSwish": lambda n, x: functions.hardswish(x),
    "Softplus": lambda n, x: np.logaddexp(0, x),
    "PRelu": lambda n, x, slope: functions.leaky_relu(x, slope),
    "Add": lambda n, x, y: x + y,
    "Sub": lambda n, x, y: x - y,
    "Mul": lambda n, x, y: x * y,
    "Div": lambda n, x, y: x / y,
    "Sum": lambda n, *all_: reduce(np.add, all_),
    "Max": lambda n, *all_: reduce(np.maximum, all_),
    "Min": lambda n, *all_: reduce(np.minimum, all_),
}
# (arithmetic, the inputs that are data) -> ops that ONNX's evaluator computes.
EVALUATED: dict[tuple[Arithmetic, tuple[int, ...]], str] = {
    ("layout", (0,)): "Transpose Reshape Flatten Squeeze Unsqueeze Identity",
    ("select", (0,)): "Slice Split Gather GatherND Expand Tile DepthToSpace SpaceToDepth Relu "
    "ReduceMax ReduceMin GlobalMaxPool",
    ("select", (0, 2)): "Pad",
    ("select", (1, 2)): "Where",
    ("select", ()): "Concat Clip",
    ("average", (0,)): "ReduceMean ReduceSum",
    ("elementwise", ()): "LeakyRelu Elu Selu Tanh HardSigmoid Abs Neg Exp Log Sqrt Reciprocal Pow",
    ("other", ()): "LayerNormalization InstanceNormalization Sin Cos",
}
READERS: dict[str, Reader] = {
    **{op: partial(_evaluated, *how) for how, ops in EVALUATED.items() for op in ops.split()},
    **{op: partial(_elementwise, function) for op, function in ELEMENTWISE.items()},
    **dict.fromkeys(("Conv", "FusedConv"), _conv),
    **dict.fromkeys(("Gemm", "FusedGemm", "FusedMatMul"), lambda n: _fused(n, gemm(n), 0, 1, 2)),
    **dict.fromkeys(("MaxPool", "NhwcMaxPool"), _max_pool),
    "MatMul": lambda n: _fused(n, np.matmul, 0, 1),
    "ConvTranspose": _conv_transpose,
    "AveragePool": lambda n: n.node("average", average_pool(n)),
    "GlobalAveragePool": lambda n: n.node("average", global_average(n)),
    "Resize": _resize,
    "SkipLayerNormalization": _skip_layer_norm,
    "BatchNormalization": _batch_norm,
    "Softmax": partial(_softmax, functions.softmax),
    "LogSoftmax": partial(_softmax, functions.log_softmax),
    "Cast": onnx_cast.read,
}
