"""conv2d_same on tf.onnx.ort: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import tensorflow as tf

def op(x, weight):
    return tf.nn.conv2d(x, weight, 4, 'SAME')

constants = {"weight": np.array([3, 4, 5, 6, 7, 8], "float32").reshape((1, 1, 3, 2))}
example = [np.array([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48], "float32").reshape((2, 4, 2, 3))]
feeds = example

def model(x):
    return op(x=x, weight=tf.constant(constants["weight"]))

specs = [tf.TensorSpec([None, None, None, 3], "float32", "x")]
function = tf.function(model, input_signature=specs, autograph=False)
import tf2onnx
exported, _ = tf2onnx.convert.from_function(function, specs, opset=18)
serialised = exported.SerializeToString()
import onnxruntime
session = onnxruntime.InferenceSession(serialised, providers=["CPUExecutionProvider"])
named = dict(zip(['x'], feeds))
outputs = session.run(None, {x.name: named[x.name] for x in session.get_inputs()})
print("got", *outputs, sep="\n")
expected = np.array([34, 40, 394, 472], "float32").reshape((2, 1, 1, 2))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 0, 0, 1)].item()
assert np.isclose(worst, 40.0, 0, 9.54e-06, equal_nan=True), f"wrong value: {worst}"
