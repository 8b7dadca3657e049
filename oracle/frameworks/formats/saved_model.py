"""A TensorFlow SavedModel, which is a folder. Its serving signature is what is checked."""

from typing import Any

from oracle.errors import UsageError
from oracle.frameworks.formats import ModelFormat
from oracle.frameworks.formats.graph_def import takes_a_graph
from oracle.frameworks.source_model import SourceModel
from oracle.frameworks.vetting import tensorflow as vetting
from oracle.stages import tf_model

SERVING = "serving_default"


def _open(path: str) -> SourceModel:
    import tensorflow as tf

    from oracle.frameworks import tf_models

    loaded = tf.saved_model.load(path)
    names = [SERVING] if SERVING in loaded.signatures else [*loaded.signatures]
    if len(names) != 1:
        raise UsageError(f"{path} has no {SERVING} signature: save it with `signatures=`")
    specs = dict(sorted(loaded.signatures[names[0]].structured_input_signature[1].items()))

    def call(*feeds: Any) -> Any:
        # Through `loaded`, since the signature does not keep the variables alive.
        return loaded.signatures[names[0]](**dict(zip(specs, feeds, strict=True)))

    return tf_models.TfModel(call, tf_models.declared_by_specs(specs))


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
