"""A program that `torch.export.save` wrote."""

from typing import Any

from oracle.frameworks.formats import ModelFormat
from oracle.frameworks.source_model import SourceModel
from oracle.frameworks.torch_libraries import load_program
from oracle.frameworks.vetting import pt2
from oracle.route import Job
from oracle.stages import torch_model


def _load(path: str, job: Job) -> Any:
    program = load_program(path)
    return program


def _open(path: str) -> SourceModel:
    from oracle.frameworks.torch_models import ExportedModel

    pt2.require_archive(path)
    return ExportedModel.load(path)


FORMAT = ModelFormat(
    (".pt2",),
    "a torch.export program",
    "torch",
    (torch_model.EXPORT,),
    load=_load,
    builder=torch_model.AS_MODULE,
    open=_open,
    vet=pt2.vet,
)
