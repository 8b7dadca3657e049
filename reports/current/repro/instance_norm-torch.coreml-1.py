"""instance_norm on torch.coreml: error at convert. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def op(x, bias):
    return torch.nn.functional.instance_norm(x, None, None, None, bias, use_input_stats=True)

example = [
    np.array([1, 2], "float32").reshape((1, 1, 2)),  # x
    np.array([3], "float32").reshape((1,)),  # bias
]
feeds = example

class Model(torch.nn.Module):
    def forward(self, x, bias):
        return op(x=x, bias=bias)

model, args = Model().eval(), tuple(map(torch.tensor, example))
program = torch.jit.trace(model, args, strict=False)
import coremltools as ct
inputs = [ct.TensorType("x", [1, 1, 2], np.float32), ct.TensorType("bias", [1], np.float32)]
converted = ct.convert(program, inputs=inputs, minimum_deployment_target=ct.target.iOS17, compute_precision=ct.precision.FLOAT32)
results = converted.predict({each.name: x for each, x in zip(inputs, feeds)})
outputs = [results[output.name] for output in converted.get_spec().description.output]
