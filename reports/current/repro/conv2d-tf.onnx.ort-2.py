"""conv2d on tf.onnx.ort: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import tensorflow as tf

def op(x, weight):
    x, weight = (tf.transpose(x, [0, 2, 3, 1]), tf.transpose(weight, [2, 3, 1, 0]))
    y = tf.nn.conv2d(x, weight, (4, 4), 'SAME', dilations=(1, 1))
    return tf.transpose(y, [0, 3, 1, 2])

constants = {"weight": np.array([3, 4, 5, 6, 7, 8], "float32").reshape((3, 2, 1, 1))}
example = [np.array([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 60, 61, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 60, 61, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38], "float32").reshape((2, 2, 8, 5))]
feeds = example

def model(x):
    return op(x=x, weight=tf.constant(constants["weight"]))

specs = [tf.TensorSpec([None, 2, None, None], "float32", "x")]
function = tf.function(model, input_signature=specs, autograph=False)
import tf2onnx
exported, _ = tf2onnx.convert.from_function(function, specs, opset=18)
serialised = exported.SerializeToString()
import onnxruntime
session = onnxruntime.InferenceSession(serialised, providers=["CPUExecutionProvider"])
named = dict(zip(['x'], feeds))
outputs = session.run(None, {x.name: named[x.name] for x in session.get_inputs()})
print("got", *outputs, sep="\n")
expected = np.array([167, 195, 307, 91, 251, 295, 471, 149, 335, 395, 635, 207, 300, 84, 196, 224, 460, 138, 314, 358, 620, 192, 432, 492], "float32").reshape((2, 3, 2, 2))
print("expected", expected, sep="\n")
worst = outputs[0][(1, 0, 0, 0)].item()
assert np.isclose(worst, 300.0, 0, 7.15e-05, equal_nan=True), f"wrong value: {worst}"
