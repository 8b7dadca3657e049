"""tril on torch.coreml: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
from numpy import inf, nan
import torch

def op(x):
    return torch.tril(x, diagonal=-1)

example = [np.array([inf, inf, -1.6777216e+07, -1, 0.0, 0.0, -1.6777216e+07, 1.1754944e-38, inf, -inf, 1.6777216e+07, 1.1754944e-38, 0.0, 1.6777216e+07, 0.0, 0.0, -1, 1.1754944e-38, 1.6777216e+07, 1, 1.6777216e+07, 1, 1.6777216e+07, 0.0, -inf, -1.6777216e+07, 3.4028235e+38, 1.1754944e-38, 1.6777216e+07, -inf, 1.6777216e+07, 1.6777216e+07, 0.0, inf, -inf, -1.6777216e+07, 0.0, 0.0, inf, -1.1754944e-38, 3.4028235e+38, 1.1754944e-38, -1.6777216e+07, -3.4028235e+38, 1.6777216e+07, -1.6777216e+07, inf, inf, 1.6777216e+07, 0.0, 0.0, -1.1754944e-38, 1.6777216e+07, 1.6777216e+07, 3.4028235e+38, 0.0, -inf, 3.4028235e+38, 0.0, inf, 1.1754944e-38, -1.1754944e-38, 0.0, -inf, 0.0, 0.0, -inf, 3.4028235e+38, -1, inf, -1.6777216e+07, -1.6777216e+07, -1.6777216e+07, -1.1754944e-38, 1.6777216e+07, 1.6777216e+07, -inf, 1, -3.4028235e+38, 0.0, -1.6777216e+07, -1, -1, 1, 0.0, 0.0, 1.6777216e+07, 1.1754944e-38, 3.4028235e+38, -1, 0.0, -3.4028235e+38, 1.6777216e+07, 0.0, -inf, -1, -1.1754944e-38, -1.6777216e+07, -3.4028235e+38, -1, -1.6777216e+07, 1, 1.1754944e-38, -1.1754944e-38, 1.6777216e+07, 1.6777216e+07, -3.4028235e+38, 3.4028235e+38], "float32").reshape((3, 3, 3, 4))]
feeds = example

class Model(torch.nn.Module):
    def forward(self, x):
        return op(x=x)

model, args = Model().eval(), tuple(map(torch.tensor, example))
program = torch.jit.trace(model, args, strict=False)
import coremltools as ct
inputs = [ct.TensorType("x", [3, 3, 3, 4], np.float32)]
converted = ct.convert(program, inputs=inputs, minimum_deployment_target=ct.target.iOS17, compute_precision=ct.precision.FLOAT32)
import sys, zlib
if sys.platform != "darwin":
    print(mil := converted._mil_program)
    ops = [(op.op_type, [(k, np.asarray(getattr(v, 'val', None)).ravel()[:999].tolist()) for k, v in sorted(op.inputs.items())]) for op in mil.functions['main'].operations if op.op_type != 'const']
    same = zlib.crc32(repr(ops).encode()) == 838428284
    problem = 'By the definitions of its ops, this MIL is wrong: output: 12 of 108 elements are wrong; at [0, 0, 0, 0] expected 0 ± 0, got nan'
    sys.exit(problem if same else print("The MIL has changed: run the oracle again."))
results = converted.predict({each.name: x for each, x in zip(inputs, feeds)})
outputs = [results[output.name] for output in converted.get_spec().description.output]
print("got", *outputs, sep="\n")
expected = np.array([0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, inf, -inf, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, -1, 0.0, 0.0, 0.0, 1.6777216e+07, 1, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.6777216e+07, 0.0, 0.0, 0.0, 0.0, inf, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 3.4028235e+38, 0.0, 0.0, 0.0, 1.6777216e+07, -1.6777216e+07, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.6777216e+07, 0.0, 0.0, 0.0, -inf, 3.4028235e+38, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, -1, inf, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, -inf, 0.0, 0.0, 0.0, -1.6777216e+07, -1, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 3.4028235e+38, 0.0, 0.0, 0.0, 1.6777216e+07, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, -1.6777216e+07, 0.0, 0.0, 0.0, 1.6777216e+07, 1.6777216e+07, 0.0, 0.0], "float32").reshape((3, 3, 3, 4))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 0, 0, 0)].item()
assert np.isclose(worst, 0.0, 0, 0, equal_nan=True), f"wrong value: {worst}"
