"""lt on tf.tflite: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
from numpy import inf, nan
import tensorflow as tf

def op(x, other):
    return tf.math.less(x, other)

constants = {"other": np.array([-inf, -1, -1, -1, 0.0, 1, -inf, -3.4028235e+38, inf, 0.0, 1.6777216e+07, -1, 0.0, 1.1754944e-38, 0.0, -1], "float32").reshape((2, 8))}
example = [np.array([1.6777216e+07, 1.6777216e+07, 0.0, -1.6777216e+07, -inf, -inf, 0.0, 1, 3.4028235e+38, 1.1754944e-38, 0.0, 1.6777216e+07, 0.0, 3.4028235e+38, -inf, -inf], "float32").reshape((2, 8))]
feeds = example

def model(x):
    return op(x=x, other=tf.constant(constants["other"]))

specs = [tf.TensorSpec([2, 8], "float32", "x")]
function = tf.function(model, input_signature=specs, autograph=False)
named = lambda *x: {f"y{i:03}": y for i, y in enumerate(tf.nest.flatten(model(*x)))}
flat = tf.function(named, input_signature=specs, autograph=False).get_concrete_function()
converter = tf.lite.TFLiteConverter.from_concrete_functions([flat], tf.Module())
flatbuffer = converter.convert()
signature = tf.lite.Interpreter(model_content=flatbuffer).get_signature_runner()
results = signature(**{spec.name: x for spec, x in zip(specs, feeds)})
outputs = [results[name] for name in sorted(results)]
print("got", *outputs, sep="\n")
expected = np.array([False, False, False, True, True, True, False, False, True, False, True, False, False, False, True, True], "bool").reshape((2, 8))
print("expected", expected, sep="\n")
worst = outputs[0][(1, 0)].item()
assert worst == True, f"wrong value: {worst}"
