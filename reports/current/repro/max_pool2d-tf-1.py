"""max_pool2d on tf: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
from numpy import inf, nan
import tensorflow as tf

def op(x):
    y = tf.nn.max_pool(tf.transpose(x, [0, 2, 3, 1]), (1, 1), (1, 1), 'VALID')
    return tf.transpose(y, [0, 3, 1, 2])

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
