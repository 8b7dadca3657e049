"""The three exporters to ONNX. Each yields a serialised model, with inputs named as the feeds."""

import io
import os
from typing import Any

from oracle.route import Job, Stage
from oracle.stages.torch_model import dynamic_axes
from oracle.stages.torch_private import remember_onnx_registry

# The newest opset that tf2onnx supports; it defaults to an older one.
TF_OPSET = 18


def _from_program(program: Any, job: Job) -> bytes | str:
    import torch

    exported = torch.onnx.export(
        program, input_names=job.names, verbose=False, optimize=job.optimize
    )
    if job.onnx_file:
        serialised = f"{job.output}/model.onnx" if job.output else f"{job.folder}/model.onnx"
        exported.save(serialised, external_data=True)
    else:
        serialised = exported.model_proto.SerializeToString()
    return serialised


def _legacy(model: Any, job: Job) -> bytes:
    import torch

    args, file = tuple(map(torch.tensor, job.example)), io.BytesIO()
    axes = {name: symbols for name, symbols in dynamic_axes(job).items() if symbols}
    # By default the exporter calls `train(False)`, which the module of an exported program refuses.
    modes = torch.onnx.TrainingMode
    mode = modes.EVAL if getattr(model, "training", True) else modes.PRESERVE
    torch.onnx.export(
        model, args, file, dynamo=False, input_names=job.names, dynamic_axes=axes, training=mode
    )
    serialised = file.getvalue()
    return serialised


def _from_tf(function: Any, job: Job) -> bytes:
    import tf2onnx

    # By default tf2onnx skips an optimiser that raises. In a pack, one case would then spare all
    # the others from that optimiser, and hide its bugs.
    # It takes any value of this variable for false.
    os.environ.pop("TF2ONNX_CATCH_ERRORS", None)
    if len(job.cases) > 1:
        os.environ["TF2ONNX_CATCH_ERRORS"] = "FALSE"
    exported, _ = tf2onnx.convert.from_function(function, function.input_signature, opset=TF_OPSET)
    serialised = exported.SerializeToString()
    return serialised


FROM_PROGRAM = Stage(
    "convert",
    _from_program,
    needs=("onnx", "onnxscript"),
    shared=True,
    component="onnxscript",
    part="exporter",
    optimiser="onnxscript",
    speed_up=remember_onnx_registry,
)
LEGACY = Stage("convert", _legacy, needs=("onnx",), component="torch", part="exporter")
FROM_TF = Stage(
    "convert",
    _from_tf,
    needs=("onnx", "tf2onnx"),
    shared=True,
    component="tf2onnx",
    part="exporter",
)
