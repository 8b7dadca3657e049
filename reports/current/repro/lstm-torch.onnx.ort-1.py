"""lstm on torch.onnx.ort: crash at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def op(x, h, c, **w):
    return torch.lstm(x, (h, c), [*w.values()], False, 1, 0.0, False, False, False)

constants = {
    "w0": np.array([0.53115684, -0.7401053, -0.5817346, 0.25779966], "float32").reshape((4, 1)),
    "w1": np.array([-0.016956558, -0.9667711, -0.027377047, 0.101471186], "float32").reshape((4, 1)),
}
example = [
    np.array([], "float32").reshape((1, 0, 1)),  # x
    np.array([], "float32").reshape((1, 0, 1)),  # h
    np.array([], "float32").reshape((1, 0, 1)),  # c
]
feeds = example

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("w0", torch.tensor(constants["w0"]))
        self.register_buffer("w1", torch.tensor(constants["w1"]))
    def forward(self, x, h, c):
        return op(x=x, h=h, c=c, w0=self.w0, w1=self.w1)

model, args = Model().eval(), tuple(map(torch.tensor, example))
program = torch.export.export(model, args)
exported = torch.onnx.export(program, input_names=['x', 'h', 'c'], verbose=False)
serialised = exported.model_proto.SerializeToString()
import onnxruntime
session = onnxruntime.InferenceSession(serialised, providers=["CPUExecutionProvider"])
named = dict(zip(['x', 'h', 'c'], feeds))
outputs = session.run(None, {x.name: named[x.name] for x in session.get_inputs()})
