"""unfold on tf.coreml: error at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import tensorflow as tf

def make_op():
    def rank(p):
        return getattr(p, 'spatial', 2)
    def each_axis(p, value, default=1):
        value = default if value is None else value
        return value if isinstance(value, tuple) else (value,) * rank(p)
    import types
    p = types.SimpleNamespace(precision='float32', dynamic='static', weights='constant', batch=0, spatial=2, kernel_size=1, dilation=None, padding=None, stride=None, channels=1, height=1, width=1, values='ramp', seed=0)
    def op(x):
        kernel, stride, rate = ([1, *each_axis(p, n), 1] for n in (1, None, None))
        return tf.image.extract_patches(tf.transpose(x, [0, 2, 3, 1]), kernel, stride, rate, 'VALID')
    return op
op = make_op()

example = [np.array([], "float32").reshape((0, 1, 1, 1))]
feeds = example

def model(x):
    return op(x=x)

specs = [tf.TensorSpec([0, 1, 1, 1], "float32", "x")]
function = tf.function(model, input_signature=specs, autograph=False)
import coremltools as ct
inputs = [ct.TensorType("x", [0, 1, 1, 1], np.float32)]
converted = ct.convert([function.get_concrete_function()], inputs=inputs, minimum_deployment_target=ct.target.iOS17, compute_precision=ct.precision.FLOAT32)
import sys, zlib
if sys.platform != "darwin":
    print(mil := converted._mil_program)
    ops = [(op.op_type, [(k, np.asarray(getattr(v, 'val', None)).ravel()[:999].tolist()) for k, v in sorted(op.inputs.items())]) for op in mil.functions['main'].operations if op.op_type != 'const']
    same = zlib.crc32(repr(ops).encode()) == 4091262865
    problem = 'By the definitions of its ops, this MIL is wrong: reshape: cannot reshape (0, 1, 1, 1) to (0, 1, 1, -1)'
    sys.exit(problem if same else print("The MIL has changed: run the oracle again."))
results = converted.predict({each.name: x for each, x in zip(inputs, feeds)})
outputs = [results[output.name] for output in converted.get_spec().description.output]
