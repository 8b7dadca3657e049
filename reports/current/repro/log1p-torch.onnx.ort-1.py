"""log1p on torch.onnx.ort: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def op(x):
    return torch.log1p(x)

example = [np.array([-0.0044483533, 0.0039240327, -5.466884e-06, -0.00010735937], "float32").reshape((1, 4))]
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
expected = np.array([-0.0044582766, 0.003916354, -5.466899e-06, -0.00010736513], "float32").reshape((1, 4))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 2)].item()
assert np.isclose(worst, -5.466898920088319e-06, 0, 1.11e-11, equal_nan=True), f"wrong value: {worst}"
