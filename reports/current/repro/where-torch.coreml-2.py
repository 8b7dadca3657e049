"""where on torch.coreml: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
from numpy import inf, nan
import torch

def op(x, mask, other):
    return torch.where(mask, x, other)

constants = {
    "other": np.array([inf], "float32").reshape(()),
    "mask": np.array([True, False, False], "bool").reshape((3, 1)),
}
example = [np.array([inf, -inf, 1.6777216e+07], "float32").reshape((3, 1))]
feeds = example

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("other", torch.tensor(constants["other"]))
        self.register_buffer("mask", torch.tensor(constants["mask"]))
    def forward(self, x):
        return op(x=x, other=self.other, mask=self.mask)

model, args = Model().eval(), tuple(map(torch.tensor, example))
program = torch.jit.trace(model, args, strict=False)
import coremltools as ct
inputs = [ct.TensorType("x", [3, 1], np.float32)]
converted = ct.convert(program, inputs=inputs, minimum_deployment_target=ct.target.iOS17, compute_precision=ct.precision.FLOAT32)
import sys, zlib
if sys.platform != "darwin":
    print(mil := converted._mil_program)
    ops = [(op.op_type, [(k, np.asarray(getattr(v, 'val', None)).ravel()[:999].tolist()) for k, v in sorted(op.inputs.items())]) for op in mil.functions['main'].operations if op.op_type != 'const']
    same = zlib.crc32(repr(ops).encode()) == 2783398182
    problem = 'By the definitions of its ops, this MIL is wrong: output: 1 of 3 elements are wrong; at [1, 0] expected inf ± 0, got nan'
    sys.exit(problem if same else print("The MIL has changed: run the oracle again."))
results = converted.predict({each.name: x for each, x in zip(inputs, feeds)})
outputs = [results[output.name] for output in converted.get_spec().description.output]
print("got", *outputs, sep="\n")
expected = np.array([inf, inf, inf], "float32").reshape((3, 1))
print("expected", expected, sep="\n")
worst = outputs[0][(1, 0)].item()
assert np.isclose(worst, inf, 0, 0, equal_nan=True), f"wrong value: {worst}"
