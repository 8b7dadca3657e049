"""unfold on tf.onnx.ort: unsupported at load. Exits non-zero while the fault exists."""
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
    import types
    p = types.SimpleNamespace(precision='float32', dynamic='static', weights='constant', batch=0, spatial=2, kernel_size=1, dilation=None, padding=None, stride=None, channels=1, height=1, width=1, values='ramp', seed=0)
    def op(x):
        kernel, stride, rate = ([1, *each_axis(p, n), 1] for n in (1, None, None))
        return tf.image.extract_patches(tf.transpose(x, [0, 2, 3, 1]), kernel, stride, rate, 'VALID')
    return op
op = make_op()

example = [np.array([], "float32").reshape((0, 1, 1, 1))]
feeds = example

def model(x):
    return op(x=x)

specs = [tf.TensorSpec([0, 1, 1, 1], "float32", "x")]
function = tf.function(model, input_signature=specs, autograph=False)
import tf2onnx
exported, _ = tf2onnx.convert.from_function(function, specs, opset=18)
serialised = exported.SerializeToString()
import onnxruntime
session = onnxruntime.InferenceSession(serialised, providers=["CPUExecutionProvider"])
named = dict(zip(['x'], feeds))
outputs = session.run(None, {x.name: named[x.name] for x in session.get_inputs()})
