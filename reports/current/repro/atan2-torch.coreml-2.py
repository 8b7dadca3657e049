"""atan2 on torch.coreml: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def op(x, other):
    return torch.atan2(x, other)

example = [
    np.array([-4, -4, 3, 4], "float32").reshape((2, 2)),  # x
    np.array([-1, 0], "int64").reshape((2,)),  # other
]
feeds = [
    np.array([3, 4, 3, -2, -2, 4, 3, 4, 4, 3, -2, 0.0, 2, -4, -1, -1, -3, -3, -4, 4, -3, 1, 2, 3, -1], "float32").reshape((5, 5)),  # x
    np.array([-2, -4, -1, 0, -1], "int64").reshape((5,)),  # other
]

class Model(torch.nn.Module):
    def forward(self, x, other):
        return op(x=x, other=other)

model, args = Model().eval(), tuple(map(torch.tensor, example))
program = torch.jit.trace(model, args, strict=False)
import coremltools as ct
batch = ct.RangeDim(1, 65536, default=2)
width = ct.RangeDim(1, 65536, default=2)
inputs = [ct.TensorType("x", [batch, width], np.float32), ct.TensorType("other", [width], np.int32)]
converted = ct.convert(program, inputs=inputs, minimum_deployment_target=ct.target.iOS17, compute_precision=ct.precision.FLOAT32)
import sys, zlib
if sys.platform != "darwin":
    print(mil := converted._mil_program)
    ops = [(op.op_type, [(k, np.asarray(getattr(v, 'val', None)).ravel()[:999].tolist()) for k, v in sorted(op.inputs.items())]) for op in mil.functions['main'].operations if op.op_type != 'const']
    same = zlib.crc32(repr(ops).encode()) == 878053170
    problem = 'By the definitions of its ops, this MIL is wrong: output: 1 of 25 elements are wrong; at [2, 1] expected 3.141593 ± 6.5e-06, got 0'
    sys.exit(problem if same else print("The MIL has changed: run the oracle again."))
results = converted.predict({each.name: x for each, x in zip(inputs, feeds)})
outputs = [results[output.name] for output in converted.get_spec().description.output]
print("got", *outputs, sep="\n")
expected = np.array([2.158799, 2.3561945, 1.8925469, -1.5707964, -2.0344439, 2.0344439, 2.4980915, 1.815775, 1.5707964, 1.8925469, -2.3561945, 3.1415927, 2.0344439, -1.5707964, -2.3561945, -2.6779451, -2.4980915, -1.8925469, -1.5707964, 1.815775, -2.158799, 2.896614, 2.0344439, 1.5707964, -2.3561945], "float32").reshape((5, 5))
print("expected", expected, sep="\n")
worst = outputs[0][(2, 1)].item()
assert np.isclose(worst, 3.141592653589793, 0, 6.47e-06, equal_nan=True), f"wrong value: {worst}"
