"""An ONNX model, from any exporter."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from oracle.core.model import Interface
from oracle.frameworks.formats import ModelFormat
from oracle.frameworks.probing.file_constants import summarised
from oracle.frameworks.source_model import SourceModel
from oracle.frameworks.vetting import onnx as vetting
from oracle.quantised.onnx_graph import precision_of
from oracle.stages import to_onnx
from oracle.stages.onnx_files import ONNX_FILE


def _open(path: str) -> SourceModel:
    from oracle.frameworks.onnx_graph import OnnxModel

    return OnnxModel(path)


def _interface(path: str) -> Interface:
    from oracle.frameworks.onnx_graph import declared_by_value, inputs_of, read

    model = read(path)
    outputs = {
        each.name: None if each.shape is None else declared_by_value(each)
        for each in model.graph.outputs
    }
    constants = summarised(_constant_arguments(model.graph))
    return Interface(inputs_of(model), outputs, precision_of(model), constants=constants)


def _constant_arguments(graph: Any) -> Iterator[tuple[str, np.ndarray]]:
    from onnx_ir.convenience import get_const_tensor

    for node in graph.all_nodes():
        for value in filter(None, node.inputs):
            while value.producer() and value.producer().op_type in ("Cast", "CastLike", "Identity"):
                value = value.producer().inputs[0]
            tensor = get_const_tensor(value)
            if tensor is not None and tensor.numpy().dtype.kind in "fiub":
                yield node.op_type, tensor.numpy()


FORMAT = ModelFormat(
    (".onnx",),
    "an ONNX model",
    "onnx.reference",
    (to_onnx.FROM_PROGRAM, to_onnx.LEGACY),
    load=ONNX_FILE.load,
    open=_open,
    vet=vetting.vet,
    interface=_interface,
    backend="onnxruntime",
    second_opinion="torch.onnx.ort",
    unknown_source="torch.",
)
