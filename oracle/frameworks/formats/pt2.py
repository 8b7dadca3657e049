"""A program that `torch.export.save` wrote."""

import zipfile
from typing import Any

from oracle.errors import UsageError
from oracle.frameworks.formats import ModelFormat
from oracle.frameworks.source_model import SourceModel
from oracle.route import Job
from oracle.stages import torch_model


def _load(path: str, job: Job) -> Any:
    import torch

    program = torch.export.load(path)
    return program


def _open(path: str) -> SourceModel:
    from oracle.frameworks.torch_models import ExportedModel

    if not zipfile.is_zipfile(path):
        raise UsageError(f"{path} is truncated, or was not written by torch.export.save")
    return ExportedModel(path)


FORMAT = ModelFormat(
    (".pt2",),
    "a torch.export program",
    "torch",
    (torch_model.EXPORT,),
    load=_load,
    builder=torch_model.AS_MODULE,
    open=_open,
)
