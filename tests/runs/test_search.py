"""The search enters branches and loops, names whose fault a blocker is, and serves `fix` too."""

from pathlib import Path

import onnx
import pytest
from checking import MODELS, blamed, findings

pytestmark = pytest.mark.filterwarnings("ignore")
BODIES = {
    "If": """top = ReduceMax<keepdims = 0>(x)  zero = Constant<value = float {0}>()
        c = Greater(top, zero)
        y = If(c) <then_branch = t () => (float[3] a) { s = Sin(x)  a = Abs(s) },
                   else_branch = e () => (float[3] b) { b = Neg(x) }>""",
    "Loop": """n = Constant<value = int64 {3}>()  go = Constant<value = bool {1}>()
        y = Loop(n, go, x) <body = b (int64 i, bool c, float[3] v) => (bool d, float[3] w) {
            d = Identity(c)  s = Sin(v)  w = Add(s, x) }>""",
    "Scan": """axes = Constant<value = int64[1] {1}>()  rows = Unsqueeze(x, axes)
        y = Scan(x, rows) <num_scan_inputs = 1, body = b (float[3] v, float[1] r) => (float[3] w) {
            s = Sin(v)  w = Add(s, r) }>""",
}
# The runtime of this set-up refuses every graph that has a Sin.
NO_SINE = """
def refuse():
    import onnx, onnxruntime

    real = onnxruntime.InferenceSession

    def session(file, *others):
        if "Sin(" in onnx.printer.to_text(onnx.load(file)).replace(" ", ""):
            raise NotImplementedError("no kernel for Sin")
        return real(file, *others)

    onnxruntime.InferenceSession = session
"""
BY_COSINE = '''
import numpy as np
from oracle import rewrite

@rewrite("onnx.Sin")
def by_cosine(op, x):
    """From the half angle."""
    half = op("Tan", op("Mul", x, np.float32(0.5)))
    return op("Div", op("Add", half, half), op("Add", op("Mul", half, half), np.float32(1)))
'''


def save(op):
    head = '<ir_version: 9, opset_import: ["" : 18]> g (float[3] x) => (float[3] y)'
    onnx.save(onnx.parser.parse_model(f"{head} {{ {BODIES[op]} }}"), "model.onnx")
    Path("hooks.py").write_text(NO_SINE)
    return "model.onnx", "--setup=ort=hooks.py:refuse"


@pytest.mark.parametrize("op", BODIES)
def test_the_node_inside_an_onnx_body_is_named(check, op):
    assert check(*save(op), backends="ort") == 1
    assert blamed() == {"Sin"} and op in findings()[1].blocker.module


def test_a_node_inside_an_onnx_body_is_mended(check):
    Path("mine.py").write_text(BY_COSINE)
    assert check(*save("If"), "--rewrites=mine.py", "-o=out", backends="ort", command="fix") == 0
    assert "by_cosine" in check.out and b"Sin" not in Path("out/onnx.ort/model.onnx").read_bytes()


@pytest.mark.parametrize(
    "call",
    [
        "tf.cond(tf.reduce_sum(x) > 0, lambda: tf.math.digamma(x), lambda: -x)",
        "tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, tf.math.digamma(y)), (0, x))[1]",
    ],
    ids=["branch", "loop"],
)
def test_the_node_inside_a_tensorflow_body_is_named(check, call):
    Path("net.py").write_text(
        "import tensorflow as tf\n"
        f"def make():\n    return tf.function(lambda x: {call}), tf.constant([0.5, 1.0, 2.0])\n"
    )
    assert check("net.py:make", backends="litert") == 1
    assert blamed() == {"Digamma"} and findings()[1].blocker.module.startswith("inside")


def test_size_arithmetic_that_only_a_trace_has_is_named(check):
    Path("net.py").write_text(
        "import torch\n"
        "class Net(torch.nn.Module):\n"
        "    def forward(self, x):\n"
        "        b, c, h, w = x.shape\n"
        "        return x.relu().reshape(b, c, h * w).sum(2)\n"
        "def make():\n    return Net(), torch.randn(2, 3, 4, 5)\n"
    )
    assert check("net.py:make", "--routes=torch.coreml", backends="coreml") == 1
    assert "h * w" in findings()[1].blocker.line


def test_experiments_name_the_component_of_a_new_blocker(check):
    assert check("with_helper", faults="exp") == 1
    assert findings()[1].experiments == ["after `export`, on torch: pass"]
    assert "fault in torch" in check.out


def test_the_report_of_fix_is_of_its_own_first_conversion(check):
    arguments = ["--routes=planted.export", "--report=reports/check", "-o=out"]
    model = f"{MODELS.with_name('fix_models.py')}:positive_tanh"
    assert check(model, *arguments, command="fix", faults="tanh") == 1
    assert blamed() == {"aten.tanh.default"}
    assert check.err.count("building the model") == 1 and check.err.count("fails alone") == 1
    assert "NOT MENDED: aten.tanh" in check.out and "pass it with --rewrites" in check.out
