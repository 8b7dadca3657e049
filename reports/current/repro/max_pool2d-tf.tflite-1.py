"""max_pool2d on tf.tflite: error at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import tensorflow as tf

def op(x):
    y = tf.nn.max_pool(tf.transpose(x, [0, 2, 3, 1]), (2, 2), (2, 2), 'VALID')
    return tf.transpose(y, [0, 3, 1, 2])

example = [np.array([], "float32").reshape((0, 1, 2, 2))]
feeds = example

def model(x):
    return op(x=x)

specs = [tf.TensorSpec([0, 1, 2, 2], "float32", "x")]
function = tf.function(model, input_signature=specs, autograph=False)
named = lambda *x: {f"y{i:03}": y for i, y in enumerate(tf.nest.flatten(model(*x)))}
flat = tf.function(named, input_signature=specs, autograph=False).get_concrete_function()
converter = tf.lite.TFLiteConverter.from_concrete_functions([flat], tf.Module())
flatbuffer = converter.convert()
signature = tf.lite.Interpreter(model_content=flatbuffer).get_signature_runner()
results = signature(**{spec.name: x for spec, x in zip(specs, feeds)})
outputs = [results[name] for name in sorted(results)]
