"""index on torch.tvm: error at compile. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def make_op():
    def before(p):
        return (slice(None),) * (p.dim % p.rank)
    import types
    p = types.SimpleNamespace(precision='float32', dynamic='batch', weights='constant', batch=2, dtype='float', index_dtype='int64', index_shape=(2, 2), negative=False, multiple=True, rank=3, dim=1, height=1, width=1, values='ramp', seed=0)
    def op(x, first, second):
        return x[*before(p), first, ..., second]
    return op
op = make_op()

constants = {
    "first": np.array([0, 0, 0, 0], "int64").reshape((2, 2)),
    "second": np.array([0, -1], "int64").reshape((2,)),
}
example = [np.array([1, 2], "float32").reshape((2, 1, 1))]
feeds = example

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("first", torch.tensor(constants["first"]))
        self.register_buffer("second", torch.tensor(constants["second"]))
    def forward(self, x):
        return op(x=x, first=self.first, second=self.second)

model, args = Model().eval(), tuple(map(torch.tensor, example))
size = torch.export.Dim.DYNAMIC
program = torch.export.export(model, args, dynamic_shapes=[{0: size}])
from tvm.relax.frontend.torch import from_exported_program
module = from_exported_program(program)

import tvm
executable = tvm.compile(module, target=tvm.target.Target({"kind": "llvm"}))
main = tvm.relax.VirtualMachine(executable, tvm.cpu())["main"]
result = main(*map(tvm.runtime.tensor, feeds))
outputs = [y.numpy() for y in ([result] if hasattr(result, "numpy") else result)]
