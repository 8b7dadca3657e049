"""mul on tf.tflite: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
from numpy import inf, nan
import tensorflow as tf

def op(x, other):
    return tf.math.multiply(x, other)

constants = {"other": np.array([0.0, 1, 1.1754944e-38, 1, -1, -1, 0.0, 0.0, 1.1754944e-38, 0.0, 1, 1.6777216e+07, inf, -1.1754944e-38, 1.6777216e+07, -inf, 0.0, 1, -1, 3.4028235e+38, 1.1754944e-38, 0.0, 3.4028235e+38, inf], "float32").reshape((3, 8))}
example = [np.array([inf, inf, -1.6777216e+07, -1, 0.0, 0.0, -1.6777216e+07, 1.1754944e-38, inf, -inf, 1.6777216e+07, 1.1754944e-38, 0.0, 1.6777216e+07, 0.0, 0.0, -1, 1.1754944e-38, 1.6777216e+07, 1, 1.6777216e+07, 1, 1.6777216e+07, 0.0], "float32").reshape((3, 8))]
feeds = example

def model(x):
    return op(x=x, other=tf.constant(constants["other"]))

specs = [tf.TensorSpec([3, 8], "float32", "x")]
function = tf.function(model, input_signature=specs, autograph=False)
named = lambda *x: {f"y{i:03}": y for i, y in enumerate(tf.nest.flatten(model(*x)))}
flat = tf.function(named, input_signature=specs, autograph=False).get_concrete_function()
converter = tf.lite.TFLiteConverter.from_concrete_functions([flat], tf.Module())
flatbuffer = converter.convert()
signature = tf.lite.Interpreter(model_content=flatbuffer).get_signature_runner()
results = signature(**{spec.name: x for spec, x in zip(specs, feeds)})
outputs = [results[name] for name in sorted(results)]
print("got", *outputs, sep="\n")
expected = np.array([nan, inf, -1.9721523e-31, -1, -0.0, -0.0, -0.0, 0.0, inf, nan, 1.6777216e+07, 1.9721523e-31, nan, -1.9721523e-31, 0.0, nan, -0.0, 1.1754944e-38, -1.6777216e+07, 3.4028235e+38, 1.9721523e-31, 0.0, inf, nan], "float32").reshape((3, 8))
print("expected", expected, sep="\n")
worst = outputs[0][(1, 4)].item()
assert np.isclose(worst, nan, 0, 1.18e-38, equal_nan=True), f"wrong value: {worst}"
