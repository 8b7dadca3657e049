"""mine on torch.onnx.ort: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def op(x):
    return torch.nn.functional.avg_pool2d(x, 2, divisor_override=3)

example = [np.array([1, 2, 3, 4], "float32").reshape((1, 1, 2, 2))]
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
expected = np.array([3.3333333], "float32").reshape((1, 1, 1, 1))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 0, 0, 0)].item()
assert np.isclose(worst, 3.3333333333333335, 0, 2.38e-06, equal_nan=True), f"wrong value: {worst}"
