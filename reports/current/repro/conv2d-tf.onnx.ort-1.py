"""conv2d on tf.onnx.ort: unsupported at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import tensorflow as tf

def op(x, weight):
    x, weight = (tf.transpose(x, [0, 2, 3, 1]), tf.transpose(weight, [2, 3, 1, 0]))
    y = tf.nn.conv2d(x, weight, (1, 1), 'SAME', dilations=(2, 2))
    return tf.transpose(y, [0, 3, 1, 2])

constants = {"weight": np.array([3], "float32").reshape((1, 1, 1, 1))}
example = [np.array([1, 2, 3, 4, 5, 6, 7, 8], "float32").reshape((2, 1, 2, 2))]
feeds = example

def model(x):
    return op(x=x, weight=tf.constant(constants["weight"]))

specs = [tf.TensorSpec([None, 1, None, None], "float32", "x")]
function = tf.function(model, input_signature=specs, autograph=False)
import tf2onnx
exported, _ = tf2onnx.convert.from_function(function, specs, opset=18)
serialised = exported.SerializeToString()
import onnxruntime
session = onnxruntime.InferenceSession(serialised, providers=["CPUExecutionProvider"])
named = dict(zip(['x'], feeds))
outputs = session.run(None, {x.name: named[x.name] for x in session.get_inputs()})
