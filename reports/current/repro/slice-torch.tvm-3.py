"""slice on torch.tvm: unsupported at export. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def make_op():
    def before(p):
        return (slice(None),) * (p.dim % p.rank)
    import types
    p = types.SimpleNamespace(precision='float32', dynamic='sizes', weights='constant', batch=2, dtype='float', start=-9, stop=2, step=None, rank=2, dim=-1, height=2, width=9, values='ramp', seed=0)
    def op(x):
        return x[*before(p), slice(-9, 2, None)]
    return op
op = make_op()

example = [np.array([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18], "float32").reshape((2, 9))]
feeds = [np.array([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 60], "float32").reshape((5, 12))]

class Model(torch.nn.Module):
    def forward(self, x):
        return op(x=x)

model, args = Model().eval(), tuple(map(torch.tensor, example))
size = torch.export.Dim.DYNAMIC
program = torch.export.export(model, args, dynamic_shapes=[{0: size, 1: size}])
program.module()(*map(torch.tensor, feeds))
