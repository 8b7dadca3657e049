"""group_norm on torch.coreml: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def op(x, weight, bias):
    return torch.nn.functional.group_norm(x, 2, weight, bias)

constants = {
    "weight": np.array([-31.638414, 44.503788, 83.702324, 212.0602, -12.006458, 21.236729], "float32").reshape((6,)),
    "bias": np.array([-116.97911, -13.413674, 91.31594, 278.42514, 203.5437, 12.680134], "float32").reshape((6,)),
}
example = [np.array([-943.2235, 626.421, -33.06625, -146.53284, 15.710368, -105.79293, -91.382645, 444.12717, -149.88364, -12.884311, -10.998155, 263.19943, 145.60478, -206.76483, 10.304277, -85.351654, -565.42566, 194.05463, 353.97745, 94.390305, -160.43488, 30.052467, 115.1623, -700.27686], "float32").reshape((1, 6, 1, 4))]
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
inputs = [ct.TensorType("x", [1, 6, 1, 4], np.float32)]
converted = ct.convert(program, inputs=inputs, minimum_deployment_target=ct.target.iOS17, compute_precision=ct.precision.FLOAT32)
import sys, zlib
if sys.platform != "darwin":
    print(mil := converted._mil_program)
    ops = [(op.op_type, [(k, np.asarray(getattr(v, 'val', None)).ravel()[:999].tolist()) for k, v in sorted(op.inputs.items())]) for op in mil.functions['main'].operations if op.op_type != 'const']
    same = zlib.crc32(repr(ops).encode()) == 3022792499
    problem = 'By the definitions of its ops, this MIL is wrong: output: 3 of 24 elements are wrong; at [0, 5, 0, 3] expected -33.10874 ± 0.0001, got -33.10851'
    sys.exit(problem if same else print("The MIL has changed: run the oracle again."))
results = converted.predict({each.name: x for each, x in zip(inputs, feeds)})
outputs = [results[output.name] for output in converted.get_spec().description.output]
print("got", *outputs, sep="\n")
expected = np.array([-36.595207, -172.0918, -115.16281, -105.36802, -10.045835, -24.799414, -23.04964, 41.974823, 59.8325, 91.11981, 91.55057, 154.17062, 429.58096, 176.14658, 332.26895, 263.47046, 223.9397, 193.01259, 186.5003, 197.07106, 5.7744765, 19.494717, 25.624926, -33.10874], "float32").reshape((1, 6, 1, 4))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 5, 0, 3)].item()
assert np.isclose(worst, -33.10874301040749, 0, 0.000103, equal_nan=True), f"wrong value: {worst}"
