"""LiteRT's GPU accelerator, with the CPU for the nodes that it does not take."""

import contextlib
import functools
import math
import os
import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from oracle.backends.litert_state import restart, state_of
from oracle.core.calling import Ports
from oracle.core.placement import Fallback, Placement
from oracle.route import Fault, Job, Runner, Stage

NEEDS_OPTION = "compile the file with GpuOptions(enforce_f32=True), or a GPU may compute in 16 bits"
# The source lines that an error has passed through come before its reason.
BOILERPLATE = r"CompiledModel error: code=\d+, message=|ERROR: \[\S*litert\S*:\d+\]$|^└"
# The runtime has no other way to say which ops its accelerator has refused.
REFUSED = re.compile(
    r"not supported by GPU delegate:\n(.*?)\n(?:No|\d+) operations will", re.DOTALL
)


def compiled_for_the_gpu(flatbuffer: bytes, in_float32: bool) -> Any:
    from ai_edge_litert.compiled_model import CompiledModel, HardwareAccelerator
    from ai_edge_litert.options import GpuOptions, Options

    both = HardwareAccelerator.GPU | HardwareAccelerator.CPU
    options = Options(both, gpu_options=GpuOptions(enforce_f32=in_float32))
    return CompiledModel.from_buffer(flatbuffer, options=options)


def call_by_name(model: Any, feeds: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    ((key, signature),) = model.get_signature_list().items()
    for name, details in model.get_input_tensor_details(key).items():
        if tuple(details["shape"]) != feeds[name].shape:
            model.resize_input_tensor_by_name(key, name, feeds[name].shape)
    inputs = {name: model.create_input_buffer_by_name(key, name) for name in signature["inputs"]}
    outputs = {name: model.create_output_buffer_by_name(key, name) for name in signature["outputs"]}
    for name, buffer in inputs.items():
        buffer.write(np.ascontiguousarray(feeds[name]))
    model.run_by_name(key, inputs, outputs)
    return {
        name: outputs[name].read(math.prod(x["shape"]), x["dtype"]).reshape(x["shape"])
        for name, x in model.get_output_tensor_details(key).items()
    }


def _load(flatbuffer: bytes, job: Job) -> Any:
    if job.output:
        Path(job.output, "model.tflite").write_bytes(flatbuffer)
    start = functools.partial(compiled_for_the_gpu, flatbuffer, not job.half)
    if job.is_repro:
        loaded = [start()]
    else:
        model, log = _with_log(start)
        loaded = [model]
    (signature,) = loaded[0].get_signature_list().values()
    names = sorted(signature["outputs"])
    job.output_names = names

    def run(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        # Another size may change what the accelerator takes, so that is asked after each run too.
        job.placements = _placements(loaded[0], flatbuffer, log, job)
        results = call_by_name(loaded[0], dict(zip(job.names, arrays, strict=True)))
        job.placements = _placements(loaded[0], flatbuffer, log, job)
        return [results[name] for name in names]

    state: dict[str, Any] = {}
    if not job.is_repro:
        state = state_of(flatbuffer, functools.partial(restart, loaded, start))
        state["limits"] = [*state.get("limits", ()), *([] if job.half else [NEEDS_OPTION])]
    return Runner(run, ports=Ports.by_name(job.names, signature["inputs"], names), **state)


def open_file(folder: str) -> Any:
    model = compiled_for_the_gpu(Path(folder, "model.tflite").read_bytes(), True)
    return lambda feeds: call_by_name(model, feeds)


def _with_log(start: Callable[[], Any]) -> tuple[Any, str]:
    """What native code prints meanwhile still reaches the worker's log."""
    with tempfile.TemporaryFile() as file, contextlib.ExitStack() as after:
        saved = os.dup(2)
        after.callback(os.close, saved)
        os.dup2(file.fileno(), 2)
        try:
            model = start()
        finally:
            os.dup2(saved, 2)
            file.seek(0)
            os.write(2, printed := file.read())
    return model, printed.decode(errors="replace")


def _placements(model: Any, flatbuffer: bytes, log: str, job: Job) -> list[Placement]:
    """The same one for each output. A fallback at one size stays."""
    is_whole = model.is_fully_accelerated()
    if job.placements and (is_whole or job.placements[0].fallbacks):
        return job.placements
    if not is_whole and len(job.cases) > 1:
        # It takes only the largest part of a graph, so one case would push others off it.
        raise Fault("unsupported", "a node fell back, and which case it belongs to is not known")
    nodes, refused = _nodes(flatbuffer), REFUSED.search(log)
    lines = (each.partition(": ") for each in (refused[1].splitlines() if refused else ()))
    reasons = {op: reason for op, _, reason in lines}
    fallbacks = [Fallback(name, op, reason=reasons[op]) for name, op in nodes if op in reasons]
    if not (is_whole or fallbacks):
        fallbacks = [Fallback("", "ops that LiteRT does not name")]
    ops = (
        [] if "No operations will run" in log else sorted({op for _, op in nodes} - reasons.keys())
    )
    return [Placement(ops, [] if is_whole else fallbacks)] * len(job.output_names)


def _nodes(flatbuffer: bytes) -> list[tuple[str, str]]:
    """The name and the op of each."""
    from ai_edge_litert import schema_py_generated as schema

    model = schema.ModelT.InitFromPackedBuf(flatbuffer)
    names = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
    ops = [
        names.get(max(x.builtinCode, x.deprecatedBuiltinCode), "")
        for x in model.operatorCodes or ()
    ]
    graph, found = model.subgraphs[0], []
    for node in graph.operators or ():
        name = graph.tensors[node.outputs[0]].name if len(node.outputs) else b""
        found.append((name.decode(errors="replace").partition(";")[0], ops[node.opcodeIndex]))
    return found


LOAD = Stage(
    "load",
    _load,
    needs=("ai_edge_litert.compiled_model", "wgpu"),
    component="ai-edge-litert",
    part="kernel",
)
