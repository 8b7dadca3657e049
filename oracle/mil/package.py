"""Read a saved model back as a MIL program."""

from typing import Any


def load(package_path: str) -> Any:
    """Return the MIL program that an `.mlpackage` holds, weights included."""
    from coremltools.converters.mil.frontend.milproto import load as milproto
    from coremltools.models import MLModel

    model = MLModel(str(package_path), skip_model_load=True)
    spec = model.get_spec()
    return milproto.load(spec, spec.specificationVersion, model.weights_dir or "")
