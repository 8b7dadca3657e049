"""floor_divide on tf.onnx.ort: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import tensorflow as tf

def op(x):
    return tf.math.floordiv(x, -3)

example = [np.array([1], "int64").reshape((1, 1))]
feeds = example

def model(x):
    return op(x=x)

specs = [tf.TensorSpec([1, 1], "int64", "x")]
function = tf.function(model, input_signature=specs, autograph=False)
import tf2onnx
exported, _ = tf2onnx.convert.from_function(function, specs, opset=18)
serialised = exported.SerializeToString()
import onnxruntime
session = onnxruntime.InferenceSession(serialised, providers=["CPUExecutionProvider"])
named = dict(zip(['x'], feeds))
outputs = session.run(None, {x.name: named[x.name] for x in session.get_inputs()})
print("got", *outputs, sep="\n")
expected = np.array([-1], "int64").reshape((1, 1))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 0)].item()
assert worst == -1, f"wrong value: {worst}"
