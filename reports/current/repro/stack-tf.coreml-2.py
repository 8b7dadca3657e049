"""stack on tf.coreml: structure at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import tensorflow as tf

def op(x, other):
    return tf.stack([x, other, x][:1], 0)

example = [
    np.array([1], "float32").reshape((1, 1)),  # x
    np.array([3], "float32").reshape((1, 1)),  # other
]
feeds = example

def model(x, other):
    return op(x=x, other=other)

specs = [tf.TensorSpec([1, 1], "float32", "x"), tf.TensorSpec([1, 1], "float32", "other")]
function = tf.function(model, input_signature=specs, autograph=False)
import coremltools as ct
inputs = [ct.TensorType("x", [1, 1], np.float32), ct.TensorType("other", [1, 1], np.float32)]
converted = ct.convert([function.get_concrete_function()], inputs=inputs, minimum_deployment_target=ct.target.iOS17, compute_precision=ct.precision.FLOAT32)
import sys, zlib
if sys.platform != "darwin":
    print(mil := converted._mil_program)
    ops = [(op.op_type, [(k, np.asarray(getattr(v, 'val', None)).ravel()[:999].tolist()) for k, v in sorted(op.inputs.items())]) for op in mil.functions['main'].operations if op.op_type != 'const']
    same = zlib.crc32(repr(ops).encode()) == 2377995261
    problem = 'By the definitions of its ops, this MIL is wrong: expected 1 outputs, got 2'
    sys.exit(problem if same else print("The MIL has changed: run the oracle again."))
results = converted.predict({each.name: x for each, x in zip(inputs, feeds)})
outputs = [results[output.name] for output in converted.get_spec().description.output]
print("got", *outputs, sep="\n")
assert len(outputs) == 1, "wrong structure"
