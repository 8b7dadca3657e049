"""batch_norm on tf.coreml: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import tensorflow as tf

def op(x, mean, var):
    x = tf.transpose(x, [0, 2, 3, 1])
    y = tf.nn.batch_normalization(x, mean, var, None, None, 1e-05)
    return tf.transpose(y, [0, 3, 1, 2])

constants = {
    "mean": np.array([-1.1626065, -0.68820304], "float32").reshape((2,)),
    "var": np.array([4.0442753, 1.5999284], "float32").reshape((2,)),
}
example = [np.array([0.17288928, 2.8815875, -3.6581194, -4.206399, -0.38251945, -1.6789006, -0.42360055, -1.0305147, 1.6601365, -1.8120376, 2.4476976, -2.3329577], "float32").reshape((1, 2, 2, 3))]
feeds = example

def model(x):
    return op(x=x, mean=tf.constant(constants["mean"]), var=tf.constant(constants["var"]))

specs = [tf.TensorSpec([1, 2, 2, 3], "float32", "x")]
function = tf.function(model, input_signature=specs, autograph=False)
import coremltools as ct
inputs = [ct.TensorType("x", [1, 2, 2, 3], np.float32)]
converted = ct.convert([function.get_concrete_function()], inputs=inputs, minimum_deployment_target=ct.target.iOS17, compute_precision=ct.precision.FLOAT32)
import sys, zlib
if sys.platform != "darwin":
    print(mil := converted._mil_program)
    ops = [(op.op_type, [(k, np.asarray(getattr(v, 'val', None)).ravel()[:999].tolist()) for k, v in sorted(op.inputs.items())]) for op in mil.functions['main'].operations if op.op_type != 'const']
    same = zlib.crc32(repr(ops).encode()) == 2405874697
    problem = 'By the definitions of its ops, this MIL is wrong: output: 11 of 12 elements are wrong; at [0, 0, 1, 2] expected -0.2567298 ± 9.8e-07, got -0.2567256'
    sys.exit(problem if same else print("The MIL has changed: run the oracle again."))
results = converted.predict({each.name: x for each, x in zip(inputs, feeds)})
outputs = [results[output.name] for output in converted.get_spec().description.output]
print("got", *outputs, sep="\n")
expected = np.array([0.6640819, 2.0109954, -1.2409061, -1.5135409, 0.38790214, -0.2567298, 0.20919065, -0.27062637, 1.8565612, -0.8884863, 2.4791949, -1.3003178], "float32").reshape((1, 2, 2, 3))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 0, 1, 2)].item()
assert np.isclose(worst, -0.2567298037724949, 0, 9.8e-07, equal_nan=True), f"wrong value: {worst}"
