"""argmax on tf: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
from numpy import inf, nan
import tensorflow as tf

def op(x):
    return tf.argmax(x, 0)

example = [np.array([1, -inf, 3.4028235e+38, 0.0, 0.0, 3.4028235e+38, 3.4028235e+38, -1.1754944e-38, -1, -3.4028235e+38, 0.0, inf, -1.1754944e-38, 1.1754944e-38, -1.1754944e-38, 0.0], "float32").reshape((2, 8))]
feeds = example

def model(x):
    return op(x=x)

outputs = [y.numpy() for y in tf.nest.flatten(model(*map(tf.constant, feeds)))]
print("got", *outputs, sep="\n")
expected = np.array([0, 1, 0, 1, 0, 0, 0, 1], "int64").reshape((8,))
print("expected", expected, sep="\n")
worst = outputs[0][(1,)].item()
assert worst == 1, f"wrong value: {worst}"
