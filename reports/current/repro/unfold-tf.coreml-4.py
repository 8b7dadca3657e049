"""unfold on tf.coreml: error at convert. Exits non-zero while the fault exists."""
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
    p = types.SimpleNamespace(precision='float32', dynamic='batch', weights='constant', batch=2, spatial=2, kernel_size=1, dilation=None, padding=None, stride=None, channels=1, height=1, width=1, values='ramp', seed=0)
    def op(x):
        kernel, stride, rate = ([1, *each_axis(p, n), 1] for n in (1, None, None))
        return tf.image.extract_patches(tf.transpose(x, [0, 2, 3, 1]), kernel, stride, rate, 'VALID')
    return op
op = make_op()

example = [np.array([1, 2], "float32").reshape((2, 1, 1, 1))]
feeds = example

def model(x):
    return op(x=x)

specs = [tf.TensorSpec([None, 1, 1, 1], "float32", "x")]
function = tf.function(model, input_signature=specs, autograph=False)
import coremltools as ct
batch = ct.RangeDim(1, 65536, default=2)
inputs = [ct.TensorType("x", [batch, 1, 1, 1], np.float32)]
converted = ct.convert([function.get_concrete_function()], inputs=inputs, minimum_deployment_target=ct.target.iOS17, compute_precision=ct.precision.FLOAT32)
results = converted.predict({each.name: x for each, x in zip(inputs, feeds)})
outputs = [results[output.name] for output in converted.get_spec().description.output]
