"""slice on torch.tvm: error at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def make_op():
    def before(p):
        return (slice(None),) * (p.dim % p.rank)
    import types
    p = types.SimpleNamespace(precision='float32', dynamic='sizes', weights='constant', batch=2, dtype='float', start=-1, stop=2, step=2, rank=2, dim=-1, height=2, width=5, values='ramp', seed=0)
    def op(x):
        return x[*before(p), slice(-1, 2, 2)]
    return op
op = make_op()

example = [np.array([1, 2, 3, 4, 5, 6, 7, 8, 9, 10], "float32").reshape((2, 5))]
feeds = example

class Model(torch.nn.Module):
    def forward(self, x):
        return op(x=x)

model, args = Model().eval(), tuple(map(torch.tensor, example))
size = torch.export.Dim.DYNAMIC
program = torch.export.export(model, args, dynamic_shapes=[{0: size, 1: size}])
from tvm.relax.frontend.torch import from_exported_program
module = from_exported_program(program)

import tvm
executable = tvm.compile(module, target=tvm.target.Target({"kind": "llvm"}))
main = tvm.relax.VirtualMachine(executable, tvm.cpu())["main"]
result = main(*map(tvm.runtime.tensor, feeds))
outputs = [y.numpy() for y in ([result] if hasattr(result, "numpy") else result)]
