"""minimum on tf.onnx.tvm: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
from numpy import inf, nan
import tensorflow as tf

def op(x, other):
    return tf.math.minimum(x, other)

constants = {"other": np.array([inf, inf, -3.4028235e+38, -1], "float32").reshape((1, 4))}
example = [np.array([inf, -inf, 1.6777216e+07, -1.1754944e-38], "float32").reshape((1, 4))]
feeds = example

def model(x):
    return op(x=x, other=tf.constant(constants["other"]))

specs = [tf.TensorSpec([1, 4], "float32", "x")]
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
expected = np.array([inf, -inf, -3.4028235e+38, -1], "float32").reshape((1, 4))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 0)].item()
assert np.isclose(worst, inf, 0, 0, equal_nan=True), f"wrong value: {worst}"
