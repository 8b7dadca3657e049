"""where on tf.onnx.tvm: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
from numpy import inf, nan
import tensorflow as tf

def op(x, mask, other):
    return tf.where(mask, x, other)

constants = {
    "other": np.array([0.0], "float32").reshape((1, 1)),
    "mask": np.array([False], "bool").reshape((1, 1)),
}
example = [np.array([inf], "float32").reshape((1, 1))]
feeds = example

def model(x):
    return op(x=x, other=tf.constant(constants["other"]), mask=tf.constant(constants["mask"]))

specs = [tf.TensorSpec([1, 1], "float32", "x")]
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
expected = np.array([0.0], "float32").reshape((1, 1))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 0)].item()
assert np.isclose(worst, 0.0, 0, 0, equal_nan=True), f"wrong value: {worst}"
