"""clamp on torch.coreml: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def op(x, low, high):
    return torch.clamp(x, low, high)

example = [
    np.array([0.17288928, 2.8815875, -3.6581194, -4.206399, -0.38251945, -1.6789006], "float32").reshape((1, 6)),  # x
    np.array([1.3791244, -2.2677848, -4.346072, -1.4179596, 1.0287744, 2.4918725], "float32").reshape((6,)),  # low
    np.array([1.1683728, -0.9377185, -1.7028606, -2.0539603, 4.229798, 0.3406766], "float32").reshape((6,)),  # high
]
feeds = example

class Model(torch.nn.Module):
    def forward(self, x, low, high):
        return op(x=x, low=low, high=high)

model, args = Model().eval(), tuple(map(torch.tensor, example))
program = torch.jit.trace(model, args, strict=False)
import coremltools as ct
inputs = [ct.TensorType("x", [1, 6], np.float32), ct.TensorType("low", [6], np.float32), ct.TensorType("high", [6], np.float32)]
converted = ct.convert(program, inputs=inputs, minimum_deployment_target=ct.target.iOS17, compute_precision=ct.precision.FLOAT32)
import sys, zlib
if sys.platform != "darwin":
    print(mil := converted._mil_program)
    ops = [(op.op_type, [(k, np.asarray(getattr(v, 'val', None)).ravel()[:999].tolist()) for k, v in sorted(op.inputs.items())]) for op in mil.functions['main'].operations if op.op_type != 'const']
    same = zlib.crc32(repr(ops).encode()) == 124275080
    problem = 'By the definitions of its ops, this MIL is wrong: output: 3 of 6 elements are wrong; at [0, 0] expected 1.168373 ± 0, got 1.379124'
    sys.exit(problem if same else print("The MIL has changed: run the oracle again."))
results = converted.predict({each.name: x for each, x in zip(inputs, feeds)})
outputs = [results[output.name] for output in converted.get_spec().description.output]
print("got", *outputs, sep="\n")
expected = np.array([1.1683728, -0.9377185, -3.6581194, -2.0539603, 1.0287744, 0.3406766], "float32").reshape((1, 6))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 0)].item()
assert np.isclose(worst, 1.1683727502822876, 0, 6.96e-08, equal_nan=True), f"wrong value: {worst}"
