"""upsample on torch.coreml: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def op(x):
    return torch.nn.functional.interpolate(x, size=2, mode='bilinear', antialias=True)

example = [np.array([1, 2, 3, 4, 5], "float32").reshape((1, 1, 1, 5))]
feeds = example

class Model(torch.nn.Module):
    def forward(self, x):
        return op(x=x)

model, args = Model().eval(), tuple(map(torch.tensor, example))
program = torch.jit.trace(model, args, strict=False)
import coremltools as ct
inputs = [ct.TensorType("x", [1, 1, 1, 5], np.float32)]
converted = ct.convert(program, inputs=inputs, minimum_deployment_target=ct.target.iOS17, compute_precision=ct.precision.FLOAT32)
import sys, zlib
if sys.platform != "darwin":
    print(mil := converted._mil_program)
    ops = [(op.op_type, [(k, np.asarray(getattr(v, 'val', None)).ravel()[:999].tolist()) for k, v in sorted(op.inputs.items())]) for op in mil.functions['main'].operations if op.op_type != 'const']
    same = zlib.crc32(repr(ops).encode()) == 243373896
    problem = 'By the definitions of its ops, this MIL is wrong: output: 4 of 4 elements are wrong; at [0, 0, 0, 1] expected 4 ± 5.6e-06, got 4.25'
    sys.exit(problem if same else print("The MIL has changed: run the oracle again."))
results = converted.predict({each.name: x for each, x in zip(inputs, feeds)})
outputs = [results[output.name] for output in converted.get_spec().description.output]
print("got", *outputs, sep="\n")
expected = np.array([2, 4, 2, 4], "float32").reshape((1, 1, 2, 2))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 0, 0, 1)].item()
assert np.isclose(worst, 4.0, 0, 5.64e-06, equal_nan=True), f"wrong value: {worst}"
