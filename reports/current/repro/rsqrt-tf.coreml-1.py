"""rsqrt on tf.coreml: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
from numpy import inf, nan
import tensorflow as tf

def op(x):
    return tf.math.rsqrt(x)

example = [np.array([4, 4, 3, 4, 1, 1, 2, 3, 4, 0.0, 2, 2, 1, 2, 1, 4, 4, 3, 2, 0.0, 2, 0.0, 2, 3], "float32").reshape((3, 8))]
feeds = example

def model(x):
    return op(x=x)

specs = [tf.TensorSpec([3, 8], "float32", "x")]
function = tf.function(model, input_signature=specs, autograph=False)
import coremltools as ct
inputs = [ct.TensorType("x", [3, 8], np.float32)]
converted = ct.convert([function.get_concrete_function()], inputs=inputs, minimum_deployment_target=ct.target.iOS17, compute_precision=ct.precision.FLOAT32)
import sys, zlib
if sys.platform != "darwin":
    print(mil := converted._mil_program)
    ops = [(op.op_type, [(k, np.asarray(getattr(v, 'val', None)).ravel()[:999].tolist()) for k, v in sorted(op.inputs.items())]) for op in mil.functions['main'].operations if op.op_type != 'const']
    same = zlib.crc32(repr(ops).encode()) == 603763739
    problem = 'By the definitions of its ops, this MIL is wrong: output: 3 of 24 elements are wrong; at [1, 1] expected inf ± 1.2e-38, got 1000000'
    sys.exit(problem if same else print("The MIL has changed: run the oracle again."))
results = converted.predict({each.name: x for each, x in zip(inputs, feeds)})
outputs = [results[output.name] for output in converted.get_spec().description.output]
print("got", *outputs, sep="\n")
expected = np.array([0.5, 0.5, 0.57735026, 0.5, 1, 1, 0.70710677, 0.57735026, 0.5, inf, 0.70710677, 0.70710677, 1, 0.70710677, 1, 0.5, 0.5, 0.57735026, 0.70710677, inf, 0.70710677, inf, 0.70710677, 0.57735026], "float32").reshape((3, 8))
print("expected", expected, sep="\n")
worst = outputs[0][(1, 1)].item()
assert np.isclose(worst, inf, 0, 1.18e-38, equal_nan=True), f"wrong value: {worst}"
