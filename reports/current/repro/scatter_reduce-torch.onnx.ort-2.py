"""scatter_reduce on torch.onnx.ort: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
from numpy import inf, nan
import torch

def op(x, index, source):
    return torch.scatter_reduce(x, 2, index, source, 'amin', include_self=False)

constants = {
    "index": np.array([1, 0, 5, 6, 7, 6, 2, 0, 5], "int64").reshape((3, 3, 1)),
    "source": np.array([-1.6777216e+07, inf, 3.4028235e+38, -inf, 0.0, -inf, 1.6777216e+07, 1.1754944e-38, 1.1754944e-38], "float32").reshape((3, 3, 1)),
}
example = [np.array([-1.1754944e-38, 3.4028235e+38, 0.0, -1, -3.4028235e+38, 3.4028235e+38, 1, 1, -1, 3.4028235e+38, 1.6777216e+07, 1, 0.0, -inf, -1.1754944e-38, -3.4028235e+38, 1.1754944e-38, 0.0, 3.4028235e+38, -3.4028235e+38, 1.6777216e+07, 1, -inf, 1, 1.6777216e+07, -3.4028235e+38, inf, 0.0, 3.4028235e+38, 0.0, -3.4028235e+38, -1.1754944e-38, -3.4028235e+38, 0.0, -1.6777216e+07, -1.6777216e+07, 1, -1, 0.0, 0.0, -inf, 1.1754944e-38, 0.0, 3.4028235e+38, -1.1754944e-38, 3.4028235e+38, -1.6777216e+07, inf, 0.0, 3.4028235e+38, -1, -1.1754944e-38, 0.0, -1.1754944e-38, -1, -1, -3.4028235e+38, -inf, -1.1754944e-38, 3.4028235e+38, -3.4028235e+38, -1.6777216e+07, 1.6777216e+07, 3.4028235e+38, -1, 1, inf, -1.1754944e-38, 1, -3.4028235e+38, 0.0, -3.4028235e+38], "float32").reshape((3, 3, 8))]
feeds = example

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("index", torch.tensor(constants["index"]))
        self.register_buffer("source", torch.tensor(constants["source"]))
    def forward(self, x):
        return op(x=x, index=self.index, source=self.source)

model, args = Model().eval(), tuple(map(torch.tensor, example))
program = torch.export.export(model, args)
exported = torch.onnx.export(program, input_names=['x'], verbose=False)
serialised = exported.model_proto.SerializeToString()
import onnxruntime
session = onnxruntime.InferenceSession(serialised, providers=["CPUExecutionProvider"])
named = dict(zip(['x'], feeds))
outputs = session.run(None, {x.name: named[x.name] for x in session.get_inputs()})
print("got", *outputs, sep="\n")
expected = np.array([-1.1754944e-38, -1.6777216e+07, 0.0, -1, -3.4028235e+38, 3.4028235e+38, 1, 1, inf, 3.4028235e+38, 1.6777216e+07, 1, 0.0, -inf, -1.1754944e-38, -3.4028235e+38, 1.1754944e-38, 0.0, 3.4028235e+38, -3.4028235e+38, 1.6777216e+07, 3.4028235e+38, -inf, 1, 1.6777216e+07, -3.4028235e+38, inf, 0.0, 3.4028235e+38, 0.0, -inf, -1.1754944e-38, -3.4028235e+38, 0.0, -1.6777216e+07, -1.6777216e+07, 1, -1, 0.0, 0.0, -inf, 1.1754944e-38, 0.0, 3.4028235e+38, -1.1754944e-38, 3.4028235e+38, -inf, inf, 0.0, 3.4028235e+38, 1.6777216e+07, -1.1754944e-38, 0.0, -1.1754944e-38, -1, -1, 1.1754944e-38, -inf, -1.1754944e-38, 3.4028235e+38, -3.4028235e+38, -1.6777216e+07, 1.6777216e+07, 3.4028235e+38, -1, 1, inf, -1.1754944e-38, 1, 1.1754944e-38, 0.0, -3.4028235e+38], "float32").reshape((3, 3, 8))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 1, 0)].item()
assert np.isclose(worst, inf, 0, 0, equal_nan=True), f"wrong value: {worst}"
