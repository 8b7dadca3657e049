"""max_pool2d on tf: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
from numpy import inf, nan
import tensorflow as tf

def make_op():
    import types
    p = types.SimpleNamespace(precision='float32', dynamic='static', weights='constant', batch=1, kernel_size=1, stride=None, padding=None, ceil_mode=None, dilation=None, channels=1, height=3, width=4, values='limits', seed=0)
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

example = [np.array([inf, inf, -1.6777216e+07, -1, 0.0, 0.0, -1.6777216e+07, 1.1754944e-38, inf, -inf, 1.6777216e+07, 1.1754944e-38], "float32").reshape((1, 1, 3, 4))]
feeds = example

def model(x):
    return op(x=x)

outputs = [y.numpy() for y in tf.nest.flatten(model(*map(tf.constant, feeds)))]
print("got", *outputs, sep="\n")
expected = np.array([inf, inf, -1.6777216e+07, -1, 0.0, 0.0, -1.6777216e+07, 1.1754944e-38, inf, -inf, 1.6777216e+07, 1.1754944e-38], "float32").reshape((1, 1, 3, 4))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 0, 2, 1)].item()
assert np.isclose(worst, -inf, 0, 0, equal_nan=True), f"wrong value: {worst}"
