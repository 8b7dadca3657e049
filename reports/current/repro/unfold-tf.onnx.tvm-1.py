"""unfold on tf.onnx.tvm: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
from numpy import inf, nan
import tensorflow as tf

def make_op():
    def rank(p):
        return getattr(p, 'spatial', 2)
    def each_axis(p, value, default=1):
        value = default if value is None else value
        return value if isinstance(value, tuple) else (value,) * rank(p)
    import types
    p = types.SimpleNamespace(precision='float32', dynamic='static', weights='constant', batch=1, spatial=2, kernel_size=2, dilation=None, padding=None, stride=None, channels=1, height=2, width=2, values='limits', seed=0)
    def op(x):
        kernel, stride, rate = ([1, *each_axis(p, n), 1] for n in (2, None, None))
        return tf.image.extract_patches(tf.transpose(x, [0, 2, 3, 1]), kernel, stride, rate, 'VALID')
    return op
op = make_op()

example = [np.array([inf, inf, -1.6777216e+07, -1], "float32").reshape((1, 1, 2, 2))]
feeds = example

def model(x):
    return op(x=x)

specs = [tf.TensorSpec([1, 1, 2, 2], "float32", "x")]
function = tf.function(model, input_signature=specs, autograph=False)
import tf2onnx
exported, _ = tf2onnx.convert.from_function(function, specs, opset=18)
serialised = exported.SerializeToString()
import onnx
from tvm.relax.frontend.onnx import from_onnx
module = from_onnx(onnx.load_from_string(serialised))

import tvm
executable = tvm.compile(module, target=tvm.target.Target({"kind": "llvm"}))
main = tvm.relax.VirtualMachine(executable, tvm.cpu())["main"]
result = main(*map(tvm.runtime.tensor, feeds))
outputs = [y.numpy() for y in ([result] if hasattr(result, "numpy") else result)]
print("got", *outputs, sep="\n")
expected = np.array([inf, inf, -1.6777216e+07, -1], "float32").reshape((1, 1, 1, 4))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 0, 0, 0)].item()
assert np.isclose(worst, inf, 0, 0, equal_nan=True), f"wrong value: {worst}"
