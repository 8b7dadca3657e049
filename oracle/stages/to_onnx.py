"""The three exporters to ONNX. Each writes a file, with inputs named as the feeds."""

import os
from pathlib import Path
from typing import Any

from oracle.route import Job, Stage
from oracle.stages.onnx_files import ONNX_FILE, save_onnx
from oracle.stages.tf_model import sortable_names, with_named_outputs
from oracle.stages.torch_model import dynamic_axes
from oracle.stages.torch_private import remember_onnx_registry

# The newest opset that tf2onnx supports; it defaults to an older one.
TF_OPSET = 18


def _from_program(program: Any, job: Job) -> str:
    import torch

    options: dict[str, Any] = {"input_names": job.names}
    if job.result_names:
        options["output_names"] = job.result_names
    if "setup" in job.settings and isinstance(job.converters, dict):
        options["custom_translation_table"] = job.converters
    exported = torch.onnx.export(program, verbose=False, optimize=job.optimize, **options)
    if job.is_of_a_model:
        from onnx_ir.passes.common import NameFixPass

        # The names that we ask for may be those that the exporter has given to other values.
        NameFixPass()(exported.model)
    onnx_file = save_onnx(exported.model, f"{job.folder}/model.onnx")
    return onnx_file


def _legacy(model: Any, job: Job) -> str:
    import torch

    args, onnx_file = tuple(map(torch.tensor, job.example)), f"{job.folder}/model.onnx"
    axes = {name: symbols for name, symbols in dynamic_axes(job).items() if symbols}
    # By default the exporter calls `train(False)`, which the module of an exported program refuses.
    modes = torch.onnx.TrainingMode
    mode = modes.EVAL if getattr(model, "training", True) else modes.PRESERVE
    torch.onnx.export(
        model,
        args,
        onnx_file,
        dynamo=False,
        input_names=job.names,
        output_names=job.result_names,
        dynamic_axes=axes,
        training=mode,
    )
    return onnx_file


def _from_tf(function: Any, job: Job) -> str:
    import tf2onnx

    # By default tf2onnx skips an optimiser that raises. In a pack, one case would then spare all
    # the others from that optimiser, and hide its bugs.
    # It takes any value of this variable for false.
    os.environ.pop("TF2ONNX_CATCH_ERRORS", None)
    if len(job.cases) > 1:
        os.environ["TF2ONNX_CATCH_ERRORS"] = "FALSE"
    if sortable_names(job):
        function = with_named_outputs(function, sortable_names(job))
    exported, _ = tf2onnx.convert.from_function(function, function.input_signature, opset=TF_OPSET)
    onnx_file = f"{job.folder}/model.onnx"
    Path(onnx_file).write_bytes(exported.SerializeToString())
    return onnx_file


FROM_PROGRAM = Stage(
    "convert",
    _from_program,
    needs=("onnx", "onnxscript"),
    kept=ONNX_FILE,
    component="onnxscript",
    part="exporter",
    optimiser="onnxscript",
    speed_up=remember_onnx_registry,
    gives="onnx",
)
LEGACY = Stage(
    "convert",
    _legacy,
    needs=("onnx",),
    component="torch",
    part="exporter",
    gives="onnx",
    kept=ONNX_FILE,
)
FROM_TF = Stage(
    "convert",
    _from_tf,
    needs=("onnx", "tf2onnx"),
    kept=ONNX_FILE,
    component="tf2onnx",
    part="exporter",
    gives="onnx",
)
