"""where on torch.tvm: error at import. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def op(x, mask, other):
    return torch.where(mask, x, other)

constants = {
    "other": np.array([3], "float32").reshape((1, 1)),
    "mask": np.array([True], "bool").reshape((1, 1)),
}
example = [np.array([1], "int64").reshape((1, 1))]
feeds = example

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("other", torch.tensor(constants["other"]))
        self.register_buffer("mask", torch.tensor(constants["mask"]))
    def forward(self, x):
        return op(x=x, other=self.other, mask=self.mask)

model, args = Model().eval(), tuple(map(torch.tensor, example))
program = torch.export.export(model, args)
from tvm.relax.frontend.torch import from_exported_program
module = from_exported_program(program)

import tvm
executable = tvm.compile(module, target=tvm.target.Target({"kind": "llvm"}))
main = tvm.relax.VirtualMachine(executable, tvm.cpu())["main"]
result = main(*map(tvm.runtime.tensor, feeds))
outputs = [y.numpy() for y in ([result] if hasattr(result, "numpy") else result)]
