"""The three exporters to ONNX. Each yields a serialised model, with inputs named as the feeds."""

import io
import os
from typing import Any

from oracle.route import Job, Stage
from oracle.stages.tf_model import signature
from oracle.stages.torch_model import tensors
from oracle.stages.torch_private import remember_onnx_registry

# The newest opset that tf2onnx supports; it defaults to an older one.
TF_OPSET = 18
CATCH = "TF2ONNX_CATCH_ERRORS"


def names(job: Job) -> list[str]:
    return [feed.name for feed in job.feeds]


def _from_program(program: Any, job: Job) -> bytes:
    import torch

    remember_onnx_registry()
    exported = torch.onnx.export(program, input_names=names(job), verbose=False)
    return exported.model_proto.SerializeToString()


def _from_program_script(job: Job) -> str:
    return (
        f"exported = torch.onnx.export(program, input_names={names(job)}, verbose=False)\n"
        "serialised = exported.model_proto.SerializeToString()"
    )


def _legacy_options(job: Job) -> dict[str, Any]:
    axes = {feed.name: feed.symbols for feed in job.feeds if feed.symbols}
    return {"dynamo": False, "input_names": names(job), "dynamic_axes": axes}


def _legacy(model: Any, job: Job) -> bytes:
    import torch

    file = io.BytesIO()
    torch.onnx.export(model, tensors(job.arrays(0)), file, **_legacy_options(job))
    return file.getvalue()


def _legacy_script(job: Job) -> str:
    options = ", ".join(f"{name}={value}" for name, value in _legacy_options(job).items())
    return (
        "import io\n"
        f"torch.onnx.export(model, args, file := io.BytesIO(), {options})\n"
        "serialised = file.getvalue()"
    )


def _from_tf(function: Any, job: Job) -> bytes:
    import tf2onnx

    # tf2onnx skips an optimiser that raises. In a pack, one case would then spare all the others
    # from that optimiser, and hide its bugs.
    os.environ.pop(CATCH, None)
    if len(job.cases) > 1:
        os.environ[CATCH] = "FALSE"
    model, _ = tf2onnx.convert.from_function(function, signature(job), opset=TF_OPSET)
    return model.SerializeToString()


FROM_PROGRAM = Stage(
    "convert", _from_program, _from_program_script, needs=("onnx", "onnxscript"), shared=True
)
LEGACY = Stage("convert", _legacy, _legacy_script, needs=("onnx",))
FROM_TF = Stage(
    "convert",
    _from_tf,
    "import tf2onnx\n"
    f"exported, _ = tf2onnx.convert.from_function(function, specs, opset={TF_OPSET})\n"
    "serialised = exported.SerializeToString()",
    needs=("onnx", "tf2onnx"),
    shared=True,
)
