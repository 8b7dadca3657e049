"""minimum on tf.onnx.tvm: error at import. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import tensorflow as tf

def op(x, other):
    return tf.math.minimum(x, other)

example = [
    np.array([1, 2], "float32").reshape((2, 1)),  # x
    np.array([3, 4], "float32").reshape((2, 1)),  # other
]
feeds = example

def model(x, other):
    return op(x=x, other=other)

specs = [tf.TensorSpec([None, 1], "float32", "x"), tf.TensorSpec([None, 1], "float32", "other")]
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
