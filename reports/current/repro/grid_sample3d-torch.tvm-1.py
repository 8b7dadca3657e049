"""grid_sample3d on torch.tvm: unsupported at import. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def op(x, grid):
    return torch.nn.functional.grid_sample(x, grid)

example = [
    np.array([1], "float32").reshape((1, 1, 1, 1, 1)),  # x
    np.array([0.33884338, -0.5315064, -0.09584494, 0.018153219, 0.5464313, 0.61576843], "float32").reshape((1, 2, 1, 1, 3)),  # grid
]
feeds = example

class Model(torch.nn.Module):
    def forward(self, x, grid):
        return op(x=x, grid=grid)

model, args = Model().eval(), tuple(map(torch.tensor, example))
program = torch.export.export(model, args)
from tvm.relax.frontend.torch import from_exported_program
module = from_exported_program(program)

import tvm
executable = tvm.compile(module, target=tvm.target.Target({"kind": "llvm"}))
main = tvm.relax.VirtualMachine(executable, tvm.cpu())["main"]
result = main(*map(tvm.runtime.tensor, feeds))
outputs = [y.numpy() for y in ([result] if hasattr(result, "numpy") else result)]
