"""where on tf.coreml: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import tensorflow as tf

def op(x, mask, other):
    return tf.where(mask, x, other)

example = [
    np.array([True, False, True, False], "bool").reshape((2, 2)),  # x
    np.array([True, True], "bool").reshape((2,)),  # other
    np.array([True, True], "bool").reshape((2,)),  # mask
]
feeds = [
    np.array([True, False, True, False, True, False, True, False, True, False, True, False, True, False, True, False, True, False, True, False, True, False, True, False, True], "bool").reshape((5, 5)),  # x
    np.array([True, True, False, False, True], "bool").reshape((5,)),  # other
    np.array([True, True, True, True, False], "bool").reshape((5,)),  # mask
]

def model(x, other, mask):
    return op(x=x, other=other, mask=mask)

specs = [tf.TensorSpec([None, None], "bool", "x"), tf.TensorSpec([None], "bool", "other"), tf.TensorSpec([None], "bool", "mask")]
function = tf.function(model, input_signature=specs, autograph=False)
import coremltools as ct
batch = ct.RangeDim(1, 65536, default=2)
width = ct.RangeDim(1, 65536, default=2)
inputs = [ct.TensorType("x", [batch, width], np.bool), ct.TensorType("other", [width], np.bool), ct.TensorType("mask", [width], np.bool)]
converted = ct.convert([function.get_concrete_function()], inputs=inputs, minimum_deployment_target=ct.target.iOS17, compute_precision=ct.precision.FLOAT32)
import sys, zlib
if sys.platform != "darwin":
    print(mil := converted._mil_program)
    ops = [(op.op_type, [(k, np.asarray(getattr(v, 'val', None)).ravel()[:999].tolist()) for k, v in sorted(op.inputs.items())]) for op in mil.functions['main'].operations if op.op_type != 'const']
    same = zlib.crc32(repr(ops).encode()) == 3423192390
    problem = 'By the definitions of its ops, this MIL is wrong: output: 4 of 25 elements are wrong; at [1, 4] expected True ± 0, got 0'
    sys.exit(problem if same else print("The MIL has changed: run the oracle again."))
results = converted.predict({each.name: x for each, x in zip(inputs, feeds)})
outputs = [results[output.name] for output in converted.get_spec().description.output]
print("got", *outputs, sep="\n")
expected = np.array([True, False, True, False, True, False, True, False, True, True, True, False, True, False, True, False, True, False, True, True, True, False, True, False, True], "bool").reshape((5, 5))
print("expected", expected, sep="\n")
worst = outputs[0][(1, 4)].item()
assert worst == True, f"wrong value: {worst}"
