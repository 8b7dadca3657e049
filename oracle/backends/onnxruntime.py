"""ONNX Runtime on the CPU."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oracle.backends import onnxruntime_lossy as lossy
from oracle.core.calling import Ports
from oracle.route import Backend, Job, Lowering, Route, Runner, Stage
from oracle.stages import tf_model, to_onnx, torch_model
from oracle.stages.onnx_files import save_onnx


def _load(onnx_file: str, job: Job) -> Any:
    import onnxruntime

    if job.output:
        import onnx_ir

        onnx_file = save_onnx(onnx_ir.load(onnx_file, "protobuf"), f"{job.output}/model.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    if not job.optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(onnx_file, options, ["CPUExecutionProvider"])
    job.output_names = [output.name for output in session.get_outputs()]
    # The legacy exporter drops inputs that the graph does not use.
    used = [each.name for each in session.get_inputs()]

    def run(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        named = dict(zip(job.names, arrays, strict=True))
        return session.run(None, {name: named[name] for name in used})

    return Runner(run, ports=Ports.by_name(job.names, used, job.output_names))


def _load_plainly(onnx_file: str, job: Job) -> Any:
    import onnxruntime

    session = onnxruntime.InferenceSession(onnx_file, providers=["CPUExecutionProvider"])

    def run(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        named = dict(zip(job.names, arrays, strict=True))
        return session.run(None, {each.name: named[each.name] for each in session.get_inputs()})

    return run


def _open_file(folder: str) -> Any:
    import onnxruntime

    session = onnxruntime.InferenceSession(
        f"{folder}/model.onnx", providers=["CPUExecutionProvider"]
    )
    names = [each.name for each in session.get_outputs()]
    return lambda feeds: dict(zip(names, session.run(None, feeds), strict=True))


LOAD = Stage(
    "load",
    _load,
    needs=("onnxruntime",),
    component="onnxruntime",
    part="kernel",
    optimiser="onnxruntime",
    takes="onnx",
    plainly=_load_plainly,
)


def _route(name: str, source: Any, *exporting: Stage, tier: Any = "quick") -> Route:
    lowering = Lowering(
        lossy.SCHEMES,
        (*exporting, lossy.LOWER, LOAD),
        reading=lossy.READ,
        cells=lossy.CELLS,
        starts_from=".onnx",
    )
    return Route(name, source, (*exporting, LOAD), tier=tier, lowering=lowering)


BACKEND = Backend(
    "onnxruntime",
    (
        _route(
            "torch.onnx.ort", "torch", torch_model.MODULE, torch_model.EXPORT, to_onnx.FROM_PROGRAM
        ),
        _route("torch.onnx-legacy.ort", "torch", torch_model.MODULE, to_onnx.LEGACY, tier="full"),
        _route("tf.onnx.ort", "tf", tf_model.FUNCTION, tf_model.TRACE, to_onnx.FROM_TF),
    ),
    module="onnxruntime",
    requirement="pytest-op-oracle[onnxruntime]",
    label=lambda: "ONNX Runtime",
    aliases=("ort",),
    settings=("scheme", "float32", "simplify"),
    boilerplate=r"Load model from .*? failed:",
    open_file=_open_file,
    suffixes=(".onnx", ".onnx.data"),
)
