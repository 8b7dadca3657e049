"""An ONNX model, from any exporter."""

from oracle.frameworks.formats import ModelFormat
from oracle.frameworks.graph import Graph
from oracle.route import Job
from oracle.stages import to_onnx


def _load(path: str, job: Job) -> bytes:
    import onnx

    serialised = onnx.load(path, format="protobuf").SerializeToString()
    return serialised


def _graph(path: str) -> Graph:
    from oracle.frameworks.onnx_graph import OnnxGraph

    return OnnxGraph(path)


FORMAT = ModelFormat(
    ".onnx", "an ONNX model", "onnx.reference", to_onnx.FROM_PROGRAM, _load, _graph, "torch."
)
