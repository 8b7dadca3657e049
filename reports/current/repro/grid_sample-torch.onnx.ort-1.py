"""grid_sample on torch.onnx.ort: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def op(x, grid):
    return torch.nn.functional.grid_sample(x, grid, mode='nearest', padding_mode='reflection')

example = [
    np.array([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12], "float32").reshape((3, 1, 1, 4)),  # x
    np.array([-1.125, -0.75, 1.5, -0.5, 1.375, 1, 0.5, -0.125, 0.5, 0.125, 1.5, 0.75, -1.5, 1.375, 1.125, 0.0, 0.0, -0.75, 0.75, 1.5, 0.5, 0.5, 0.25, -0.5], "float32").reshape((3, 1, 4, 2)),  # grid
]
feeds = example

class Model(torch.nn.Module):
    def forward(self, x, grid):
        return op(x=x, grid=grid)

model, args = Model().eval(), tuple(map(torch.tensor, example))
program = torch.export.export(model, args)
exported = torch.onnx.export(program, input_names=['x', 'grid'], verbose=False)
serialised = exported.model_proto.SerializeToString()
import onnxruntime
session = onnxruntime.InferenceSession(serialised, providers=["CPUExecutionProvider"])
named = dict(zip(['x', 'grid'], feeds))
outputs = session.run(None, {x.name: named[x.name] for x in session.get_inputs()})
print("got", *outputs, sep="\n")
expected = np.array([1, 3, 4, 3, 7, 7, 5, 8, 11, 12, 11, 11], "float32").reshape((3, 1, 1, 4))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 0, 0, 1)].item()
assert np.isclose(worst, 3.0, 0, 1.79e-07, equal_nan=True), f"wrong value: {worst}"
