"""ExecuTorch on the CPU: with the XNNPACK delegate, and with its portable kernels alone."""

import functools
import json
import operator
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from oracle.backends.executorch_inputs import BOUND, channels_last, limits, tensors
from oracle.core.calling import Ports
from oracle.core.placement import Fallback, Placement, source_line
from oracle.judge.devices import Device
from oracle.route import Backend, Job, Kept, Route, Runner, Stage
from oracle.stages import torch_model

XNNPACK = Device("XNNPACK", "the portable kernels")
# The runtime raises only an error number, and prints the reason. Its first run in a process also
# prints that it failed to read files about the CPU, which does no harm.
LOGGED = (
    r"^\[(?!cpuinfo)\w+\.(?:cpp|h):\d+\] "
    r"(.*(?:[Ff]ailed|not found|[Uu]nhandled|[Aa]ttempted|must).*)"
)
# The file's bytes, the number of the model's outputs, and the buffers that it writes to.
Lowered = tuple[bytes, int, list[str]]


def _lower(with_xnnpack: bool) -> Stage:
    def run(program: Any, job: Job) -> Lowered:
        from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
        from executorch.exir import ExecutorchBackendConfig, to_edge_transform_and_lower
        from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass

        # An experiment turns the delegate off as it would an optimiser.
        partitioners = [XnnpackPartitioner()] if with_xnnpack and job.optimize else []
        edge = to_edge_transform_and_lower(program, partitioner=partitioners)
        job.placements = _placements(edge.exported_program(), job) if with_xnnpack else []
        count = len(program.graph_signature.user_outputs)
        signature = edge.exported_program().graph_signature
        written = [*signature.buffers_to_mutate.values()]
        # Without this pass, the file lacks the first value of a buffer that the model writes to.
        nodes = [node for node, name in signature.inputs_to_buffers.items() if name in written]
        passes = [InitializedMutableBufferPass(nodes)] if nodes else []
        buffer = edge.to_executorch(ExecutorchBackendConfig(passes=passes)).buffer
        if job.output:
            Path(job.output, "model.pte").write_bytes(buffer)
        return buffer, count, written

    needs = ("executorch.exir", "executorch.backends.xnnpack.partition.xnnpack_partitioner")
    optimiser, kept = "executorch" if with_xnnpack else "", Kept("model.pte", _save, _restore)
    return Stage("convert", run, needs=needs, part="converter", optimiser=optimiser, kept=kept)


def _save(lowered: Lowered, path: str, job: Job) -> None:
    Path(path).write_bytes(lowered[0])
    Path(f"{path}.json").write_text(json.dumps(lowered[1:]))


def _restore(path: str, job: Job) -> Lowered:
    count, written = json.loads(Path(f"{path}.json").read_text())
    return Path(path).read_bytes(), count, written


def _placements(program: Any, job: Job) -> list[Placement]:
    """For each output, whose kernels compute it. The partitioner leaves ops out in silence."""

    def fallback(node: Any) -> Fallback:
        line = source_line(node.meta.get("stack_trace") or "") if job.is_of_a_model else ""
        return Fallback(node.name, getattr(node.target, "__name__", str(node.target)), line)

    found = []
    for behind in map(_behind, _outputs(program)):
        nodes = [node for node in program.graph.nodes if node in behind]
        fallbacks = [fallback(node) for node in nodes if _is_delegated(node) is False]
        found.append(Placement(["delegate"] if any(map(_is_delegated, nodes)) else [], fallbacks))
    return found


def _outputs(program: Any) -> Sequence[Any]:
    """Those of mutated inputs and buffers come first, and are left out."""
    return program.graph.output_node().args[0][-len(program.graph_signature.user_outputs) :]


def _is_delegated(node: Any) -> bool | None:
    """None for a node that runs no kernel."""
    if "call_delegate" in str(node.target):
        return True
    values = node.meta.get("val")
    has_tensor = isinstance(values, list | tuple) or hasattr(values, "shape")
    is_op = node.op == "call_function" and node.target is not operator.getitem
    return False if is_op and has_tensor else None


