"""max_pool1d on torch.onnx.ort: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
from numpy import inf, nan
import torch

def op(x):
    return torch.nn.functional.max_pool1d(x, 1)

example = [np.array([inf, inf, -1.6777216e+07, -1, 0.0, 0.0, -1.6777216e+07, 1.1754944e-38, inf, -inf, 1.6777216e+07, 1.1754944e-38, 0.0, 1.6777216e+07, 0.0, 0.0, -1, 1.1754944e-38, 1.6777216e+07, 1, 1.6777216e+07, 1, 1.6777216e+07, 0.0], "float32").reshape((1, 3, 8))]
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
expected = np.array([inf, inf, -1.6777216e+07, -1, 0.0, 0.0, -1.6777216e+07, 1.1754944e-38, inf, -inf, 1.6777216e+07, 1.1754944e-38, 0.0, 1.6777216e+07, 0.0, 0.0, -1, 1.1754944e-38, 1.6777216e+07, 1, 1.6777216e+07, 1, 1.6777216e+07, 0.0], "float32").reshape((1, 3, 8))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 1, 1)].item()
assert np.isclose(worst, -inf, 0, 0, equal_nan=True), f"wrong value: {worst}"
