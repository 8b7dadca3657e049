"""upsample on torch: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def op(x):
    return torch.nn.functional.interpolate(x, scale_factor=1.2, mode='nearest')

example = [np.array([1, 2], "float32").reshape((1, 1, 1, 2))]
feeds = example

class Model(torch.nn.Module):
    def forward(self, x):
        return op(x=x)

model, args = Model().eval(), tuple(map(torch.tensor, example))
result = model(*map(torch.tensor, feeds))
outputs = [y.numpy() for y in torch.utils._pytree.tree_leaves(result)]
print("got", *outputs, sep="\n")
expected = np.array([1, 1], "float32").reshape((1, 1, 1, 2))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 0, 0, 1)].item()
assert np.isclose(worst, 1.0, 0, 5.96e-08, equal_nan=True), f"wrong value: {worst}"
