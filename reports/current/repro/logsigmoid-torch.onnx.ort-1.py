"""logsigmoid on torch.onnx.ort: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def op(x):
    return torch.nn.functional.logsigmoid(x)

example = [np.array([-943.2235, 626.421, -33.06625, -146.53284, 15.710368, -105.79293, -91.382645, 444.12717], "float32").reshape((1, 8))]
feeds = example

class Model(torch.nn.Module):
    def forward(self, x):
        return op(x=x)

model, args = Model().eval(), tuple(map(torch.tensor, example))
program = torch.export.export(model, args)
exported = torch.onnx.export(program, input_names=['x'], verbose=False)
serialised = exported.model_proto.SerializeToString()
import onnxruntime
session = onnxruntime.InferenceSession(serialised, providers=["CPUExecutionProvider"])
named = dict(zip(['x'], feeds))
outputs = session.run(None, {x.name: named[x.name] for x in session.get_inputs()})
print("got", *outputs, sep="\n")
expected = np.array([-943.2235, -0.0, -33.06625, -146.53284, -1.5033973e-07, -105.79293, -91.382645, -0.0], "float32").reshape((1, 8))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 0)].item()
assert np.isclose(worst, -943.2235107421875, 0, 0.00191, equal_nan=True), f"wrong value: {worst}"
