"""The definitions of `com.microsoft` ops, held to the runtime that defines them."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

from oracle.frameworks.onnx_graph import OnnxModel

RNG = np.random.default_rng(0)


def floats(*shape):
    return RNG.standard_normal(shape).astype("float32")


def ints(values):
    return np.array(values, "int32")


X, V = floats(2, 3, 32), floats(32)
IDS, MASK = ints([[1, 2, 3], [4, 0, 2]]), ints([[1, 1, 1], [1, 1, 0]])
HEADS, TABLES = {"num_heads": 2}, [floats(9, 8), floats(9, 8)]
PAST = [floats(1, 1, 4, 16), floats(1, 1, 4, 16), ints([6]), ints(7)]
GROUPS, CACHE = HEADS | {"kv_num_heads": 1}, ["y", "key", "value"]
NODES = [
    ("Gelu", [X], {}),
    ("BiasGelu", [X, V], {}),
    ("FastGelu", [X, V], {}),
    ("QuickGelu", [X], {"alpha": 1.0}),
    ("FusedMatMul", [X, X * 2], {"alpha": 0.5, "transB": 1}),
    ("FusedMatMul", [X, floats(3, 32, 2)], {"transBatchA": 1}),
    ("FusedGemm", [X[0], X[1]], {"transB": 1, "activation": "LeakyRelu", "activation_alpha": 0.2}),
    (
        "FusedConv",
        [floats(1, 2, 5, 5), floats(3, 2, 3, 3), floats(3)],
        {"activation": "Clip", "activation_params": [0.0, 2.0], "pads": [1, 0, 1, 0]},
    ),
    ("SimplifiedLayerNormalization", [X, V], {"domain": "", "epsilon": 0.1}),
    ("SkipLayerNormalization", [X, X**2, V, -V, V**2], {"outputs": ["y", "", "", "sum"]}),
    ("SkipSimplifiedLayerNormalization", [X, X**2, V, -V], {"epsilon": 0.1}),
    (
        "EmbedLayerNormalization",
        [IDS, MASK, floats(5, 32), floats(4, 32), floats(2, 32), V, -V, MASK],
        {"outputs": ["y", "lengths"]},
    ),
    ("RotaryEmbedding", [X, IDS.astype("int64"), *TABLES], {}),
    ("RotaryEmbedding", [X, np.array([2]), *TABLES], {"interleaved": 1}),
    ("Attention", [X, floats(32, 96) / 4, floats(96), ints([3, 2])], HEADS),
    ("Attention", [X, floats(32, 96) / 4, floats(96), MASK], HEADS | {"unidirectional": 1}),
    ("MultiHeadAttention", [X, -X, X**2, floats(96), MASK, floats(1, 2, 3, 3)], HEADS),
    (
        "MultiHeadAttention",
        [X, -X, X**2, None, None, None, floats(2, 2, 4, 16), floats(2, 2, 4, 16)],
        HEADS | {"unidirectional": 1, "outputs": CACHE},
    ),
    (
        "GroupQueryAttention",
        [X[:1], floats(1, 3, 16), floats(1, 3, 16), *PAST],
        GROUPS | {"local_window_size": 3, "softcap": 2.0, "outputs": CACHE},
    ),
    (
        "GroupQueryAttention",
        [floats(1, 3, 64), None, None, *PAST, *TABLES],
        GROUPS | {"do_rotary": 1, "outputs": CACHE},
    ),
]


def saved(op, inputs, attributes, file):
    attributes = {"domain": "com.microsoft", "outputs": ["y"]} | attributes
    names = ["" if each is None else f"x{place}" for place, each in enumerate(inputs)]
    feeds = {name: each for name, each in zip(names, inputs, strict=True) if name}
    graph = helper.make_graph(
        [helper.make_node(op, names, **attributes)],
        op,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in attributes["outputs"] if name],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, ir_version=9, opset_imports=opsets), file)
    return feeds


@pytest.mark.parametrize(("op", "inputs", "attributes"), NODES, ids=[each[0] for each in NODES])
def test_a_definition_gives_what_the_runtime_does(tmp_path, op, inputs, attributes):
    feeds = saved(op, inputs, attributes, file := str(tmp_path / "node.onnx"))
    theirs = onnxruntime.InferenceSession(file).run(None, feeds)
    for ours, each in zip(OnnxModel(file).run(feeds).values(), theirs, strict=True):
        np.testing.assert_allclose(ours, each, atol=1e-4, rtol=1e-4, strict=True)


def test_a_file_with_a_fused_op_gets_a_verdict(check):
    saved("SkipSimplifiedLayerNormalization", [X, X, V], {"epsilon": 1e-5}, "fused.onnx")
    assert check("fused.onnx", backends="ort") == 0
