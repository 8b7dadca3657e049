"""ONNX Runtime's WebGPU provider. Another provider would be a module like this one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oracle.backends.onnx_routes import onnx_route
from oracle.backends.onnxruntime_placement import ask_for_placement, placements
from oracle.core.calling import Ports
from oracle.judge.devices import WEBGPU
from oracle.route import Backend, Job, Runner, Stage
from oracle.stages.onnx_files import save_onnx


def options_for_webgpu() -> Any:
    import onnxruntime
    import onnxruntime_ep_webgpu as webgpu

    def devices() -> list[Any]:
        return [x for x in onnxruntime.get_ep_devices() if x.ep_name == webgpu.get_ep_name()]

    if not devices():
        onnxruntime.register_execution_provider_library("webgpu", webgpu.get_library_path())
    options = onnxruntime.SessionOptions()
    options.add_provider_for_devices(devices()[:1], {})
    return options


def _load(onnx_file: str, job: Job) -> Any:
    import onnxruntime

    if job.output:
        import onnx_ir

        onnx_file = save_onnx(onnx_ir.load(onnx_file, "protobuf"), f"{job.output}/model.onnx")
    options = options_for_webgpu()
    options.intra_op_num_threads = 1
    if not job.optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if not job.is_repro:
        ask_for_placement(options, job.folder)
    # By default an error of the provider makes a new session on the CPU, and only prints that.
    session = onnxruntime.InferenceSession(onnx_file, options, enable_fallback=False)
    job.output_names = [output.name for output in session.get_outputs()]
    job.placements = placements(session, onnx_file, job)
    used = [each.name for each in session.get_inputs()]

    def run(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        named = dict(zip(job.names, arrays, strict=True))
        return session.run(None, {name: named[name] for name in used})

    return Runner(run, ports=Ports.by_name(job.names, used, job.output_names))


def _open_file(folder: str) -> Any:
    import onnxruntime

    session = onnxruntime.InferenceSession(f"{folder}/model.onnx", options_for_webgpu())
    names = [each.name for each in session.get_outputs()]
    return lambda feeds: dict(zip(names, session.run(None, feeds), strict=True))


LOAD = Stage(
    "load",
    _load,
    needs=("onnx", "onnxruntime", "onnxruntime_ep_webgpu", "wgpu"),
    component="onnxruntime-ep-webgpu",
    part="kernel",
    optimiser="onnxruntime",
    takes="onnx",
)
BACKEND = Backend(
    "webgpu",
    (onnx_route("webgpu", "torch", (LOAD,), tier="quick", device=WEBGPU),),
    module="onnxruntime_ep_webgpu",
    requirement="pytest-op-oracle[webgpu]",
    label=lambda: "ONNX Runtime's WebGPU provider",
    settings=("float32", "simplify"),
    boilerplate=r"Load model from .*? failed:",
    open_file=_open_file,
    suffixes=(".onnx", ".onnx.data"),
)
