"""atan2 on tf.tflite: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
from numpy import inf, nan
import tensorflow as tf

def op(x, other):
    return tf.math.atan2(x, other)

constants = {"other": np.array([-inf, inf, -3.4028235e+38], "float32").reshape((1, 3))}
example = [np.array([-3.4028235e+38, -1, 0.0], "float32").reshape((1, 3))]
feeds = example

def model(x):
    return op(x=x, other=tf.constant(constants["other"]))

specs = [tf.TensorSpec([1, 3], "float32", "x")]
function = tf.function(model, input_signature=specs, autograph=False)
named = lambda *x: {f"y{i:03}": y for i, y in enumerate(tf.nest.flatten(model(*x)))}
flat = tf.function(named, input_signature=specs, autograph=False).get_concrete_function()
converter = tf.lite.TFLiteConverter.from_concrete_functions([flat], tf.Module())
flatbuffer = converter.convert()
signature = tf.lite.Interpreter(model_content=flatbuffer).get_signature_runner()
results = signature(**{spec.name: x for spec, x in zip(specs, feeds)})
outputs = [results[name] for name in sorted(results)]
print("got", *outputs, sep="\n")
expected = np.array([-3.1415927, -0.0, 3.1415927], "float32").reshape((1, 3))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 0)].item()
assert np.isclose(worst, -3.141592653589793, 0, 6.47e-06, equal_nan=True), f"wrong value: {worst}"
