"""mul on torch.tvm: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
from numpy import inf, nan
import torch

def op(x):
    return torch.mul(x, 0)

example = [np.array([inf, inf, -1.6777216e+07, -1, 0.0, 0.0, -1.6777216e+07, 1.1754944e-38, inf, -inf, 1.6777216e+07, 1.1754944e-38, 0.0, 1.6777216e+07, 0.0, 0.0], "float32").reshape((2, 8))]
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
print("got", *outputs, sep="\n")
expected = np.array([nan, nan, -0.0, -0.0, 0.0, 0.0, -0.0, 0.0, nan, nan, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], "float32").reshape((2, 8))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 0)].item()
assert np.isclose(worst, nan, 0, 1.18e-38, equal_nan=True), f"wrong value: {worst}"
