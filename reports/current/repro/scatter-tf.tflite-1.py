"""scatter on tf.tflite: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
from numpy import inf, nan
import tensorflow as tf

def op(x, index, source):
    return tf.tensor_scatter_nd_update(x, index[:, None], source)

constants = {
    "index": np.array([0, 1, 2], "int64").reshape((3,)),
    "source": np.array([inf, 1, 0.0], "float32").reshape((3,)),
}
example = [np.array([0.0, 3.4028235e+38, -1], "float32").reshape((3,))]
feeds = example

def model(x):
    return op(x=x, index=tf.constant(constants["index"]), source=tf.constant(constants["source"]))

specs = [tf.TensorSpec([3], "float32", "x")]
function = tf.function(model, input_signature=specs, autograph=False)
named = lambda *x: {f"y{i:03}": y for i, y in enumerate(tf.nest.flatten(model(*x)))}
flat = tf.function(named, input_signature=specs, autograph=False).get_concrete_function()
converter = tf.lite.TFLiteConverter.from_concrete_functions([flat], tf.Module())
flatbuffer = converter.convert()
signature = tf.lite.Interpreter(model_content=flatbuffer).get_signature_runner()
results = signature(**{spec.name: x for spec, x in zip(specs, feeds)})
outputs = [results[name] for name in sorted(results)]
print("got", *outputs, sep="\n")
expected = np.array([inf, 1, 0.0], "float32").reshape((3,))
print("expected", expected, sep="\n")
worst = outputs[0][(0,)].item()
assert np.isclose(worst, inf, 0, 0, equal_nan=True), f"wrong value: {worst}"
