"""A worker's answers about a model. The model stays loaded between them."""

import functools
import zipfile
from pathlib import Path

from oracle.check import data, export, inputs
from oracle.check.graph import Graph
from oracle.errors import UsageError
from oracle.worker.blame import summary


def answer(request: data.Open | data.Survey | data.Cut) -> data.Piece | data.Nodes | data.Refusal:
    try:
        if isinstance(request, data.Open):
            return _open(request)
        graph = _load(request.whole.file)
        graph.survey(request.whole.case)
        if isinstance(request, data.Survey):
            return data.Nodes(graph.nodes)
        return graph.cut(request.places, request.folder, request.static, request.judged)
    except UsageError as error:
        return data.Refusal(str(error))


def _open(request: data.Open) -> data.Piece:
    file, given = request.model, request.inputs
    if not Path(file).is_file():
        module, example = export.from_function(request.model, request.project)
        own, positional = export.named(module, example)
        if given is not None:
            # The function's own inputs give names, dtypes and ranks; the sizes may be others.
            loose = {
                name: inputs.Declared(a.dtype.name, [f"{name}_{i}" for i in range(a.ndim)])
                for name, a in own.items()
            }
            own = inputs.checked(given, loose)
        file, given = f"{request.folder}/model.pt2", own
        export.save(module, given, positional, request.dynamic, Path(file))
    graph = _load(file)
    ranks = {name: len(each.shape) for name, each in graph.declared.items()}
    for name, axes in inputs.dynamic_axes(request.dynamic, ranks).items():
        for axis in axes:
            if isinstance(graph.declared[name].shape[axis], int):
                raise UsageError(
                    f"dynamic: the model was exported with a fixed axis {axis} in {name!r}"
                )
    given = graph.example() if given is None else given
    whole = graph.whole(
        inputs.checked(given, graph.declared)
        if given is not None
        else inputs.invented(graph.declared)
    )
    if given is None:
        whole.truth.notes.append("the inputs are random floats, and 1 for integers: pass real ones")
    return whole


@functools.cache
def _load(file: str) -> Graph:
    try:
        if file.lower().endswith(".onnx"):
            from oracle.check.onnx_graph import OnnxGraph

            return OnnxGraph(file)
        from oracle.check.torch_graph import TorchGraph

        if not zipfile.is_zipfile(file):
            raise UsageError(f"{file} is truncated, or was not written by torch.export.save")
        return TorchGraph(file)
    except UsageError:
        raise
    except Exception as error:
        kind = "an ONNX model" if file.lower().endswith(".onnx") else "a torch.export program"
        raise UsageError(f"cannot load {file} as {kind}: {summary(error)}") from None
