"""atan2 on tf.onnx.tvm: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import tensorflow as tf

def op(x, other):
    return tf.math.atan2(x, other)

constants = {"other": np.array([1.5, 0.0, -1.5, -0.0, -0.5, 3, 0.0, -3, -0.0, -0.5, 3, -2.5, -0.0, -1.5, -0.0, 1.5, -3, 1.5, 2.5, 6, -1, 0.5, 0.0, 0.5], "float32").reshape((3, 8))}
example = [np.array([-1.5, -3, -1, -3, -0.5, 3, -2.5, -0.0, -1, -1, 0.5, -2.5, -3, 1.5, 2.5, 0.0, -0.5, -0.5, 6, -2.5, 2.5, 2.5, -3, 2.5], "float32").reshape((3, 8))]
feeds = example

def model(x):
    return op(x=x, other=tf.constant(constants["other"]))

specs = [tf.TensorSpec([3, 8], "float32", "x")]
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
expected = np.array([-0.7853982, -1.5707964, -2.55359, -1.5707964, -2.3561945, 0.7853982, -1.5707964, -3.1415927, -1.5707964, -2.0344439, 0.16514868, -2.3561945, -1.5707964, 2.3561945, 1.5707964, 0.0, -2.976444, -0.32175055, 1.1760052, -0.39479113, 1.9513026, 1.3734008, -1.5707964, 1.3734008], "float32").reshape((3, 8))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 7)].item()
assert np.isclose(worst, -3.141592653589793, 0, 6.47e-06, equal_nan=True), f"wrong value: {worst}"
