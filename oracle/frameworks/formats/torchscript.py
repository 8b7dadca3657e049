"""A traced or scripted module that `torch.jit.save` wrote."""

from typing import Any

from oracle.frameworks.formats import ModelFormat
from oracle.frameworks.source_model import SourceModel
from oracle.frameworks.torch_libraries import load_script
from oracle.frameworks.vetting import torchscript
from oracle.route import Job
from oracle.stages import to_onnx, torch_model


def _load(path: str, job: Job) -> Any:
    program = load_script(path)
    return program


def _open(path: str) -> SourceModel:
    from oracle.frameworks.torch_models import ScriptModel

    torchscript.require_torchscript(path)
    return ScriptModel(path)


FORMAT = ModelFormat(
    (".pt", ".pth", ".ts", ".torchscript"),
    "a TorchScript module",
    "torch",
    (torch_model.TRACE, torch_model.MODULE),
    load=_load,
    open=_open,
    vet=torchscript.vet,
    offers=lambda route: bool({torch_model.TRACE, to_onnx.LEGACY} & {*route.stages}),
)
