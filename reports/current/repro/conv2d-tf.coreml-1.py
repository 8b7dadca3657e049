"""conv2d on tf.coreml: unsupported at convert. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import tensorflow as tf

def op(x, weight):
    x, weight = (tf.transpose(x, [0, 2, 3, 1]), tf.transpose(weight, [2, 3, 1, 0]))
    y = tf.nn.conv2d(x, weight, (1, 1), 'VALID', dilations=(2, 2))
    return tf.transpose(y, [0, 3, 1, 2])

example = [
    np.array([1], "float32").reshape((1, 1, 1, 1)),  # x
    np.array([3], "float32").reshape((1, 1, 1, 1)),  # weight
]
feeds = example

def model(x, weight):
    return op(x=x, weight=weight)

specs = [tf.TensorSpec([1, 1, 1, 1], "float32", "x"), tf.TensorSpec([1, 1, 1, 1], "float32", "weight")]
function = tf.function(model, input_signature=specs, autograph=False)
import coremltools as ct
inputs = [ct.TensorType("x", [1, 1, 1, 1], np.float32), ct.TensorType("weight", [1, 1, 1, 1], np.float32)]
converted = ct.convert([function.get_concrete_function()], inputs=inputs, minimum_deployment_target=ct.target.iOS17, compute_precision=ct.precision.FLOAT32)
results = converted.predict({each.name: x for each, x in zip(inputs, feeds)})
outputs = [results[output.name] for output in converted.get_spec().description.output]
