"""A Core ML package. It has no reference of its own, so it is held to its source."""

from typing import Any

import numpy as np

from oracle.backends import coreml
from oracle.core.model import Declared, Interface
from oracle.frameworks.formats import ModelFormat
from oracle.frameworks.probing.file_constants import summarised
from oracle.frameworks.vetting import mlpackage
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
    from oracle.quantised.mil_graph import precision_of

    def declared(var: Any) -> Declared:
        dtype = types.builtin_to_string(var.dtype)
        shape = [str(size) if types.symbolic.is_symbolic(size) else int(size) for size in var.shape]
        return Declared(DTYPES.get(dtype, dtype), shape)

    program = mil.load(path)
    main = program.functions["main"]
    inputs = {
        name: declared(var) for name, var in main.inputs.items() if not types.is_state(var.sym_type)
    }
    # The route takes any image's pixels as floats.
    images = image_inputs(path)
    inputs |= {name: Declared("float32", inputs[name].shape) for name in images}
    return Interface(
        inputs,
        {var.name: declared(var) for var in main.outputs},
        precision_of(program),
        images=images,
        constants=summarised(
            (op.op_type, np.asarray(var.val))
            for op in main.operations
            for var in op.inputs.values()
            if getattr(var, "val", None) is not None
        ),
    )


def _image_names(path: str) -> list[str]:
    import coremltools as ct

    inputs = ct.utils.load_spec(path).description.input
    return [each.name for each in inputs if each.type.HasField("imageType")]


def image_inputs(path: str) -> dict[str, tuple[list[float], list[float]]]:
    """For each image input, the scale and the bias of each channel, in the array's order.

    The file takes pixels, and gives `pixels * scale + bias` to what was the source model.
    """
    from oracle import mil

    if not (names := _image_names(path)):
        return {}
    main = mil.load(path).functions["main"]
    # Only their names tell the converter's ops from a `mul` or an `add` of the model's own.
    ops = {var.name: op for op in main.operations for var in op.outputs}

    def per_channel(name: str, suffix: str, absent: float) -> list[float]:
        values = np.ravel(ops[name + suffix].y.val if name + suffix in ops else absent)
        return [float(each) for each in np.broadcast_to(values, main.inputs[name].shape[-3])]

    return {
        name: (per_channel(name, "__scaled__", 1), per_channel(name, "__biased__", 0))
        for name in names
    }


FORMAT = ModelFormat(
    (".mlpackage",),
    "a Core ML package",
    "coremltools",
    # The converter's stage, which is the one before the runtime's.
    (coreml.BACKEND.routes[0].stages[-2],),
    load=_load,
    interface=_interface,
    vet=mlpackage.vet,
    backend="coreml",
    unknown_source="torch.",
    holds="Manifest.json",
)
