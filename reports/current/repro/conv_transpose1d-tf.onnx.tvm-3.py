"""conv_transpose1d on tf.onnx.tvm: error at import. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import tensorflow as tf

def make_op():
    def rank(p):
        return getattr(p, 'spatial', 2)
    def each_axis(p, value, default=1):
        value = default if value is None else value
        return value if isinstance(value, tuple) else (value,) * rank(p)
    def extent(p, axis):
        dilation = each_axis(p, getattr(p, 'dilation', None))[axis]
        return (each_axis(p, p.kernel_size)[axis] - 1) * dilation + 1
    def grown(p, axis, size):
        extra = each_axis(p, p.output_padding, 0)[axis] - 2 * each_axis(p, p.padding, 0)[axis]
        return (size - 1) * each_axis(p, p.stride)[axis] + extent(p, axis) + extra
    import types
    p = types.SimpleNamespace(precision='float32', dynamic='batch', weights='constant', batch=2, spatial=1, kernel_size=1, stride=None, dilation=None, groups=None, bias=False, filters=1, padding=None, output_padding=None, channels=1, width=1, values='ramp', seed=0)
    def op(x, weight):
        y = tf.nn.conv1d_transpose(tf.transpose(x, [0, 2, 1]), tf.transpose(weight, [2, 1, 0]), [tf.shape(x)[0], *[grown(p, i, n) for i, n in enumerate((1,))], 1], (1,), 'VALID')
        return tf.transpose(y, [0, 2, 1])
    return op
op = make_op()

constants = {"weight": np.array([3], "float32").reshape((1, 1, 1))}
example = [np.array([1, 2], "float32").reshape((2, 1, 1))]
feeds = example

def model(x):
    return op(x=x, weight=tf.constant(constants["weight"]))

specs = [tf.TensorSpec([None, 1, 1], "float32", "x")]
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
