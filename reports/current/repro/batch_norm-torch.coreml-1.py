"""batch_norm on torch.coreml: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def op(x, weight, bias):
    return torch.nn.functional.batch_norm(x, None, None, weight, bias, training=True)

constants = {
    "weight": np.array([0.0, 1, 1.5], "float32").reshape((3,)),
    "bias": np.array([-3, -0.5, 2.5], "float32").reshape((3,)),
}
example = [np.array([0.0, 0.0, 3, 6, -1, 1, 3, 0.5, 0.0, -1.5, -0.5, -0.5, 1, -0.5, -1, -3, 6, 0.5, -0.5, 1.5, 1, 1.5, 1, -3, 1.5, 3, -0.0, 0.5, -0.5, 1.5, 1, -0.5, 1, 0.0, -1.5, 3, 1, -3, 0.0, -2.5, 0.5, 0.5], "float32").reshape((1, 3, 2, 7))]
feeds = example

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("weight", torch.tensor(constants["weight"]))
        self.register_buffer("bias", torch.tensor(constants["bias"]))
    def forward(self, x):
        return op(x=x, weight=self.weight, bias=self.bias)

model, args = Model().eval(), tuple(map(torch.tensor, example))
program = torch.jit.trace(model, args, strict=False)
import coremltools as ct
inputs = [ct.TensorType("x", [1, 3, 2, 7], np.float32)]
converted = ct.convert(program, inputs=inputs, minimum_deployment_target=ct.target.iOS17, compute_precision=ct.precision.FLOAT32)
import sys, zlib
if sys.platform != "darwin":
    print(mil := converted._mil_program)
    ops = [(op.op_type, [(k, np.asarray(getattr(v, 'val', None)).ravel()[:999].tolist()) for k, v in sorted(op.inputs.items())]) for op in mil.functions['main'].operations if op.op_type != 'const']
    same = zlib.crc32(repr(ops).encode()) == 270565386
    problem = 'By the definitions of its ops, this MIL is wrong: output: 12 of 42 elements are wrong; at [0, 2, 1, 2] expected -0.4780228 ± 5.9e-06, got -0.4780078'
    sys.exit(problem if same else print("The MIL has changed: run the oracle again."))
results = converted.predict({each.name: x for each, x in zip(inputs, feeds)})
outputs = [results[output.name] for output in converted.get_spec().description.output]
print("got", *outputs, sep="\n")
expected = np.array([-3, -3, -3, -3, -3, -3, -3, -3, -3, -3, -3, -3, -3, -3, -1.2470045, -2.1564014, 1.9358842, -0.5649569, -1.0196553, -0.11025852, -0.3376077, -0.11025852, -0.3376077, -2.1564014, -0.11025852, 0.5717891, -0.7923061, -0.5649569, 1.9744666, 3.936458, 3.4459603, 1.9744666, 3.4459603, 2.4649644, 0.9934708, 5.407952, 3.4459603, -0.47802284, 2.4649644, 0.012475044, 2.9554622, 2.9554622], "float32").reshape((1, 3, 2, 7))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 2, 1, 2)].item()
assert np.isclose(worst, -0.4780228349470369, 0, 5.92e-06, equal_nan=True), f"wrong value: {worst}"
