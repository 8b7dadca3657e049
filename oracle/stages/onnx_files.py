"""An ONNX model goes from stage to stage as a file, which has no limit on its size.

Scripts hold these functions too.
"""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from oracle.route import Job, Kept, Stage

# Bytes of weights above which they go to a file of their own, which saves several copies of them.
EXTERNAL_ABOVE = 2**27
# Elements of a tensor that shape inference may need to read.
SMALL_TENSOR = 1024


def save_onnx(model: Any, path: str, external_above: int = EXTERNAL_ABOVE) -> str:
    """`model` is an `onnx_ir.Model`. Large weights go beside it, with `.data` added to its name."""
    import onnx_ir

    weights = [each.const_value for graph in model.graphs() for each in graph.initializers.values()]
    if sum(each.nbytes for each in weights) > external_above:
        data, small = f"{os.path.basename(path)}.data", 8 * SMALL_TENSOR
        onnx_ir.save(
            model, path, external_data=data, size_threshold_bytes=small, convert_attributes=True
        )
    else:
        onnx_ir.save(onnx_ir.external_data.load_to_model(model), path)
    return path


def with_shapes(model: Any) -> Any:
    """A copy of a `ModelProto`. Inference takes at most 2 GB, so it gets no large weights."""
    import onnx

    def without(message: Any, name: str) -> dict[str, Any]:
        return {field.name: value for field, value in message.ListFields() if field.name != name}

    graph = onnx.GraphProto(**without(model.graph, "initializer"))
    for each in model.graph.initializer:
        stub = onnx.TensorProto(name=each.name, dims=each.dims, data_type=each.data_type)
        stub.data_location = stub.EXTERNAL
        graph.initializer.append(stub if math.prod(each.dims) > SMALL_TENSOR else each)
    light = onnx.ModelProto(graph=graph, **without(model, "graph"))
    inferred = onnx.shape_inference.infer_shapes(light, data_prop=True)
    for stub, each in zip(inferred.graph.initializer, model.graph.initializer, strict=True):
        stub.CopyFrom(each)
    return inferred


def _keep(onnx_file: str, path: str, job: Job) -> None:
    import onnx

    model = onnx.load(onnx_file, format="protobuf")
    # The exporter's notes are most of a small file, and name the folders of this machine.
    for graph in (model.graph, *model.functions):
        _clear_notes(graph)
    Path(path).write_bytes(model.SerializeToString())


def _clear_notes(graph: Any) -> None:
    graph.ClearField("metadata_props")
    for node in graph.node:
        node.ClearField("metadata_props")
        node.ClearField("doc_string")
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _clear_notes(attribute.g)


def _as_given(path: str, job: Job) -> str:
    onnx_file = path
    return onnx_file


ONNX_FILE = Kept("model.onnx", _keep, _as_given)


def _serialise(onnx_file: str, job: Job) -> bytes:
    import onnx

    serialised = onnx.load(onnx_file, format="protobuf").SerializeToString()
    return serialised


def _write(serialised: bytes, job: Job) -> str:
    onnx_file = f"{job.folder}/given.onnx"
    Path(onnx_file).write_bytes(serialised)
    return onnx_file


def with_handovers(stages: Sequence[Stage], given: str = "") -> Iterator[Stage]:
    """A stage that does not say that it takes or gives a file has a serialised model instead.

    `given` is what the first stage gets, as `Stage.gives` says it.
    """
    for stage in stages:
        if (given == "onnx") != (stage.takes == "onnx"):
            run = _serialise if given == "onnx" else _write
            yield replace(stage, run=run, script=None, shared=False, kept=None)
        yield stage
        given = stage.gives
