"""An ONNX model, from any exporter."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from oracle.core.model import Interface
from oracle.frameworks import onnx_file
from oracle.frameworks.formats import ModelFormat
from oracle.frameworks.probing.file_constants import summarised
from oracle.frameworks.source_model import SourceModel
from oracle.frameworks.vetting import onnx as vetting
from oracle.quantised.onnx_graph import is_quantised
from oracle.route import Job
from oracle.stages import to_onnx


def _load(path: str, job: Job) -> bytes:
    import onnx

    serialised = onnx.load(path, format="protobuf").SerializeToString()
    return serialised


def _open(path: str) -> SourceModel:
    from oracle.frameworks.onnx_external import ExternalOnnxModel
    from oracle.frameworks.onnx_graph import OnnxModel

    if onnx_file.external_tensors(onnx_file.without_data(path)):
        return ExternalOnnxModel(path)
    return OnnxModel(path)


def _interface(path: str) -> Interface:
    from oracle.frameworks.onnx_graph import declared_by_value, inputs_of, read

    # First, so that a model that is too large is refused before its data is read.
    onnx_file.without_data(path)
    model = read(path)
    outputs = {
        each.name: declared_by_value(each) if each.type.tensor_type.HasField("shape") else None
        for each in model.graph.output
    }
    half = any(each.data_type == each.FLOAT16 for each in model.graph.initializer)
    constants = summarised(_constant_arguments(model.graph))
    return Interface(inputs_of(model), outputs, half, is_quantised(model), constants=constants)


def _constant_arguments(graph: Any) -> Iterator[tuple[str, np.ndarray]]:
    from onnx import numpy_helper

    stored = {each.name: each for each in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            stored[node.output[0]] = node.attribute[0].t
        elif node.op_type in ("Cast", "CastLike", "Identity") and node.input[0] in stored:
            stored[node.output[0]] = stored[node.input[0]]
        else:
            for name in filter(stored.__contains__, node.input):
                yield node.op_type, numpy_helper.to_array(stored[name])


FORMAT = ModelFormat(
    (".onnx",),
    "an ONNX model",
    "onnx.reference",
    (to_onnx.FROM_PROGRAM, to_onnx.LEGACY),
    load=_load,
    open=_open,
    vet=vetting.vet,
    interface=_interface,
    backend="onnxruntime",
    unknown_source="torch.",
)
