"""pad_pool on tf.tflite: error at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import tensorflow as tf

def make_op():
    import types
    p = types.SimpleNamespace(precision='float32', dynamic='static', weights='constant', batch=0, spatial=2, pad=(1, 1, 1, 1), pool='max_pool2d', mode=None, value=None, kernel_size=2, stride=1, padding=0, channels=1, height=5, width=5, values='ramp', seed=0)
    def pad_tf(tf, p, x):
        amounts = [(0, 0), p.pad[2:], p.pad[:2], (0, 0)]
        x = tf.transpose(x, [0, 2, 3, 1])
        return tf.pad(x, amounts, (p.mode or 'constant').upper(), p.value or 0)
    def op(x):
        return tf.nn.max_pool2d(pad_tf(tf, p, x), 2, 1, 'VALID')
    return op
op = make_op()

example = [np.array([], "float32").reshape((0, 1, 5, 5))]
feeds = example

def model(x):
    return op(x=x)

specs = [tf.TensorSpec([0, 1, 5, 5], "float32", "x")]
function = tf.function(model, input_signature=specs, autograph=False)
named = lambda *x: {f"y{i:03}": y for i, y in enumerate(tf.nest.flatten(model(*x)))}
flat = tf.function(named, input_signature=specs, autograph=False).get_concrete_function()
converter = tf.lite.TFLiteConverter.from_concrete_functions([flat], tf.Module())
flatbuffer = converter.convert()
signature = tf.lite.Interpreter(model_content=flatbuffer).get_signature_runner()
results = signature(**{spec.name: x for spec, x in zip(specs, feeds)})
outputs = [results[name] for name in sorted(results)]
