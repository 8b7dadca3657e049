"""grid_sample on torch.tvm: crash at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def op(x, grid):
    grid = grid.expand(x.shape[0], -1, -1, -1)
    return torch.nn.functional.grid_sample(x, grid, mode='bicubic', padding_mode='reflection', align_corners=True)

constants = {"grid": np.array([0.33884338, -0.5315064], "float32").reshape((1, 1, 1, 2))}
example = [np.array([1, 2, 3, 4, 5, 6, 7, 8], "float32").reshape((2, 1, 2, 2))]
feeds = [np.array([1], "float32").reshape((1, 1, 1, 1))]

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("grid", torch.tensor(constants["grid"]))
    def forward(self, x):
        return op(x=x, grid=self.grid)

model, args = Model().eval(), tuple(map(torch.tensor, example))
size = torch.export.Dim.DYNAMIC
program = torch.export.export(model, args, dynamic_shapes=[{0: size, 2: size, 3: size}])
from tvm.relax.frontend.torch import from_exported_program
module = from_exported_program(program)

import tvm
executable = tvm.compile(module, target=tvm.target.Target({"kind": "llvm"}))
main = tvm.relax.VirtualMachine(executable, tvm.cpu())["main"]
result = main(*map(tvm.runtime.tensor, feeds))
outputs = [y.numpy() for y in ([result] if hasattr(result, "numpy") else result)]
