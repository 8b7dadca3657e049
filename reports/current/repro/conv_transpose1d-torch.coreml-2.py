"""conv_transpose1d on torch.coreml: shape at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def op(x, weight):
    return torch.nn.functional.conv_transpose1d(x, weight, None, stride=4, padding=1, output_padding=(3,))

constants = {"weight": np.array([3, 4, 5], "float32").reshape((1, 1, 3))}
example = [np.array([1], "float32").reshape((1, 1, 1))]
feeds = example

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("weight", torch.tensor(constants["weight"]))
    def forward(self, x):
        return op(x=x, weight=self.weight)

model, args = Model().eval(), tuple(map(torch.tensor, example))
program = torch.jit.trace(model, args, strict=False)
import coremltools as ct
inputs = [ct.TensorType("x", [1, 1, 1], np.float32)]
converted = ct.convert(program, inputs=inputs, minimum_deployment_target=ct.target.iOS17, compute_precision=ct.precision.FLOAT32)
import sys, zlib
if sys.platform != "darwin":
    print(mil := converted._mil_program)
    ops = [(op.op_type, [(k, np.asarray(getattr(v, 'val', None)).ravel()[:999].tolist()) for k, v in sorted(op.inputs.items())]) for op in mil.functions['main'].operations if op.op_type != 'const']
    same = zlib.crc32(repr(ops).encode()) == 3407978471
    problem = 'By the definitions of its ops, this MIL is wrong: output: expected shape (1, 1, 4), got (1, 1, 7)'
    sys.exit(problem if same else print("The MIL has changed: run the oracle again."))
results = converted.predict({each.name: x for each, x in zip(inputs, feeds)})
outputs = [results[output.name] for output in converted.get_spec().description.output]
print("got", *outputs, sep="\n")
shapes = [y.shape for y in outputs]
assert shapes == [(1, 1, 4)], f"wrong shape: {shapes}"
