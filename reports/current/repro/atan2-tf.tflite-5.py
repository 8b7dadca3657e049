"""atan2 on tf.tflite: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import tensorflow as tf

def op(x, other):
    return tf.math.atan2(x, other)

example = [
    np.array([1, 2, 3, 4], "float32").reshape((2, 2)),  # x
    np.array([3, 4], "float32").reshape((2, 1)),  # other
]
feeds = example

def model(x, other):
    return op(x=x, other=other)

specs = [tf.TensorSpec([None, None], "float32", "x"), tf.TensorSpec([None, 1], "float32", "other")]
function = tf.function(model, input_signature=specs, autograph=False)
named = lambda *x: {f"y{i:03}": y for i, y in enumerate(tf.nest.flatten(model(*x)))}
flat = tf.function(named, input_signature=specs, autograph=False).get_concrete_function()
converter = tf.lite.TFLiteConverter.from_concrete_functions([flat], tf.Module())
flatbuffer = converter.convert()
signature = tf.lite.Interpreter(model_content=flatbuffer).get_signature_runner()
results = signature(**{spec.name: x for spec, x in zip(specs, feeds)})
outputs = [results[name] for name in sorted(results)]
print("got", *outputs, sep="\n")
expected = np.array([0.32175055, 0.5880026, 0.6435011, 0.7853982], "float32").reshape((2, 2))
print("expected", expected, sep="\n")
worst = outputs[0][(1, 0)].item()
assert np.isclose(worst, 0.6435011087932845, 0, 1.82e-06, equal_nan=True), f"wrong value: {worst}"
