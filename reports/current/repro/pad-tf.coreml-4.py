"""pad on tf.coreml: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import tensorflow as tf

def op(x):
    return tf.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)], 'CONSTANT', 0)

example = [np.array([-16777217], "int64").reshape((1, 1, 1, 1))]
feeds = example

def model(x):
    return op(x=x)

specs = [tf.TensorSpec([1, 1, 1, 1], "int64", "x")]
function = tf.function(model, input_signature=specs, autograph=False)
import coremltools as ct
inputs = [ct.TensorType("x", [1, 1, 1, 1], np.int32)]
converted = ct.convert([function.get_concrete_function()], inputs=inputs, minimum_deployment_target=ct.target.iOS17, compute_precision=ct.precision.FLOAT32)
import sys, zlib
if sys.platform != "darwin":
    print(mil := converted._mil_program)
    ops = [(op.op_type, [(k, np.asarray(getattr(v, 'val', None)).ravel()[:999].tolist()) for k, v in sorted(op.inputs.items())]) for op in mil.functions['main'].operations if op.op_type != 'const']
    same = zlib.crc32(repr(ops).encode()) == 1834475423
    problem = 'By the definitions of its ops, this MIL is wrong: output: 1 of 9 elements are wrong; at [0, 0, 1, 1] expected -16777217 ± 0, got -16777216'
    sys.exit(problem if same else print("The MIL has changed: run the oracle again."))
results = converted.predict({each.name: x for each, x in zip(inputs, feeds)})
outputs = [results[output.name] for output in converted.get_spec().description.output]
print("got", *outputs, sep="\n")
expected = np.array([0, 0, 0, 0, -16777217, 0, 0, 0, 0], "int64").reshape((1, 1, 3, 3))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 0, 1, 1)].item()
assert worst == -16777217, f"wrong value: {worst}"
