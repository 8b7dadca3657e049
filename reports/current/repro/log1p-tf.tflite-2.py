"""log1p on tf.tflite: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import tensorflow as tf

def op(x):
    return tf.math.log1p(x)

example = [np.array([-0.0044483533, 0.0039240327, -5.466884e-06, -0.00010735937, 2.4681567e-06, -5.5960718e-05, -4.175394e-05, 0.0019724895], "float32").reshape((1, 8))]
feeds = example

def model(x):
    return op(x=x)

specs = [tf.TensorSpec([1, 8], "float32", "x")]
function = tf.function(model, input_signature=specs, autograph=False)
named = lambda *x: {f"y{i:03}": y for i, y in enumerate(tf.nest.flatten(model(*x)))}
flat = tf.function(named, input_signature=specs, autograph=False).get_concrete_function()
converter = tf.lite.TFLiteConverter.from_concrete_functions([flat], tf.Module())
flatbuffer = converter.convert()
signature = tf.lite.Interpreter(model_content=flatbuffer).get_signature_runner()
results = signature(**{spec.name: x for spec, x in zip(specs, feeds)})
outputs = [results[name] for name in sorted(results)]
print("got", *outputs, sep="\n")
expected = np.array([-0.0044582766, 0.003916354, -5.466899e-06, -0.00010736513, 2.4681538e-06, -5.5962282e-05, -4.1754814e-05, 0.0019705468], "float32").reshape((1, 8))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 4)].item()
assert np.isclose(worst, 2.4681536624524577e-06, 0, 5e-12, equal_nan=True), f"wrong value: {worst}"
