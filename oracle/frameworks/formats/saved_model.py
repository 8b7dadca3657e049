"""A TensorFlow SavedModel, which is a folder. Its serving signature is what is checked."""

from oracle.frameworks.formats import ModelFormat
from oracle.frameworks.formats.graph_def import takes_a_graph
from oracle.frameworks.source_model import SourceModel
from oracle.frameworks.vetting import tensorflow as vetting
from oracle.stages import tf_model


def _open(path: str) -> SourceModel:
    from oracle.frameworks.tf_models import SavedModel

    return SavedModel(path)


FORMAT = ModelFormat(
    ("",),
    "a SavedModel",
    "tensorflow",
    (tf_model.FUNCTION,),
    open=_open,
    vet=vetting.vet_saved_model,
    offers=takes_a_graph,
    holds="saved_model.pb",
)
