"""An exported program as a TFLite flatbuffer, by `litert-torch`."""

import inspect
from typing import Any

from oracle.route import Job, Stage
from oracle.stages.tf_model import TFLITE_FILE, sortable_names
from oracle.stages.torch_model import dynamic_axes


def _convert(program: Any, job: Job) -> bytes:
    import litert_torch
    import torch

    class Named(torch.nn.Module):
        """The converter names inputs after keywords, and outputs after the keys of a dict."""

        def __init__(self) -> None:
            super().__init__()
            self.inner, self.training = program.module(check_guards=False), False

        def forward(self, **named: Any) -> dict[str, Any]:
            args, keywords = program.call_spec.in_spec.unflatten([*named.values()])
            results = program.call_spec.out_spec.flatten_up_to(self.inner(*args, **keywords))
            results = [each for each in results if each is not None]
            keys = sortable_names(job) or [f"output_{index:03}" for index in range(len(results))]
            return dict(zip(keys, results, strict=True))

    inputs = dict(zip(job.names, map(torch.tensor, job.example), strict=True))
    # torch.export cannot give dynamic sizes to `**named`, so each input becomes a parameter.
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [inspect.Parameter(name, kind) for name in ("self", *inputs)]
    Named.forward.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    shapes = None
    if job.symbols:
        axes = dynamic_axes(job).items()
        shapes = {name: dict.fromkeys(own, torch.export.Dim.DYNAMIC) for name, own in axes}
    flatbuffer = litert_torch.convert(Named(), (), inputs, dynamic_shapes=shapes).model_content()
    return flatbuffer


TO_TFLITE = Stage(
    "convert",
    _convert,
    needs=("litert_torch",),
    component="litert-torch",
    part="converter",
    kept=TFLITE_FILE,
)
