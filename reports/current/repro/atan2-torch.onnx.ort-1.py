"""atan2 on torch.onnx.ort: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def op(x, other):
    return torch.atan2(x, other)

constants = {"other": np.array([-1, 0.0, -3, 0.0, 4, 4, 3, 3, -2, 3, -1, -2, -4, 2, -2, 1, -1, 0.0, 4, -4, -3, -1, -3, -4], "float32").reshape((3, 8))}
example = [np.array([-4, -4, 3, 4, -1, -1, 2, -3, -4, 0.0, -2, -2, -1, -2, -1, 4, 4, -3, -2, 0.0, -2, 0.0, -2, 3], "float32").reshape((3, 8))]
feeds = example

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("other", torch.tensor(constants["other"]))
    def forward(self, x):
        return op(x=x, other=self.other)

model, args = Model().eval(), tuple(map(torch.tensor, example))
program = torch.export.export(model, args)
exported = torch.onnx.export(program, input_names=['x'], verbose=False)
serialised = exported.model_proto.SerializeToString()
import onnxruntime
session = onnxruntime.InferenceSession(serialised, providers=["CPUExecutionProvider"])
named = dict(zip(['x'], feeds))
outputs = session.run(None, {x.name: named[x.name] for x in session.get_inputs()})
print("got", *outputs, sep="\n")
expected = np.array([-1.815775, -1.5707964, 2.3561945, 1.5707964, -0.24497867, -0.24497867, 0.5880026, -0.7853982, -2.0344439, 0.0, -2.0344439, -2.3561945, -2.896614, -0.7853982, -2.6779451, 1.3258177, 1.815775, -1.5707964, -0.4636476, 3.1415927, -2.55359, 3.1415927, -2.55359, 2.4980915], "float32").reshape((3, 8))
print("expected", expected, sep="\n")
worst = outputs[0][(2, 3)].item()
assert np.isclose(worst, 3.141592653589793, 0, 6.47e-06, equal_nan=True), f"wrong value: {worst}"
