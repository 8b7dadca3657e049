"""affine_grid on torch.onnx.ort: error at convert. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def op(theta):
    return torch.nn.functional.affine_grid(theta, (1, 1, *(1, 3)))

example = [np.array([1, 2, 3, 4, 5, 6], "float32").reshape((1, 2, 3))]
feeds = example

class Model(torch.nn.Module):
    def forward(self, theta):
        return op(theta=theta)

model, args = Model().eval(), tuple(map(torch.tensor, example))
program = torch.export.export(model, args)
exported = torch.onnx.export(program, input_names=['theta'], verbose=False)
serialised = exported.model_proto.SerializeToString()
import onnxruntime
session = onnxruntime.InferenceSession(serialised, providers=["CPUExecutionProvider"])
named = dict(zip(['theta'], feeds))
outputs = session.run(None, {x.name: named[x.name] for x in session.get_inputs()})
