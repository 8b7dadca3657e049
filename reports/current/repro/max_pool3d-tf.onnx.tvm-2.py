"""max_pool3d on tf.onnx.tvm: error at import. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import tensorflow as tf

def op(x):
    y = tf.nn.max_pool(tf.transpose(x, [0, 2, 3, 4, 1]), (3, 3, 3), (1, 1, 1), 'SAME')
    return tf.transpose(y, [0, 4, 1, 2, 3])

example = [np.array([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32], "float32").reshape((2, 1, 2, 2, 4))]
feeds = example

def model(x):
    return op(x=x)

specs = [tf.TensorSpec([None, 1, None, None, None], "float32", "x")]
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
