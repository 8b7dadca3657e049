"""slice on tf.onnx.tvm: error at compile. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import tensorflow as tf

def make_op():
    def before(p):
        return (slice(None),) * (p.dim % p.rank)
    import types
    p = types.SimpleNamespace(precision='float32', dynamic='static', weights='constant', batch=1, dtype='float', start=-1, stop=2, step=None, rank=2, dim=-1, height=2, width=4, values='ramp', seed=0)
    def op(x):
        return x[*before(p), slice(-1, 2, None)]
    return op
op = make_op()

example = [np.array([1, 2, 3, 4], "float32").reshape((1, 4))]
feeds = example

def model(x):
    return op(x=x)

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
