"""cos on tf.tflite: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
from numpy import inf, nan
import tensorflow as tf

def op(x):
    return tf.math.cos(x)

example = [np.array([-inf, 1.6777216e+07, 1.1754944e-38, 3.4028235e+38, inf, -1.1754944e-38, 0.0, inf, 1.1754944e-38, 3.4028235e+38, -3.4028235e+38, -1.6777216e+07, 1, 1.1754944e-38, 1, -1.6777216e+07, inf, -1.1754944e-38, -1, -1, -3.4028235e+38, -1, 3.4028235e+38, -1, 1.1754944e-38, 1.1754944e-38, -1, -1.1754944e-38, 0.0, 1, -1, -1, -3.4028235e+38, -1, 1.1754944e-38, inf], "float32").reshape((2, 18))]
feeds = example

def model(x):
    return op(x=x)

specs = [tf.TensorSpec([2, 18], "float32", "x")]
function = tf.function(model, input_signature=specs, autograph=False)
named = lambda *x: {f"y{i:03}": y for i, y in enumerate(tf.nest.flatten(model(*x)))}
flat = tf.function(named, input_signature=specs, autograph=False).get_concrete_function()
converter = tf.lite.TFLiteConverter.from_concrete_functions([flat], tf.Module())
flatbuffer = converter.convert()
signature = tf.lite.Interpreter(model_content=flatbuffer).get_signature_runner()
results = signature(**{spec.name: x for spec, x in zip(specs, feeds)})
outputs = [results[name] for name in sorted(results)]
print("got", *outputs, sep="\n")
expected = np.array([nan, 0.626323, 1, 0.853021, nan, 1, 1, nan, 1, 0.853021, 0.853021, 0.626323, 0.5403023, 1, 0.5403023, 0.626323, nan, 1, 0.5403023, 0.5403023, 0.853021, 0.5403023, 0.853021, 0.5403023, 1, 1, 0.5403023, 1, 1, 0.5403023, 0.5403023, 0.5403023, 0.853021, 0.5403023, 1, nan], "float32").reshape((2, 18))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 3)].item()
assert np.isclose(worst, 0.8530210398303042, 0, 0.14, equal_nan=True), f"wrong value: {worst}"
