"""scatter on tf.tflite: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
from numpy import inf, nan
import tensorflow as tf

def op(x, index, source):
    return tf.tensor_scatter_nd_update(x, index[:, None], source)

example = [
    np.array([inf, inf, -1.6777216e+07], "float32").reshape((3,)),  # x
    np.array([0], "int64").reshape((1,)),  # index
    np.array([0.0], "float32").reshape((1,)),  # source
]
feeds = example

def model(x, index, source):
    return op(x=x, index=index, source=source)

specs = [tf.TensorSpec([3], "float32", "x"), tf.TensorSpec([1], "int64", "index"), tf.TensorSpec([1], "float32", "source")]
function = tf.function(model, input_signature=specs, autograph=False)
named = lambda *x: {f"y{i:03}": y for i, y in enumerate(tf.nest.flatten(model(*x)))}
flat = tf.function(named, input_signature=specs, autograph=False).get_concrete_function()
converter = tf.lite.TFLiteConverter.from_concrete_functions([flat], tf.Module())
flatbuffer = converter.convert()
signature = tf.lite.Interpreter(model_content=flatbuffer).get_signature_runner()
results = signature(**{spec.name: x for spec, x in zip(specs, feeds)})
outputs = [results[name] for name in sorted(results)]
print("got", *outputs, sep="\n")
expected = np.array([0.0, inf, -1.6777216e+07], "float32").reshape((3,))
print("expected", expected, sep="\n")
worst = outputs[0][(0,)].item()
assert np.isclose(worst, 0.0, 0, 0, equal_nan=True), f"wrong value: {worst}"
