"""A program that `torch.export.save` wrote."""

import zipfile
from typing import Any

from oracle.errors import UsageError
from oracle.frameworks.formats import ModelFormat
from oracle.frameworks.graph import Graph
from oracle.route import Job
from oracle.stages import torch_model


def _load(path: str, job: Job) -> Any:
    import torch

    program = torch.export.load(path)
    return program


def _graph(path: str) -> Graph:
    from oracle.frameworks.torch_graph import TorchGraph

    if not zipfile.is_zipfile(path):
        raise UsageError(f"{path} is truncated, or was not written by torch.export.save")
    return TorchGraph(path)


FORMAT = ModelFormat(".pt2", "a torch.export program", "torch", torch_model.EXPORT, _load, _graph)
