"""unfold on tf.tflite: error at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import tensorflow as tf

def make_op():
    def rank(p):
        return getattr(p, 'spatial', 2)
    def each_axis(p, value, default=1):
        value = default if value is None else value
        return value if isinstance(value, tuple) else (value,) * rank(p)
    import types
    p = types.SimpleNamespace(precision='float32', dynamic='static', weights='constant', batch=0, spatial=2, kernel_size=1, dilation=None, padding=None, stride=None, channels=1, height=1, width=1, values='ramp', seed=0)
    def op(x):
        kernel, stride, rate = ([1, *each_axis(p, n), 1] for n in (1, None, None))
        return tf.image.extract_patches(tf.transpose(x, [0, 2, 3, 1]), kernel, stride, rate, 'VALID')
    return op
op = make_op()

example = [np.array([], "float32").reshape((0, 1, 1, 1))]
feeds = example

def model(x):
    return op(x=x)

specs = [tf.TensorSpec([0, 1, 1, 1], "float32", "x")]
function = tf.function(model, input_signature=specs, autograph=False)
named = lambda *x: {f"y{i:03}": y for i, y in enumerate(tf.nest.flatten(model(*x)))}
flat = tf.function(named, input_signature=specs, autograph=False).get_concrete_function()
converter = tf.lite.TFLiteConverter.from_concrete_functions([flat], tf.Module())
flatbuffer = converter.convert()
signature = tf.lite.Interpreter(model_content=flatbuffer).get_signature_runner()
results = signature(**{spec.name: x for spec, x in zip(specs, feeds)})
outputs = [results[name] for name in sorted(results)]
