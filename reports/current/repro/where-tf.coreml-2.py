"""where on tf.coreml: error at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import tensorflow as tf

def op(x, mask, other):
    return tf.where(mask, x, other)

constants = {
    "other": np.array([-6.5740554e-05, -1.047246e-06, -0.005765969, 3.832586e-05, 2.9703357e-05, 0.00038096172], "float32").reshape((2, 3)),
    "mask": np.array([False, False, True], "bool").reshape((3,)),
}
example = [np.array([-0.00620058, -1.8899563e-06, 5.5763536e-05, -0.0051124683, 1.5945805e-06, -3.6586048e-06], "float32").reshape((2, 3))]
feeds = example

def model(x):
    return op(x=x, other=tf.constant(constants["other"]), mask=tf.constant(constants["mask"]))

specs = [tf.TensorSpec([2, 3], "float32", "x")]
function = tf.function(model, input_signature=specs, autograph=False)
import coremltools as ct
inputs = [ct.TensorType("x", [2, 3], np.float32)]
converted = ct.convert([function.get_concrete_function()], inputs=inputs, minimum_deployment_target=ct.target.iOS17, compute_precision=ct.precision.FLOAT32)
import sys, zlib
if sys.platform != "darwin":
    print(mil := converted._mil_program)
    ops = [(op.op_type, [(k, np.asarray(getattr(v, 'val', None)).ravel()[:999].tolist()) for k, v in sorted(op.inputs.items())]) for op in mil.functions['main'].operations if op.op_type != 'const']
    same = zlib.crc32(repr(ops).encode()) == 3499503148
    problem = 'By the definitions of its ops, this MIL is wrong: select: shapes ((3, 1), (2, 3), (2, 3)) do not broadcast'
    sys.exit(problem if same else print("The MIL has changed: run the oracle again."))
results = converted.predict({each.name: x for each, x in zip(inputs, feeds)})
outputs = [results[output.name] for output in converted.get_spec().description.output]
