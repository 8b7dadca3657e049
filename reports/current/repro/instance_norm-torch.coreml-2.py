"""instance_norm on torch.coreml: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def op(x, mean, var):
    return torch.nn.functional.instance_norm(x, mean, var, None, None, use_input_stats=False)

constants = {
    "mean": np.array([3], "float32").reshape((1,)),
    "var": np.array([5], "float32").reshape((1,)),
}
example = [np.array([1, 2], "float32").reshape((1, 1, 2))]
feeds = example

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.tensor(constants["mean"]))
        self.register_buffer("var", torch.tensor(constants["var"]))
    def forward(self, x):
        return op(x=x, mean=self.mean, var=self.var)

model, args = Model().eval(), tuple(map(torch.tensor, example))
program = torch.jit.trace(model, args, strict=False)
import coremltools as ct
inputs = [ct.TensorType("x", [1, 1, 2], np.float32)]
converted = ct.convert(program, inputs=inputs, minimum_deployment_target=ct.target.iOS17, compute_precision=ct.precision.FLOAT32)
import sys, zlib
if sys.platform != "darwin":
    print(mil := converted._mil_program)
    ops = [(op.op_type, [(k, np.asarray(getattr(v, 'val', None)).ravel()[:999].tolist()) for k, v in sorted(op.inputs.items())]) for op in mil.functions['main'].operations if op.op_type != 'const']
    same = zlib.crc32(repr(ops).encode()) == 2562973976
    problem = 'By the definitions of its ops, this MIL is wrong: output: 2 of 2 elements are wrong; at [0, 0, 1] expected -0.4472131 ± 1.6e-06, got 0.99998'
    sys.exit(problem if same else print("The MIL has changed: run the oracle again."))
results = converted.predict({each.name: x for each, x in zip(inputs, feeds)})
outputs = [results[output.name] for output in converted.get_spec().description.output]
print("got", *outputs, sep="\n")
expected = np.array([-0.8944263, -0.44721314], "float32").reshape((1, 1, 2))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 0, 1)].item()
assert np.isclose(worst, -0.4472131482870332, 0, 1.6e-06, equal_nan=True), f"wrong value: {worst}"
