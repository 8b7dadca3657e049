"""Apple's Core AI. Off macOS, the runtime is the one in Apple's wheel, on the CPU."""

import asyncio
import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from oracle.core.calling import Ports
from oracle.route import Backend, Job, Route, Runner, Stage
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


def _output_names(program: Any, own: Sequence[str]) -> list[str]:
    """The file's name for each of the model's outputs.

    The converter gives a tensor once, however often it is returned. One that is also the new
    value of a state is only in that state.
    """
    signature = program.graph_signature
    nodes = {name: node for node, name in signature.inputs_to_buffers.items()}
    states = {output: nodes[name] for output, name in signature.buffers_to_mutate.items()}
    states |= signature.user_inputs_to_mutate
    outputs = list(signature.user_outputs)
    names = own or [f"output_{index}" for index in range(len(outputs))]
    return [states.get(each, names[outputs.index(each)]) for each in outputs]


def _convert(program: Any, job: Job) -> tuple[Any, Any]:
    import coreai_torch

    states = {*program.graph_signature.inputs_to_buffers, *program.graph_signature.user_inputs}
    distinct = [
        name
        for name in dict.fromkeys(_output_names(program, job.result_names))
        if name not in states
    ]
    converter = coreai_torch.TorchConverter().add_exported_program(program, output_names=distinct)
    asset = converter.to_coreai().save_asset(
        Path(job.output if job.output else job.folder, "model.aimodel")
    )
    return asset, program


def _load(converted: tuple[Any, Any], job: Job) -> Any:
    from coreai.authoring import AIModelAsset
    from coreai.runtime import NDArray, SpecializationOptions

    asset, program = converted
    if job.output:
        asset = AIModelAsset.load(Path(job.output, "model.aimodel"))
    signature, names = program.graph_signature, _output_names(program, job.result_names)
    # Only the runtime of macOS itself can leave the CPU, and only that one takes options.
    options = SpecializationOptions.cpu_only() if SpecializationOptions.is_supported() else None
    # The model can run only inside `executable`, which stays open until the runner is closed.
    loop, opened = asyncio.new_event_loop(), contextlib.AsyncExitStack()
    model = loop.run_until_complete(opened.enter_async_context(asset.executable(options)))
    function = model.load_function("main")
    # An input or a buffer that the model writes to has become a state.
    written = [name for name in function.desc.state_names if name in signature.inputs_to_buffers]
    buffers: dict[str, Any] = {}

    def fed(array: np.ndarray) -> Any:
        return NDArray(array.astype(NARROWS.get(array.dtype.name, array.dtype), "C"))

    def reset() -> None:
        first = dict(program.named_buffers())
        for name in written:
            buffers[name] = fed(first[signature.inputs_to_buffers[name]].detach().numpy())

    def run(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        values = dict(zip(signature.user_inputs, map(fed, arrays), strict=True)) | buffers
        inputs = {name: values[name] for name in function.desc.input_names}
        state = {name: values[name] for name in function.desc.state_names}
        results = state | loop.run_until_complete(function(inputs, state))
        return [results[name].numpy().copy() for name in names]

    reset()
    job.output_names = names
    return Runner(
        run,
        reset=reset,
        close=lambda: (loop.run_until_complete(opened.aclose()), loop.close()),
        limits=[*_limits(names, job.result_names, written)],
        # A state starts from the module's own buffers, which the file does not hold.
        ports=None
        if function.desc.state_names
        else Ports.by_name(signature.user_inputs, function.desc.input_names, names),
    )


def _open_file(folder: str) -> Any:
    from coreai.authoring import AIModelAsset
    from coreai.runtime import NDArray, SpecializationOptions

    asset = AIModelAsset.load(Path(folder, "model.aimodel"))
    options = SpecializationOptions.cpu_only() if SpecializationOptions.is_supported() else None
    loop, opened = asyncio.new_event_loop(), contextlib.AsyncExitStack()
    model = loop.run_until_complete(opened.enter_async_context(asset.executable(options)))
    function: Any = model.load_function("main")

    def run(feeds: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        narrowed = {n: x.astype(NARROWS.get(x.dtype.name, x.dtype), "C") for n, x in feeds.items()}
        results = loop.run_until_complete(function({n: NDArray(x) for n, x in narrowed.items()}))
        return {name: each.numpy().copy() for name, each in results.items()}

    # The model can run only for as long as this is open.
    run.opened = opened  # type: ignore[attr-defined]
    return run


def _limits(names: list[str], own: list[str], written: list[str]) -> Iterator[str]:
    if names != (own or [f"output_{index}" for index in range(len(names))]):
        yield f"the file gives each tensor once: the model's outputs are its {', '.join(names)}"
    if written:
        yield (
            f"the file keeps {', '.join(written)} in the state that each call is given: pass the "
            "same arrays every time, and to start afresh, fill them from the module's buffers"
        )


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
            keeps_state=True,
        ),
    ),
    module="coreai-core",
    requirement="pytest-op-oracle[coreai]",
    label=lambda: "Core AI",
    boilerplate=BOILERPLATE,
    refusals="unable to handle call function op",
    open_file=_open_file,
    suffixes=(".aimodel",),
)
