"""upsample on tf.coreml: shape at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import tensorflow as tf

def op(x):
    x = tf.transpose(x, [0, 2, 3, 1])
    size = tf.cast(tf.cast(tf.shape(x)[1:3], tf.float32) * (2.0, 2.0), tf.int32)
    y = tf.compat.v1.image.resize_nearest_neighbor(x, size)
    return tf.transpose(y, [0, 3, 1, 2])

example = [np.array([1, 2, 3, 4, 5, 6, 7, 8], "float32").reshape((2, 1, 2, 2))]
feeds = example

def model(x):
    return op(x=x)

specs = [tf.TensorSpec([None, 1, None, None], "float32", "x")]
function = tf.function(model, input_signature=specs, autograph=False)
import coremltools as ct
batch = ct.RangeDim(1, 65536, default=2)
height = ct.RangeDim(1, 65536, default=2)
width = ct.RangeDim(1, 65536, default=2)
inputs = [ct.TensorType("x", [batch, 1, height, width], np.float32)]
converted = ct.convert([function.get_concrete_function()], inputs=inputs, minimum_deployment_target=ct.target.iOS17, compute_precision=ct.precision.FLOAT32)
import sys, zlib
if sys.platform != "darwin":
    print(mil := converted._mil_program)
    ops = [(op.op_type, [(k, np.asarray(getattr(v, 'val', None)).ravel()[:999].tolist()) for k, v in sorted(op.inputs.items())]) for op in mil.functions['main'].operations if op.op_type != 'const']
    same = zlib.crc32(repr(ops).encode()) == 3282818980
    problem = 'By the definitions of its ops, this MIL is wrong: output: expected shape (2, 1, 4, 4), got (2, 1, 2, 2)'
    sys.exit(problem if same else print("The MIL has changed: run the oracle again."))
results = converted.predict({each.name: x for each, x in zip(inputs, feeds)})
outputs = [results[output.name] for output in converted.get_spec().description.output]
print("got", *outputs, sep="\n")
shapes = [y.shape for y in outputs]
assert shapes == [(2, 1, 4, 4)], f"wrong shape: {shapes}"
