"""gru on torch.tvm: error at compile. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def op(x, h, **w):
    return torch.gru(x, h, [*w.values()], False, 1, 0.0, False, False, False)

constants = {
    "w0": np.array([0.53115684, -0.7401053, -0.5817346, 0.25779966, -0.7738031, -0.4421278], "float32").reshape((6, 1)),
    "w1": np.array([-0.016956558, -0.9667711, -0.027377047, 0.101471186, 0.8889553, 0.91292435, -0.94806504, -0.13470799, 0.122535504, -0.4623426, -0.6545516, -0.2302498], "float32").reshape((6, 2)),
}
example = [
    np.array([], "float32").reshape((1, 0, 1)),  # x
    np.array([], "float32").reshape((1, 0, 2)),  # h
]
feeds = example

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("w0", torch.tensor(constants["w0"]))
        self.register_buffer("w1", torch.tensor(constants["w1"]))
    def forward(self, x, h):
        return op(x=x, h=h, w0=self.w0, w1=self.w1)

model, args = Model().eval(), tuple(map(torch.tensor, example))
program = torch.export.export(model, args)
from tvm.relax.frontend.torch import from_exported_program
module = from_exported_program(program)

import tvm
executable = tvm.compile(module, target=tvm.target.Target({"kind": "llvm"}))
main = tvm.relax.VirtualMachine(executable, tvm.cpu())["main"]
result = main(*map(tvm.runtime.tensor, feeds))
outputs = [y.numpy() for y in ([result] if hasattr(result, "numpy") else result)]
