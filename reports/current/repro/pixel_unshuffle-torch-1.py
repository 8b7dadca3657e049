"""pixel_unshuffle on torch: shape at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def op(x):
    return torch.pixel_unshuffle(x, 2)

example = [np.array([], "float32").reshape((0, 1, 2, 2))]
feeds = example

class Model(torch.nn.Module):
    def forward(self, x):
        return op(x=x)

model, args = Model().eval(), tuple(map(torch.tensor, example))
result = model(*map(torch.tensor, feeds))
outputs = [y.numpy() for y in torch.utils._pytree.tree_leaves(result)]
print("got", *outputs, sep="\n")
shapes = [y.shape for y in outputs]
assert shapes == [(0, 4, 1, 1)], f"wrong shape: {shapes}"