def _behind(output: Any) -> set[Any]:
    """The nodes that an output is computed from."""
    found, waiting = set(), [output] if hasattr(output, "target") else []
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            if node.target is operator.getitem and _is_delegated(node.args[0]):
                found.add(node.args[0])
                waiting += _read_for(*node.args)
            else:
                waiting += node.all_input_nodes
    return found


def _read_for(call: Any, index: int) -> Iterator[Any]:
    """The arguments that one result of a delegate needs. It may hold several cases of a pack."""
    lowered, *arguments = call.args
    inner = getattr(call.graph.owning_module, lowered.target).original_module
    used = {node.name for node in _behind(inner.graph.output_node().args[0][index])}
    pairs = zip(inner.graph_signature.user_inputs, arguments, strict=False)
    return (argument for name, argument in pairs if name in used)


def _load(lowered: Lowered, job: Job) -> Any:
    from executorch.runtime import Runtime

    buffer, count, written = lowered
    if job.output:
        buffer = Path(job.output, "model.pte").read_bytes()
    # A program holds its method, and the method its buffers, so only a new program is reset.
    loaded = [Runtime.get().load_program(buffer)]
    loaded[0].load_method("forward")
    job.output_names = [f"result {index}" for index in range(count)]

    def run(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        fed = tensors(arrays, channels_last(job))
        # NumPy gives an empty array strides of 0, which a tensor that torch made never has.
        fed = [each if each.numel() else each.new_empty(each.shape) for each in fed]
        results = loaded[0].load_method("forward").execute(fed)
        # An input that the model writes to comes back too, before the outputs.
        return [np.asarray(each) for each in results[-count:]]

    return Runner(
        run,
        **{"reset": functools.partial(_reload, loaded, buffer)} if written else {},
        ports=Ports.by_place(len(job.names), None, _places(loaded[0], count)),
        limits=[*limits(loaded[0].metadata("forward"), job), *_state_limits(written)],
    )


def _open_file(folder: str) -> Any:
    import torch
    from executorch.runtime import Runtime

    program = Runtime.get().load_program(f"{folder}/model.pte")

    def tensor(array: np.ndarray) -> Any:
        # The runtime takes only these two layouts.
        is_last = array.ndim == 4 and array.transpose(0, 2, 3, 1).flags.c_contiguous
        if is_last and not array.flags.c_contiguous:
            return torch.tensor(array).contiguous(memory_format=torch.channels_last)
        return torch.tensor(array).clone(memory_format=torch.contiguous_format)

    def run(feeds: dict[int, np.ndarray]) -> list[np.ndarray]:
        results = program.load_method("forward").execute([*map(tensor, feeds.values())])
        return [np.asarray(each).copy() for each in results]

    return run


def _places(program: Any, count: int) -> range:
    total = program.metadata("forward").num_outputs()
    return range(total - count, total)


def _reload(loaded: list[Any], buffer: bytes) -> None:
    from executorch.runtime import Runtime

    loaded[0] = Runtime.get().load_program(buffer)


def _state_limits(written: list[str]) -> Iterator[str]:
    if written:
        yield (
            f"the file keeps {', '.join(written)} from one call to the next: "
            "to start afresh, load the program again"
        )


BOUNDED = (torch_model.MODULE, torch_model.EXPORT, BOUND)
LOAD = Stage("load", _load, needs=("executorch.runtime",), part="kernel")


def _route(name: str, with_xnnpack: bool, tier: Any) -> Route:
    note = "a dynamic size is at most executorch.max_size: by default, twice the largest one run"
    stages = (*BOUNDED, _lower(with_xnnpack), LOAD)
    return Route(
        name,
        "torch",
        stages,
        tier=tier,
        dynamic_note=note,
        keeps_state=True,
        needs_ranges=True,
        device=XNNPACK if with_xnnpack else None,
    )


BACKEND = Backend(
    "executorch",
    (_route("torch.executorch", True, "quick"), _route("torch.executorch-portable", False, "full")),
    module="executorch",
    requirement="pytest-op-oracle[executorch]",
    label=lambda: "ExecuTorch",
    settings=("max_size",),
    logged=LOGGED,
    refusals="is not in Core ATen opset|Missing out variants",
    open_file=_open_file,
    suffixes=(".pte",),
)
