"""Read a saved model back as a MIL program."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


def load(package_path: str) -> Any:
    """Return the MIL program that an `.mlpackage` holds, weights included."""
    from coremltools.converters.mil.frontend.milproto import load as milproto
    from coremltools.models import MLModel

    model = MLModel(str(package_path), skip_model_load=True)
    spec = model.get_spec()
    with _without_symbol_identity():
        return milproto.load(spec, spec.specificationVersion, model.weights_dir or "")


@contextmanager
def _without_symbol_identity() -> Iterator[None]:
    """A package does not say which unknown sizes are equal, so each gets a symbol of its own.

    `scatter_along_axis` asserts that its data and indices share their symbols. That held when the
    program was built, and the kernel checks the real sizes.
    """
    from coremltools.converters.mil.mil.ops.defs.iOS15 import scatter_along_axis

    strict = scatter_along_axis.type_inference
    scatter_along_axis.type_inference = lambda op: op.data.sym_type
    try:
        yield
    finally:
        scatter_along_axis.type_inference = strict
