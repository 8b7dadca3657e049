"""index on torch.tvm: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def make_op():
    def before(p):
        return (slice(None),) * (p.dim % p.rank)
    import types
    p = types.SimpleNamespace(precision='float32', dynamic='static', weights='constant', batch=1, dtype='float', index_dtype='int64', index_shape=(3,), negative=True, multiple=False, rank=2, dim=-1, height=1, width=1, values='ramp', seed=0)
    def op(x, first):
        return x[*before(p), first]
    return op
op = make_op()

constants = {"first": np.array([0, -1, 0], "int64").reshape((3,))}
example = [np.array([1], "float32").reshape((1, 1))]
feeds = example

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("first", torch.tensor(constants["first"]))
    def forward(self, x):
        return op(x=x, first=self.first)

model, args = Model().eval(), tuple(map(torch.tensor, example))
program = torch.export.export(model, args)
from tvm.relax.frontend.torch import from_exported_program
module = from_exported_program(program)

import tvm
executable = tvm.compile(module, target=tvm.target.Target({"kind": "llvm"}))
main = tvm.relax.VirtualMachine(executable, tvm.cpu())["main"]
result = main(*map(tvm.runtime.tensor, feeds))
outputs = [y.numpy() for y in ([result] if hasattr(result, "numpy") else result)]
print("got", *outputs, sep="\n")
expected = np.array([1, 1, 1], "float32").reshape((1, 3))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 1)].item()
assert np.isclose(worst, 1.0, 0, 5.96e-08, equal_nan=True), f"wrong value: {worst}"
