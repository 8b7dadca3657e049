"""normalize on torch.onnx.ort: error at export. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def make_op():
    def given(**arguments):
        return {name: value for name, value in arguments.items() if value is not None}
    def op(x):
        return torch.nn.functional.normalize(x, dim=-1, **given(p=float('inf'), eps=None))
    return op
op = make_op()

example = [np.array([], "float32").reshape((0, 1))]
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
