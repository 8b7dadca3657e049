"""max_pool1d on torch.onnx.ort: unsupported at export. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def op(x):
    return torch.nn.functional.max_pool1d(x, 2)

example = [np.array([1, 2, 3, 4, 5, 6, 7, 8], "float32").reshape((2, 1, 4))]
feeds = example

class Model(torch.nn.Module):
    def forward(self, x):
        return op(x=x)

model, args = Model().eval(), tuple(map(torch.tensor, example))
size = torch.export.Dim.DYNAMIC
program = torch.export.export(model, args, dynamic_shapes=[{0: size, 2: size}])
exported = torch.onnx.export(program, input_names=['x'], verbose=False)
serialised = exported.model_proto.SerializeToString()
import onnxruntime
session = onnxruntime.InferenceSession(serialised, providers=["CPUExecutionProvider"])
named = dict(zip(['x'], feeds))
outputs = session.run(None, {x.name: named[x.name] for x in session.get_inputs()})
