"""LiteRT, through its own interpreter. The converter is TensorFlow's."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from oracle.route import Backend, Job, Route, Stage
from oracle.stages import tf_model


def _load(flatbuffer: bytes, job: Job) -> Any:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    if job.output:
        Path(job.output, "model.tflite").write_bytes(flatbuffer)
    kernels = OpResolverType.AUTO if job.optimize else OpResolverType.BUILTIN_REF
    interpreter = Interpreter(model_content=flatbuffer, experimental_op_resolver_type=kernels)

    def details() -> list[dict[str, Any]]:
        if not interpreter.get_signature_list():
            both = interpreter.get_input_details(), interpreter.get_output_details()
            return [{each["name"]: each for each in listed} for listed in both]
        # Only for the names: its call fails as a whole if one output is empty. No runner may be
        # kept, or the interpreter refuses to allocate.
        runner = interpreter.get_signature_runner()
        return [runner.get_input_details(), runner.get_output_details()]

    inputs, names = details()[0], sorted(details()[1])
    job.output_names = names

    def read(output: dict[str, Any]) -> np.ndarray:
        # The Python binding cannot return an empty tensor, whose shape and dtype are all there is.
        if 0 in output["shape"]:
            return np.empty(output["shape"], output["dtype"])
        return interpreter.get_tensor(output["index"])

    def run(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        fed = {inputs[name]["index"]: a for name, a in zip(job.names, arrays, strict=True)}
        for index, array in fed.items():
            interpreter.resize_tensor_input(index, array.shape)
        interpreter.allocate_tensors()
        for index, array in fed.items():
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        outputs = details()[1]
        return [read(outputs[name]) for name in names]

    return run


LOAD = Stage(
    "load", _load, needs=("ai_edge_litert.interpreter",), component="ai-edge-litert", part="kernel"
)
BACKEND = Backend(
    "litert",
    (
        Route(
            "tf.tflite",
            "tf",
            (tf_model.FUNCTION, tf_model.TRACE, tf_model.TO_TFLITE, LOAD),
            tier="quick",
            lowers_to=tf_model.TFLITE_PRECISIONS,
        ),
    ),
    module="ai_edge_litert",
    requirement="pytest-op-oracle[litert]",
    label=lambda: "LiteRT",
    aliases=("tflite",),
)
