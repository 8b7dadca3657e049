"""slice on torch.tvm: error at compile. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def make_op():
    def before(p):
        return (slice(None),) * (p.dim % p.rank)
    import types
    p = types.SimpleNamespace(precision='float32', dynamic='static', weights='constant', batch=1, dtype='float', start=-1, stop=2, step=None, rank=2, dim=-1, height=2, width=5, values='ramp', seed=0)
    def op(x):
        return x[*before(p), slice(-1, 2, None)]
    return op
op = make_op()

example = [np.array([1, 2, 3, 4, 5], "float32").reshape((1, 5))]
feeds = example

class Model(torch.nn.Module):
    def forward(self, x):
        return op(x=x)

model, args = Model().eval(), tuple(map(torch.tensor, example))
program = torch.export.export(model, args)
from tvm.relax.frontend.torch import from_exported_program
module = from_exported_program(program)

import tvm
executable = tvm.compile(module, target=tvm.target.Target({"kind": "llvm"}))
main = tvm.relax.VirtualMachine(executable, tvm.cpu())["main"]
result = main(*map(tvm.runtime.tensor, feeds))
outputs = [y.numpy() for y in ([result] if hasattr(result, "numpy") else result)]
