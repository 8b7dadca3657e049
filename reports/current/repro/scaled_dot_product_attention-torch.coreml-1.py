"""scaled_dot_product_attention on torch.coreml: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import torch

def op(query, key, value, mask):
    return torch.nn.functional.scaled_dot_product_attention(query, key, value, mask)

constants = {"mask": np.array([True, True, False, False, True, False, True, True, True, False, True, False, True, False, False, False], "bool").reshape((4, 4))}
example = [
    np.array([-40.617977, 19.586899, -823.4724, -950.75323, -620.8099, -34.748688, 11.30396, -497.53455, 18.459358, 29.217945, -53.28231, 12.986892], "float32").reshape((3, 1, 4, 1)),  # query
    np.array([729.77606, -670.44476, -13.155998, 285.92484, 378.7742, 25.151876, -932.9028, 39.926884, -372.8767, 255.64845, 33.677296, 136.90964], "float32").reshape((3, 1, 4, 1)),  # key
    np.array([-10.719479, 77.38399, -558.69904, -361.66302, -284.8329, 14.478947, 87.869385, -74.78265, -196.18724, -39.878483, -189.98158, 723.0436], "float32").reshape((3, 1, 4, 1)),  # value
]
feeds = example

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mask", torch.tensor(constants["mask"]))
    def forward(self, query, key, value):
        return op(query=query, key=key, value=value, mask=self.mask)

model, args = Model().eval(), tuple(map(torch.tensor, example))
program = torch.jit.trace(model, args, strict=False)
import coremltools as ct
inputs = [ct.TensorType("query", [3, 1, 4, 1], np.float32), ct.TensorType("key", [3, 1, 4, 1], np.float32), ct.TensorType("value", [3, 1, 4, 1], np.float32)]
converted = ct.convert(program, inputs=inputs, minimum_deployment_target=ct.target.iOS17, compute_precision=ct.precision.FLOAT32)
import sys, zlib
if sys.platform != "darwin":
    print(mil := converted._mil_program)
    ops = [(op.op_type, [(k, np.asarray(getattr(v, 'val', None)).ravel()[:999].tolist()) for k, v in sorted(op.inputs.items())]) for op in mil.functions['main'].operations if op.op_type != 'const']
    same = zlib.crc32(repr(ops).encode()) == 4206466020
    problem = 'By the definitions of its ops, this MIL is wrong: output: 4 of 12 elements are wrong; at [0, 0, 2, 0] expected -558.699 ± 0.0016, got 77.38399'
    sys.exit(problem if same else print("The MIL has changed: run the oracle again."))
results = converted.predict({each.name: x for each, x in zip(inputs, feeds)})
outputs = [results[output.name] for output in converted.get_spec().description.output]
print("got", *outputs, sep="\n")
expected = np.array([77.38399, -10.719479, -558.69904, -10.719479, 14.478947, 87.869385, -284.8329, -284.8329, -39.878483, 723.0436, -196.18724, -196.18724], "float32").reshape((3, 1, 4, 1))
print("expected", expected, sep="\n")
worst = outputs[0][(0, 0, 2, 0)].item()
assert np.isclose(worst, -558.6990356445312, 0, 0.00162, equal_nan=True), f"wrong value: {worst}"
