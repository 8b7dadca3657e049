"""index on torch.onnx.ort: error at load. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def make_op():
    def before(p):
        return (slice(None),) * (p.dim % p.rank)
    import types
    p = types.SimpleNamespace(precision='float32', dynamic='static', weights='constant', batch=1, dtype='float', index_dtype='int32', index_shape=(3,), negative=False, multiple=False, rank=2, dim=-1, height=1, width=1, values='ramp', seed=0)
    def op(x, first):
        return x[*before(p), first]
    return op
op = make_op()

constants = {"first": np.array([0, 0, 0], "int32").reshape((3,))}
example = [np.array([1], "float32").reshape((1, 1))]
feeds = example

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("first", torch.tensor(constants["first"]))
    def forward(self, x):
        return op(x=x, first=self.first)

model, args = Model().eval(), tuple(map(torch.tensor, example))
program = torch.export.export(model, args)
exported = torch.onnx.export(program, input_names=['x'], verbose=False)
serialised = exported.model_proto.SerializeToString()
import onnxruntime
session = onnxruntime.InferenceSession(serialised, providers=["CPUExecutionProvider"])
named = dict(zip(['x'], feeds))
outputs = session.run(None, {x.name: named[x.name] for x in session.get_inputs()})
