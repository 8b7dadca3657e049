"""pad_pool on tf.onnx.tvm: error at import. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import tensorflow as tf

def make_op():
    import types
    p = types.SimpleNamespace(precision='float32', dynamic='sizes', weights='constant', batch=2, spatial=2, pad=(1, 1, 1, 1), pool='max_pool2d', mode=None, value=None, kernel_size=2, stride=1, padding=1, channels=1, height=5, width=5, values='ramp', seed=0)
    def pad_tf(tf, p, x):
        amounts = [(0, 0), p.pad[2:], p.pad[:2], (0, 0)]
        x = tf.transpose(x, [0, 2, 3, 1])
        return tf.pad(x, amounts, (p.mode or 'constant').upper(), p.value or 0)
    def op(x):
        return tf.nn.max_pool2d(pad_tf(tf, p, x), 2, 1, 'SAME')
    return op
op = make_op()

example = [np.array([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50], "float32").reshape((2, 1, 5, 5))]
feeds = example

def model(x):
    return op(x=x)

specs = [tf.TensorSpec([None, 1, None, None], "float32", "x")]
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
