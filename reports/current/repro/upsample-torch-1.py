"""upsample on torch: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def op(x):
    return torch.nn.functional.interpolate(x, size=(5, 1), mode='bilinear', antialias=True)

example = [np.array([1, 2], "float32").reshape((1, 1, 2, 1))]
feeds = example

class Model(torch.nn.Module):
    def forward(self, x):
        return op(x=x)

model, args = Model().eval(), tuple(map(torch.tensor, example))
result = model(*map(torch.tensor, feeds))
outputs = [y.numpy() for y in torch.utils._pytree.tree_leaves(result)]
print("got", *outputs, sep="\n")
expected = np.array([1, 1.1, 1.5, 1.9, 2], "float32").reshape((1, 1, 5, 1))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 0, 4, 0)].item()
assert np.isclose(worst, 2.0, 0, 1.91e-06, equal_nan=True), f"wrong value: {worst}"
