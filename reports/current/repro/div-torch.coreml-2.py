"""div on torch.coreml: dtype at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def op(x, other):
    return torch.div(x, other, rounding_mode='floor')

constants = {"other": np.array([3], "int64").reshape((1, 1))}
example = [np.array([1], "int64").reshape((1, 1))]
feeds = example

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("other", torch.tensor(constants["other"]))
    def forward(self, x):
        return op(x=x, other=self.other)

model, args = Model().eval(), tuple(map(torch.tensor, example))
program = torch.jit.trace(model, args, strict=False)
import coremltools as ct
inputs = [ct.TensorType("x", [1, 1], np.int32)]
converted = ct.convert(program, inputs=inputs, minimum_deployment_target=ct.target.iOS17, compute_precision=ct.precision.FLOAT32)
import sys, zlib
if sys.platform != "darwin":
    print(mil := converted._mil_program)
    ops = [(op.op_type, [(k, np.asarray(getattr(v, 'val', None)).ravel()[:999].tolist()) for k, v in sorted(op.inputs.items())]) for op in mil.functions['main'].operations if op.op_type != 'const']
    same = zlib.crc32(repr(ops).encode()) == 1182930132
    problem = 'By the definitions of its ops, this MIL is wrong: output: expected dtype int64, got float32'
    sys.exit(problem if same else print("The MIL has changed: run the oracle again."))
results = converted.predict({each.name: x for each, x in zip(inputs, feeds)})
outputs = [results[output.name] for output in converted.get_spec().description.output]
print("got", *outputs, sep="\n")
dtypes = [y.dtype.name for y in outputs]
assert dtypes == ['int64'], f"wrong dtype: {dtypes}"
