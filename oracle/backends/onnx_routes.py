"""The routes that reach a runtime other than ONNX Runtime's CPU through an ONNX file."""

from typing import Any, Literal

from oracle.backends.onnxruntime_lossy import HALVES, LOWER
from oracle.route import Lowering, Route, Stage
from oracle.stages import tf_model, to_onnx, torch_model

EXPORTING = {
    "torch": (torch_model.MODULE, torch_model.EXPORT, to_onnx.FROM_PROGRAM),
    "tf": (tf_model.FUNCTION, tf_model.TRACE, to_onnx.FROM_TF),
}


def onnx_route(
    runtime: str, source: Literal["torch", "tf"], later: tuple[Stage, ...], **fields: Any
) -> Route:
    """`later` are the stages after the exporter. The file is lowered as it is for ONNX Runtime."""
    lowering = Lowering(
        HALVES,
        (*EXPORTING[source], LOWER, *later),
        reader=f"{source}.onnx.ort",
        needs=dict.fromkeys(HALVES, ("onnxruntime", "pip install onnxruntime")),
    )
    stages = (*EXPORTING[source], *later)
    return Route(f"{source}.onnx.{runtime}", source, stages, lowering=lowering, **fields)
