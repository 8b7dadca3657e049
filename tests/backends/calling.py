"""Run a model's file through a route, in this process, as a worker would."""

import gc
import os

import numpy as np

from oracle.core.case import Case
from oracle.worker.messages import ModelFile, Run
from oracle.worker.run_route import run_route

os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
CHANNELS_LAST = [0, 2, 3, 1]


def numbers(*shape):
    """Small integers, whose sums and products every kernel computes exactly."""
    return np.arange(1, 1 + np.prod(shape), dtype="float32").reshape(shape)


def case_of(*runs, **fields):
    return Case({"precision": "float32"}, {}, list(runs), **fields)


def run_file(path, route, case, **options):
    thresholds = gc.get_threshold()
    try:
        return run_route(Run(ModelFile(str(path)), route, [case], **options), lambda progress: None)
    finally:
        # A worker tunes the collector for itself.
        gc.unfreeze()
        gc.set_threshold(*thresholds)


def exported(folder, model, *args, dynamic=None):
    """The path of a saved program. `dynamic` has the dynamic axis of each argument."""
    import torch

    class Function(torch.nn.Module):
        def forward(self, *tensors):
            return model(*tensors)

    shapes = torch.export.ShapesCollection()
    tensors = tuple(map(torch.tensor, args))
    for tensor, axis in zip(tensors, dynamic or (), strict=False):
        shapes[tensor] = {axis: torch.export.Dim.DYNAMIC}
    module = model if isinstance(model, torch.nn.Module) else Function()
    program = torch.export.export(module, tensors, dynamic_shapes=shapes)
    torch.export.save(program, folder / "source.pt2")
    return folder / "source.pt2"


def assert_gives(result, *runs, tolerance=0):
    """Each of `runs` is the list of one run's right outputs."""
    assert result.failure is None, result.failure
    for outputs, expected in zip(result.runs, runs, strict=True):
        for got, want in zip(outputs, expected, strict=True):
            assert got.failure is None, got.failure
            np.testing.assert_allclose(got.array, want, rtol=0, atol=tolerance, strict=True)
