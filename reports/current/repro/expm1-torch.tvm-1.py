"""expm1 on torch.tvm: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def op(x):
    return torch.expm1(x)

example = [np.array([-0.008896707, 0.0039240327, -1.0933768e-05, -0.00021471873], "float32").reshape((1, 4))]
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
expected = np.array([-0.008857248, 0.0039317417, -1.0933708e-05, -0.00021469568], "float32").reshape((1, 4))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 2)].item()
assert np.isclose(worst, -1.0933708179824319e-05, 0, 2.22e-11, equal_nan=True), f"wrong value: {worst}"
