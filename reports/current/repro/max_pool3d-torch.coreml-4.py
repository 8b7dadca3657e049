"""max_pool3d on torch.coreml: shape at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def op(x):
    return torch.nn.functional.max_pool3d(x, 2, stride=2, padding=(1, 1, 1), ceil_mode=True)

example = [np.array([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51, 52, 53, 54], "float32").reshape((2, 1, 3, 3, 3))]
feeds = example

class Model(torch.nn.Module):
    def forward(self, x):
        return op(x=x)

model, args = Model().eval(), tuple(map(torch.tensor, example))
program = torch.jit.trace(model, args, strict=False)
import coremltools as ct
batch = ct.RangeDim(1, 65536, default=2)
depth = ct.RangeDim(1, 65536, default=3)
height = ct.RangeDim(1, 65536, default=3)
width = ct.RangeDim(1, 65536, default=3)
inputs = [ct.TensorType("x", [batch, 1, depth, height, width], np.float32)]
converted = ct.convert(program, inputs=inputs, minimum_deployment_target=ct.target.iOS17, compute_precision=ct.precision.FLOAT32)
import sys, zlib
if sys.platform != "darwin":
    print(mil := converted._mil_program)
    ops = [(op.op_type, [(k, np.asarray(getattr(v, 'val', None)).ravel()[:999].tolist()) for k, v in sorted(op.inputs.items())]) for op in mil.functions['main'].operations if op.op_type != 'const']
    same = zlib.crc32(repr(ops).encode()) == 461575337
    problem = 'By the definitions of its ops, this MIL is wrong: output: expected shape (2, 1, 2, 2, 2), got (2, 1, 3, 3, 3)'
    sys.exit(problem if same else print("The MIL has changed: run the oracle again."))
results = converted.predict({each.name: x for each, x in zip(inputs, feeds)})
outputs = [results[output.name] for output in converted.get_spec().description.output]
print("got", *outputs, sep="\n")
shapes = [y.shape for y in outputs]
assert shapes == [(2, 1, 2, 2, 2)], f"wrong shape: {shapes}"
