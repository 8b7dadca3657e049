"""group_norm on torch.coreml: error at convert. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def op(x):
    return torch.nn.functional.group_norm(x, 1, None, None)

example = [np.array([1, 2, 3, 4], "float32").reshape((2, 1, 2))]
feeds = example

class Model(torch.nn.Module):
    def forward(self, x):
        return op(x=x)

model, args = Model().eval(), tuple(map(torch.tensor, example))
program = torch.jit.trace(model, args, strict=False)
import coremltools as ct
batch = ct.RangeDim(1, 65536, default=2)
inputs = [ct.TensorType("x", [batch, 1, 2], np.float32)]
converted = ct.convert(program, inputs=inputs, minimum_deployment_target=ct.target.iOS17, compute_precision=ct.precision.FLOAT32)
results = converted.predict({each.name: x for each, x in zip(inputs, feeds)})
outputs = [results[output.name] for output in converted.get_spec().description.output]
