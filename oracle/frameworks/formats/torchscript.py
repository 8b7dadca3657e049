"""A traced or scripted module that `torch.jit.save` wrote."""

import zipfile
from typing import Any

from oracle.errors import UsageError
from oracle.frameworks.formats import ModelFormat
from oracle.frameworks.source_model import SourceModel
from oracle.route import Job
from oracle.stages import to_onnx, torch_model


def _load(path: str, job: Job) -> Any:
    import torch

    program = torch.jit.load(path, map_location="cpu")
    return program


def _open(path: str) -> SourceModel:
    from oracle.frameworks.torch_models import ScriptModel

    if not zipfile.is_zipfile(path):
        raise UsageError(f"{path} is truncated, or was not written by torch.jit.save")
    with zipfile.ZipFile(path) as archive:
        if not any(name.endswith("/constants.pkl") for name in archive.namelist()):
            raise UsageError(
                f"{path} was not written by torch.jit.save. For the weights that torch.save "
                "wrote, pass module:function, which loads them into the module"
            )
    return ScriptModel(path)


FORMAT = ModelFormat(
    (".pt", ".pth", ".ts", ".torchscript"),
    "a TorchScript module",
    "torch",
    (torch_model.TRACE, torch_model.MODULE),
    load=_load,
    open=_open,
    offers=lambda route: bool({torch_model.TRACE, to_onnx.LEGACY} & {*route.stages}),
)
