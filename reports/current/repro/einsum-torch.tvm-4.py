"""einsum on torch.tvm: unsupported at export. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def op(x, other, third):
    return torch.einsum('bi,ij,jk->bk', *[x, other, third][:3])

constants = {
    "other": np.array([3], "float32").reshape((1, 1)),
    "third": np.array([5], "float32").reshape((1, 1)),
}
example = [np.array([1, 2], "float32").reshape((2, 1))]
feeds = example

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("other", torch.tensor(constants["other"]))
        self.register_buffer("third", torch.tensor(constants["third"]))
    def forward(self, x):
        return op(x=x, other=self.other, third=self.third)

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
