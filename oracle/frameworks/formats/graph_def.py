"""A frozen TensorFlow graph. Every TensorFlow model reaches a route in this form."""

from pathlib import Path
from typing import Any

from oracle.errors import UsageError
from oracle.frameworks.formats import ModelFormat
from oracle.frameworks.source_model import SourceModel
from oracle.frameworks.vetting import tensorflow as vetting
from oracle.route import Job, Route
from oracle.stages import tf_model


def takes_a_graph(route: Route) -> bool:
    return tf_model.FUNCTION in route.stages and not route.eager


def _load(path: str, job: Job) -> Any:
    import pathlib

    import tensorflow as tf

    graph = tf.compat.v1.GraphDef.FromString(pathlib.Path(path).read_bytes())
    inputs = [node.name for node in graph.node if node.op == "Placeholder"]
    outputs = [f"{node.name}:0" for node in graph.node if node.name.startswith("outputs/")]

    def model(*feeds: Any) -> Any:
        given = dict(zip(inputs, feeds, strict=True))
        return tf.graph_util.import_graph_def(graph, given, outputs, name="frozen")

    return model


def _open(path: str) -> SourceModel:
    import tensorflow as tf

    from oracle.frameworks.tf_models import FrozenModel

    vetting.require_whole(path)
    definition = tf.compat.v1.GraphDef.FromString(Path(path).read_bytes())
    if not any(node.op == "Placeholder" for node in definition.node):
        raise UsageError(f"{path} is not a frozen TensorFlow graph: it has no input")
    return FrozenModel(definition)


FORMAT = ModelFormat(
    (".pb",),
    "a TensorFlow graph",
    "tensorflow",
    (tf_model.FUNCTION,),
    load=_load,
    open=_open,
    vet=vetting.vet_graph,
    offers=takes_a_graph,
)
