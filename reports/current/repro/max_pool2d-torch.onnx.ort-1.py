"""max_pool2d on torch.onnx.ort: value at run. Exits non-zero while the fault exists."""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
from numpy import inf, nan
import torch

def op(x):
    return torch.nn.functional.max_pool2d(x, 2, stride=1, padding=1)

example = [np.frombuffer(__import__("zlib").decompress(__import__("base64").b64decode("eJxdlYEVxCAIQ9nMATqUbOYADuVdlcC3957vWkUMSaRm3u2M+R/D8rffLdbWfzznfa89iBsR9663+3+vv3vnWr0jTvkUozMm8r5zjn1vDu2bVriJxZX37Dvn41m5vLDl3ojb9YgPDS+8G2c7WJKnEaMh3+arcpoV/uRlRG7VNiJfK5xZj/C97yPip95v7VIXcTWwV3lWnNOAo4Ejcjqh2UDtT6yv4nw/98DX4l3xK+apQYscwiiveAzlcvmgalXt0lZz1FacJi+z9EvvNuTPSJw7gUs8XN6JXOJW+VZ5OGM7/NiAWxqM0sSog7iWXvKi9opvqzuT9Rrx2H0/WMOCr6TPxFzut7oj6XHws5CvF9enDnhRGod+eWa3604kP899fuEHxga+7OYx9WZvUdwD7VqdeXSS5+VR+SbeO2Ox3+U91oI7gP7FnkJdUhvllP4Zi94g3olTPUW+7dD5QU9d91mpbdbN/gMv8rvgyoMeYVZ9tNv9jXjjOzB4cZl9V/sdNTpG9o/PvObEl7R33Gt5aljeSyduLy5TC/UO6a6zcl2aogcKN/PIr5zTP7+9HbHtE98/d3Ngv75XwtTsvmMD+ovrhXXNyePj4wV8j7Jug095x+lJcJT16Xu2oJnbdc/PD3it8KZHwrfJr+rUOQYP77gfi2KGeg==")), "float32").reshape((3, 3, 8, 8)).copy()]
feeds = example

class Model(torch.nn.Module):
    def forward(self, x):
        return op(x=x)

model, args = Model().eval(), tuple(map(torch.tensor, example))
program = torch.export.export(model, args)
exported = torch.onnx.export(program, input_names=['x'], verbose=False)
serialised = exported.model_proto.SerializeToString()
import onnxruntime
session = onnxruntime.InferenceSession(serialised, providers=["CPUExecutionProvider"])
named = dict(zip(['x'], feeds))
outputs = session.run(None, {x.name: named[x.name] for x in session.get_inputs()})
print("got", *outputs, sep="\n")
worst = outputs[0][(0, 0, 8, 0)].item()
assert np.isclose(worst, -inf, 0, 0, equal_nan=True), f"wrong value: {worst}"
