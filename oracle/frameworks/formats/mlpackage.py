"""A Core ML package. It has no reference of its own, so it is held to its source."""

from typing import Any

from oracle.backends import coreml
from oracle.frameworks.formats import ModelFormat
from oracle.frameworks.interface import Interface
from oracle.generate.model_inputs import Declared
from oracle.route import Job

DTYPES = {"fp16": "float16", "fp32": "float32", "fp64": "float64"}


def _load(path: str, job: Job) -> Any:
    import coremltools as ct
    from coremltools.converters.mil.frontend.milproto import load as milproto

    converted = ct.models.MLModel(path, compute_units=ct.ComputeUnit.CPU_ONLY)
    spec = converted.get_spec()
    # A model that was read from disk lacks the program that a freshly converted one holds.
    converted._mil_program = milproto.load(
        spec, spec.specificationVersion, converted.weights_dir or ""
    )
    product = converted, None
    return product


def _interface(path: str) -> Interface:
    from coremltools.converters.mil.mil import types

    from oracle import mil

    def declared(var: Any) -> Declared:
        dtype = types.builtin_to_string(var.dtype)
        shape = [str(size) if types.symbolic.is_symbolic(size) else int(size) for size in var.shape]
        return Declared(DTYPES.get(dtype, dtype), shape)

    main = mil.load(path).functions["main"]
    return Interface(
        {name: declared(var) for name, var in main.inputs.items()},
        {var.name: declared(var) for var in main.outputs},
        any(var.dtype is types.fp16 for op in main.operations for var in op.outputs),
    )


FORMAT = ModelFormat(
    (".mlpackage",),
    "a Core ML package",
    "coremltools",
    # The converter's stage, which is the one before the runtime's.
    (coreml.BACKEND.routes[0].stages[-2],),
    load=_load,
    interface=_interface,
    backend="coreml",
    unknown_source="torch.",
    holds="Manifest.json",
)
