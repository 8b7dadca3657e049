"""log1p on torch.tvm: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def op(x):
    return torch.log1p(x)

example = [np.array([-0.0044483533, 0.0039240327, -5.466884e-06, -0.00010735937], "float32").reshape((1, 4))]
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
expected = np.array([-0.0044582766, 0.003916354, -5.466899e-06, -0.00010736513], "float32").reshape((1, 4))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 2)].item()
assert np.isclose(worst, -5.466898920088319e-06, 0, 1.11e-11, equal_nan=True), f"wrong value: {worst}"
