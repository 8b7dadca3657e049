"""upsample on tf.coreml: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import tensorflow as tf

def op(x):
    x = tf.transpose(x, [0, 2, 3, 1])
    size = (2, 2)
    y = tf.compat.v1.image.resize_nearest_neighbor(x, size)
    return tf.transpose(y, [0, 3, 1, 2])

example = [np.array([1, 2, 3, 4, 5, 6, 7, 8, 9], "float32").reshape((1, 1, 3, 3))]
feeds = example

def model(x):
    return op(x=x)

specs = [tf.TensorSpec([1, 1, 3, 3], "float32", "x")]
function = tf.function(model, input_signature=specs, autograph=False)
import coremltools as ct
inputs = [ct.TensorType("x", [1, 1, 3, 3], np.float32)]
converted = ct.convert([function.get_concrete_function()], inputs=inputs, minimum_deployment_target=ct.target.iOS17, compute_precision=ct.precision.FLOAT32)
import sys, zlib
if sys.platform != "darwin":
    print(mil := converted._mil_program)
    ops = [(op.op_type, [(k, np.asarray(getattr(v, 'val', None)).ravel()[:999].tolist()) for k, v in sorted(op.inputs.items())]) for op in mil.functions['main'].operations if op.op_type != 'const']
    same = zlib.crc32(repr(ops).encode()) == 4085333317
    problem = 'By the definitions of its ops, this MIL is wrong: output: 3 of 4 elements are wrong; at [0, 0, 0, 1] expected 2 ± 0, got 2.5'
    sys.exit(problem if same else print("The MIL has changed: run the oracle again."))
results = converted.predict({each.name: x for each, x in zip(inputs, feeds)})
outputs = [results[output.name] for output in converted.get_spec().description.output]
print("got", *outputs, sep="\n")
expected = np.array([1, 2, 4, 5], "float32").reshape((1, 1, 2, 2))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 0, 0, 1)].item()
assert np.isclose(worst, 2.0, 0, 1.19e-07, equal_nan=True), f"wrong value: {worst}"
