"""grid_sample3d on torch.coreml: error at convert. Exits non-zero while the fault exists."""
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
program = torch.jit.trace(model, args, strict=False)
import coremltools as ct
inputs = [ct.TensorType("x", [1, 1, 1, 1, 1], np.float32), ct.TensorType("grid", [1, 2, 1, 1, 3], np.float32)]
converted = ct.convert(program, inputs=inputs, minimum_deployment_target=ct.target.iOS17, compute_precision=ct.precision.FLOAT32)
results = converted.predict({each.name: x for each, x in zip(inputs, feeds)})
outputs = [results[output.name] for output in converted.get_spec().description.output]
