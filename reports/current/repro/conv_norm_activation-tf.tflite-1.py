"""conv_norm_activation on tf.tflite: error at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import tensorflow as tf

def op(x, weight, mean, var, scale, shift):
    y = tf.nn.conv2d(tf.transpose(x, [0, 2, 3, 1]), tf.transpose(weight, [2, 3, 1, 0]), 1, 'SAME')
    y = y
    y = tf.nn.batch_normalization(y, mean, var, shift, scale, 0.001)
    return y

constants = {
    "weight": np.array([3, 4], "float32").reshape((2, 1, 1, 1)),
    "mean": np.array([5, 6], "float32").reshape((2,)),
    "var": np.array([7, 8], "float32").reshape((2,)),
    "scale": np.array([9, 10], "float32").reshape((2,)),
    "shift": np.array([11, 12], "float32").reshape((2,)),
}
example = [np.array([], "float32").reshape((0, 1, 1, 1))]
feeds = example

def model(x):
    return op(x=x, weight=tf.constant(constants["weight"]), mean=tf.constant(constants["mean"]), var=tf.constant(constants["var"]), scale=tf.constant(constants["scale"]), shift=tf.constant(constants["shift"]))

specs = [tf.TensorSpec([0, 1, 1, 1], "float32", "x")]
function = tf.function(model, input_signature=specs, autograph=False)
named = lambda *x: {f"y{i:03}": y for i, y in enumerate(tf.nest.flatten(model(*x)))}
flat = tf.function(named, input_signature=specs, autograph=False).get_concrete_function()
converter = tf.lite.TFLiteConverter.from_concrete_functions([flat], tf.Module())
flatbuffer = converter.convert()
signature = tf.lite.Interpreter(model_content=flatbuffer).get_signature_runner()
results = signature(**{spec.name: x for spec, x in zip(specs, feeds)})
outputs = [results[name] for name in sorted(results)]
