"""A rewrite may span several nodes, and says why it does not apply."""

import runpy

import numpy as np
import onnx.parser
import pytest
import tensorflow as tf
import torch
from onnx.reference import ReferenceEvaluator

from oracle import require, rewrite
from oracle.core.change import Change
from oracle.rewrites.editors import EDITORS
from oracle.rewrites.script import fix_script

pytestmark = pytest.mark.filterwarnings("ignore")


@rewrite("aten.mul", reads="sigmoid(x), x")
def swish(op, x):
    require(x.ndim == 1, "its input is no vector")
    return torch.nn.functional.silu(x)


@rewrite("tf.Log", reads="Exp(x)")
def tf_inverse(op, x):
    return x


@rewrite("onnx.Log", reads="Exp(x)")
def onnx_inverse(op, x):
    return x


def exported(function, *shape):
    class Model(torch.nn.Module):
        def forward(self, x, y):
            return function(x, y)

    return torch.export.export(Model(), (torch.ones(shape), torch.ones(shape)))


def reasons(source, model, own):
    return [why_not(own) for op, _, why_not in EDITORS[source].nodes(model) if own.takes(op)]


@pytest.mark.parametrize(
    ("function", "shape", "why"),
    [
        (lambda x, y: x.sigmoid() * x, (3,), ""),
        (lambda x, y: x.sigmoid() * x, (3, 2), "its input is no vector"),
        (lambda x, y: x.sigmoid() * y, (3,), "the operands that it calls x differ"),
        (
            lambda x, y: x.tanh() * x,
            (3,),
            "argument 0 of the op comes from tanh, where it needs sigmoid",
        ),
        (
            lambda x, y: y * x,
            (3,),
            "argument 0 of the op is no op's result, where it needs sigmoid",
        ),
    ],
)
def test_it_says_why_it_does_not_apply(function, shape, why):
    assert reasons("torch", exported(function, *shape), swish) == [why]


def test_fix_py_applies_it_with_no_oracle(tmp_path):
    change = Change("swish", "aten.mul.Tensor", ("aten.mul.Tensor",), "", "", 3, "", "")
    text = fix_script("torch", [[change]], True, {"swish": swish})
    assert "import oracle" not in text and "from oracle" not in text
    (tmp_path / "fix.py").write_text(text)
    fix = runpy.run_path(str(tmp_path / "fix.py"))["fix"]
    program = fix(exported(lambda x, y: x.sigmoid() * x, 3))
    assert [str(x.target) for x in program.graph.nodes if x.op == "call_function"] == [
        "aten.silu.default"
    ]
    with pytest.raises(ValueError, match="does not apply"):
        fix(exported(lambda x, y: x.sigmoid() * x, 3, 2))


def test_in_a_graph_of_tensorflow():
    function = tf.function(lambda x: tf.math.log(tf.exp(x)) + tf.math.log(x))
    graph = function.get_concrete_function(tf.TensorSpec([2])).graph.as_graph_def()
    assert [bool(why) for why in reasons("tf", graph, tf_inverse)] == [False, True]
    changed = EDITORS["tf"].apply(graph, [(tf_inverse, ["tf.Log"])], lambda *_: None)
    assert [x.op for x in changed.node if x.op in ("Exp", "Log")] == ["Log"]


def test_in_an_onnx_model():
    model = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 18]> g (float[1] x) => (float[1] y) '
        "{ e = Exp(x) y = Log(e) }"
    )
    changed = EDITORS["onnx"].apply(model, [(onnx_inverse, ["onnx.Log"])], lambda *_: None)
    assert ReferenceEvaluator(changed).run(None, {"x": np.float32([200])}) == [200]


@pytest.mark.parametrize("reads", ["x +", "x + y", "torch.exp(x)", "exp(x, k=1)", "x) + f(y"])
def test_a_bad_pattern_is_refused(reads):
    with pytest.raises(ValueError, match="reads takes"):
        rewrite("aten.mul", reads=reads)
