"""remainder on tf.coreml: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import tensorflow as tf

def op(x, other):
    return tf.math.floormod(x, other)

constants = {"other": np.array([1], "float32").reshape((1,))}
example = [np.array([-0.5, -1, 0.5], "float32").reshape((3, 1))]
feeds = example

def model(x):
    return op(x=x, other=tf.constant(constants["other"]))

specs = [tf.TensorSpec([3, 1], "float32", "x")]
function = tf.function(model, input_signature=specs, autograph=False)
import coremltools as ct
inputs = [ct.TensorType("x", [3, 1], np.float32)]
converted = ct.convert([function.get_concrete_function()], inputs=inputs, minimum_deployment_target=ct.target.iOS17, compute_precision=ct.precision.FLOAT32)
import sys, zlib
if sys.platform != "darwin":
    print(mil := converted._mil_program)
    ops = [(op.op_type, [(k, np.asarray(getattr(v, 'val', None)).ravel()[:999].tolist()) for k, v in sorted(op.inputs.items())]) for op in mil.functions['main'].operations if op.op_type != 'const']
    same = zlib.crc32(repr(ops).encode()) == 896208725
    problem = 'By the definitions of its ops, this MIL is wrong: output: 2 of 3 elements are wrong; at [0, 0] expected 0.5 ± 4.8e-07, got 0'
    sys.exit(problem if same else print("The MIL has changed: run the oracle again."))
results = converted.predict({each.name: x for each, x in zip(inputs, feeds)})
outputs = [results[output.name] for output in converted.get_spec().description.output]
print("got", *outputs, sep="\n")
expected = np.array([0.5, -0.0, 0.5], "float32").reshape((3, 1))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 0)].item()
assert np.isclose(worst, 0.5, 0, 4.77e-07, equal_nan=True), f"wrong value: {worst}"
