"""div on torch.onnx.ort: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def op(x, other):
    return torch.div(x, other, rounding_mode='floor')

constants = {"other": np.array([-2, 2049], "int64").reshape((2, 1))}
example = [np.array([-9223372036854775808, -9223372036854775808], "int64").reshape((2, 1))]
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
expected = np.array([4611686018427387904, -4501401677332736], "int64").reshape((2, 1))
print("expected", expected, sep="\n")
worst = outputs[0][(1, 0)].item()
assert worst == -4501401677332736, f"wrong value: {worst}"
