"""sqrt on tf.tflite: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import tensorflow as tf

def op(x):
    return tf.math.sqrt(x)

example = [np.array([1.1754944e-38, 0.0, 3.4028235e+38, 0.0, 1.1754944e-38, 1.6777216e+07, 1.6777216e+07, 1.1754944e-38, 3.4028235e+38, 1, 1.6777216e+07, 0.0, 1, 1.1754944e-38, 1.6777216e+07], "float32").reshape((3, 5))]
feeds = example

def model(x):
    return op(x=x)

specs = [tf.TensorSpec([3, 5], "float32", "x")]
function = tf.function(model, input_signature=specs, autograph=False)
named = lambda *x: {f"y{i:03}": y for i, y in enumerate(tf.nest.flatten(model(*x)))}
flat = tf.function(named, input_signature=specs, autograph=False).get_concrete_function()
converter = tf.lite.TFLiteConverter.from_concrete_functions([flat], tf.Module())
flatbuffer = converter.convert()
signature = tf.lite.Interpreter(model_content=flatbuffer).get_signature_runner()
results = signature(**{spec.name: x for spec, x in zip(specs, feeds)})
outputs = [results[name] for name in sorted(results)]
print("got", *outputs, sep="\n")
expected = np.array([1.0842022e-19, 0.0, 1.8446743e+19, 0.0, 1.0842022e-19, 4096, 4096, 1.0842022e-19, 1.8446743e+19, 1, 4096, 0.0, 1, 1.0842022e-19, 4096], "float32").reshape((3, 5))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 2)].item()
assert np.isclose(worst, 1.844674352395373e+19, 0, 3.63e+13, equal_nan=True), f"wrong value: {worst}"
