"""max_pool2d on tf.tflite: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
from numpy import inf, nan
import tensorflow as tf

def make_op():
    import types
    p = types.SimpleNamespace(precision='float32', dynamic='static', weights='constant', batch=1, kernel_size=1, stride=2, padding=None, ceil_mode=None, dilation=None, channels=1, height=1, width=1, values='limits', seed=0)
    def pair(value, default=1):
        value = default if value is None else value
        return value if isinstance(value, tuple) else (value, value)
    def stride(p):
        return pair(p.stride, p.kernel_size)
    def pool_tf(tf, p, x, name):
        x = tf.transpose(x, [0, 2, 3, 1])
        y = getattr(tf.nn, name)(x, pair(p.kernel_size), stride(p), 'SAME' if p.padding else 'VALID')
        return tf.transpose(y, [0, 3, 1, 2])
    def op(x):
        return pool_tf(tf, p, x, 'max_pool2d')
    return op
op = make_op()

example = [np.array([inf], "float32").reshape((1, 1, 1, 1))]
feeds = example

def model(x):
    return op(x=x)

specs = [tf.TensorSpec([1, 1, 1, 1], "float32", "x")]
function = tf.function(model, input_signature=specs, autograph=False)
named = lambda *x: {f"y{i:03}": y for i, y in enumerate(tf.nest.flatten(model(*x)))}
flat = tf.function(named, input_signature=specs, autograph=False).get_concrete_function()
converter = tf.lite.TFLiteConverter.from_concrete_functions([flat], tf.Module())
flatbuffer = converter.convert()
signature = tf.lite.Interpreter(model_content=flatbuffer).get_signature_runner()
results = signature(**{spec.name: x for spec, x in zip(specs, feeds)})
outputs = [results[name] for name in sorted(results)]
print("got", *outputs, sep="\n")
expected = np.array([inf], "float32").reshape((1, 1, 1, 1))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 0, 0, 0)].item()
assert np.isclose(worst, inf, 0, 0, equal_nan=True), f"wrong value: {worst}"
