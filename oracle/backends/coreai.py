"""Apple's Core AI. Off macOS, the runtime is the one in Apple's wheel, on the CPU."""

import asyncio
import contextlib
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from oracle.route import Backend, Job, Route, Stage
from oracle.stages import torch_model

# The converter has no 64-bit types.
NARROWS = {"int64": "int32", "float64": "float32"}
# The source locations in a compiler's error, and its dump of the op.
BOILERPLATE = (
    r"at (#|loc\().*see current operation.*|at (#|loc\().*[>)]: |"
    r"Failed to (run the pre-|serialize module).*?:"
)


def _decompose(program: Any, job: Job) -> Any:
    import coreai_torch

    program = program.run_decompositions(coreai_torch.get_decomp_table())
    return program


def _convert(program: Any, job: Job) -> tuple[Any, Any]:
    import coreai_torch

    outputs = [f"output_{index}" for index in range(len(program.graph_signature.user_outputs))]
    converter = coreai_torch.TorchConverter().add_exported_program(program, output_names=outputs)
    asset = converter.to_coreai().save_asset(
        Path(job.output if job.output else job.folder, "model.aimodel")
    )
    return asset, program


def _load(converted: tuple[Any, Any], job: Job) -> Any:
    from coreai.runtime import NDArray

    asset, program = converted
    signature = program.graph_signature
    # The model can run only inside `executable`, which stays open for as long as `run` is kept.
    loop, opened = asyncio.new_event_loop(), contextlib.AsyncExitStack()
    model = loop.run_until_complete(opened.enter_async_context(asset.executable()))
    function = model.load_function("main")
    names = [f"output_{index}" for index in range(len(signature.user_outputs))]
    job.output_names = names

    def run(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        values = dict(zip(signature.user_inputs, arrays, strict=True))
        # An input or a buffer that the model writes to has become a state.
        for name in set(function.desc.state_names) - set(values):
            values[name] = dict(program.named_buffers())[signature.inputs_to_buffers[name]].numpy()
        fed = {n: NDArray(x.astype(NARROWS.get(x.dtype.name, x.dtype))) for n, x in values.items()}
        inputs = {name: fed[name] for name in function.desc.input_names}
        state = {name: fed[name] for name in function.desc.state_names}
        results = loop.run_until_complete(function(inputs, state))
        return [results[name].numpy() for name in names]

    weakref.finalize(run, lambda: (loop.run_until_complete(opened.aclose()), loop.close()))
    return run


DECOMPOSE = Stage("decompose", _decompose, component="torch", part="exporter", gives="program")
CONVERT = Stage(
    "convert", _convert, needs=("coreai_torch",), component="coreai-torch", part="converter"
)
LOAD = Stage("load", _load, needs=("coreai.runtime",), component="coreai-core", part="kernel")
BACKEND = Backend(
    "coreai",
    (
        Route(
            "torch.coreai",
            "torch",
            (torch_model.MODULE, torch_model.EXPORT, DECOMPOSE, CONVERT, LOAD),
            tier="quick",
            narrows=NARROWS,
        ),
    ),
    module="coreai-core",
    requirement="pytest-op-oracle[coreai]",
    label=lambda: "Core AI",
    boilerplate=BOILERPLATE,
)
