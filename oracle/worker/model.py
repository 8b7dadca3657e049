"""A worker's answers about a model. The model stays loaded between them."""

import functools
from pathlib import Path

from oracle.core.model import Piece
from oracle.errors import UsageError
from oracle.frameworks import torch_export
from oracle.frameworks.formats import format_of
from oracle.frameworks.graph import Graph
from oracle.generate import model_inputs
from oracle.judge.exceptions import summary
from oracle.worker import messages


def about_model(
    request: messages.Open | messages.RecordValues | messages.Cut,
) -> Piece | messages.Nodes | messages.BadModel:
    try:
        if isinstance(request, messages.Open):
            return _open(request)
        graph = _load(request.whole.file)
        graph.record_values(request.whole.case)
        if isinstance(request, messages.RecordValues):
            return messages.Nodes(graph.nodes)
        return graph.cut(request.places, request.folder, request.static, request.judged)
    except UsageError as error:
        return messages.BadModel(str(error))


def _open(request: messages.Open) -> Piece:
    file, given = request.model, request.inputs
    if not Path(file).is_file():
        module, example = torch_export.from_function(request.model, request.project)
        own, positional = torch_export.named(module, example)
        if given is not None:
            # The function's own inputs give names, dtypes and ranks; the sizes may be others.
            loose = {
                name: model_inputs.Declared(a.dtype.name, [f"{name}_{i}" for i in range(a.ndim)])
                for name, a in own.items()
            }
            own = model_inputs.checked(given, loose)
        file, given = f"{request.folder}/model.pt2", own
        torch_export.save(module, given, positional, request.dynamic, Path(file))
    graph = _load(file)
    ranks = {name: len(each.shape) for name, each in graph.declared.items()}
    for name, axes in model_inputs.dynamic_axes(request.dynamic, ranks).items():
        for axis in axes:
            if isinstance(graph.declared[name].shape[axis], int):
                raise UsageError(
                    f"dynamic: the model was exported with a fixed axis {axis} in {name!r}"
                )
    given = graph.example() if given is None else given
    whole = graph.whole(
        model_inputs.checked(given, graph.declared)
        if given is not None
        else model_inputs.random_inputs(graph.declared)
    )
    if given is None:
        whole.reference.notes.append(
            "the inputs are random floats, and 1 for integers: pass real ones"
        )
    return whole


@functools.cache
def _load(file: str) -> Graph:
    form = format_of(file)
    try:
        return form.graph(file)
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(f"cannot load {file} as {form.description}: {summary(error)}") from None
