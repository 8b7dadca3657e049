"""guarded_log on tf.onnx.ort: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import tensorflow as tf

def op(x):
    return tf.where(x > 0, tf.math.log(x), tf.constant(0.0, x.dtype))

example = [np.array([-4, -4, 3, 4], "float32").reshape((1, 4))]
feeds = example

def model(x):
    return op(x=x)

specs = [tf.TensorSpec([1, 4], "float32", "x")]
function = tf.function(model, input_signature=specs, autograph=False)
import tf2onnx
exported, _ = tf2onnx.convert.from_function(function, specs, opset=18)
serialised = exported.SerializeToString()
import onnxruntime
session = onnxruntime.InferenceSession(serialised, providers=["CPUExecutionProvider"])
named = dict(zip(['x'], feeds))
outputs = session.run(None, {x.name: named[x.name] for x in session.get_inputs()})
print("got", *outputs, sep="\n")
expected = np.array([0.0, 0.0, 1.0986123, 1.3862944], "float32").reshape((1, 4))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 0)].item()
assert np.isclose(worst, 0.0, 0, 1.18e-38, equal_nan=True), f"wrong value: {worst}"
