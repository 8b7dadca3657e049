"""A whole Keras model, as `model.save` writes it."""

from collections.abc import Mapping
from typing import Any

from oracle.errors import UsageError
from oracle.frameworks.formats import ModelFormat
from oracle.frameworks.formats.graph_def import takes_a_graph
from oracle.frameworks.source_model import SourceModel
from oracle.frameworks.vetting import Unsafe
from oracle.frameworks.vetting import keras as vetting
from oracle.stages import tf_model


def _needed_trust(path: str) -> bool:
    """A file that fails its vetting gets this far only with `--trust`."""
    try:
        vetting.vet(path)
    except Unsafe:
        return True
    return False


def _open(path: str) -> SourceModel:
    import keras

    from oracle.frameworks import tf_models

    if keras.backend.backend() != "tensorflow":
        raise UsageError("Keras models are checked on TensorFlow: set KERAS_BACKEND=tensorflow")
    model = keras.saving.load_model(path, compile=False, safe_mode=not _needed_trust(path))
    if not getattr(model, "inputs", None):
        raise UsageError(
            f"{path} does not state its inputs: pass module:function, which returns it with some"
        )
    given: Any = getattr(model, "input", None)
    keys = [*given] if isinstance(given, Mapping) else None
    tensors = (
        dict(given)
        if keys
        else dict(zip(tf_models.parameter_names(model), model.inputs, strict=True))
    )
    return tf_models.KerasModel(
        model, tf_models.keras_call(model, keys), tf_models.declared_by_specs(tensors)
    )


FORMAT = ModelFormat(
    (".keras", ".h5", ".hdf5"),
    "a Keras model",
    "keras",
    (tf_model.FUNCTION,),
    open=_open,
    vet=vetting.vet,
    offers=takes_a_graph,
)
