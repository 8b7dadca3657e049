"""ExecuTorch on the CPU: with the XNNPACK delegate, and with its portable kernels alone."""

import operator
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from oracle.route import Backend, Job, Route, Stage
from oracle.stages import torch_model

DELEGATED = "delegated to XNNPACK"
# The runtime raises only an error number, and prints the reason. Its first run in a process also
# prints that it failed to read files about the CPU, which does no harm.
LOGGED = (
    r"^\[(?!cpuinfo)\w+\.(?:cpp|h):\d+\] "
    r"(.*(?:[Ff]ailed|not found|[Uu]nhandled|[Aa]ttempted|must).*)"
)


def _upper_bounds(job: Job) -> list[dict[int, int]]:
    """For each feed, axis -> the largest size that the program is to take."""
    runs = [job.arrays(run) for run in range(len(job.cases[0].runs))]
    return [
        {axis: _upper_bound(max(x[place].shape[axis] for x in runs), job) for axis in feed.symbols}
        for place, feed in enumerate(job.feeds)
    ]


def _upper_bound(largest: int, job: Job) -> int:
    given = str(job.settings.get("max_size", 2 * largest))
    if not given.isdecimal() or int(given) < largest:
        raise ValueError(
            f"executorch.max_size is {given!r}: give a whole number that is at least {largest}, "
            "the largest size that is run"
        )
    return int(given)


def _bound(program: Any, job: Job) -> Any:
    """Memory is planned ahead, so each dynamic size needs an upper bound, and a new export."""
    import torch

    if job.symbols:
        feeds, shapes = [*map(torch.tensor, job.example)], torch.export.ShapesCollection()
        for feed, bounds in zip(feeds, _upper_bounds(job), strict=True):
            shapes[feed] = {axis: torch.export.Dim.DYNAMIC(max=n) for axis, n in bounds.items()}
        args, keywords = program.call_spec.in_spec.unflatten(feeds)
        module = program.module(check_guards=False)
        program = torch.export.export(module, args, keywords, dynamic_shapes=shapes)
    return program


def _lower(with_xnnpack: bool) -> Stage:
    def run(program: Any, job: Job) -> tuple[bytes, int]:
        from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
        from executorch.exir import to_edge_transform_and_lower

        # An experiment turns the delegate off as it would an optimiser.
        partitioners = [XnnpackPartitioner()] if with_xnnpack and job.optimize else []
        edge = to_edge_transform_and_lower(program, partitioner=partitioners)
        job.output_notes = _delegation(edge.exported_program()) if with_xnnpack else []
        count = len(program.graph_signature.user_outputs)
        buffer = edge.to_executorch().buffer
        if job.output:
            Path(job.output, "model.pte").write_bytes(buffer)
        return buffer, count

    needs = ("executorch.exir", "executorch.backends.xnnpack.partition.xnnpack_partitioner")
    return Stage(
        "convert", run, needs=needs, part="converter", optimiser="executorch" * with_xnnpack
    )


def _delegation(program: Any) -> list[str]:
    """For each output, whose kernels compute it. The partitioner leaves ops out in silence."""
    notes = {
        (True, False): DELEGATED,
        (True, True): f"partly {DELEGATED}",
        (False, True): f"not {DELEGATED}, and run by the portable kernels",
        (False, False): "no kernel ran",
    }
    used = ({*map(_is_delegated, _behind(each))} - {None} for each in _outputs(program))
    return [notes[True in each, False in each] for each in used]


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


def _load(lowered: tuple[bytes, int], job: Job) -> Any:
    import torch
    from executorch.runtime import Runtime

    buffer, count = lowered
    loaded = Runtime.get().load_program(buffer)
    loaded.load_method("forward")
    job.output_names = [f"result {index}" for index in range(count)]

    def run(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        results = loaded.load_method("forward").execute([*map(torch.tensor, arrays)])
        # An input that the model writes to comes back too, before the outputs.
        return [np.asarray(each) for each in results[-count:]]

    return run


BOUNDED = (
    torch_model.MODULE,
    torch_model.EXPORT,
    Stage("bound", _bound, component="torch", part="exporter", gives="program"),
)
LOAD = Stage("load", _load, needs=("executorch.runtime",), part="kernel")


def _route(name: str, with_xnnpack: bool, tier: Any) -> Route:
    note = "a dynamic size is at most executorch.max_size: by default, twice the largest one run"
    return Route(
        name, "torch", (*BOUNDED, _lower(with_xnnpack), LOAD), tier=tier, dynamic_note=note
    )


BACKEND = Backend(
    "executorch",
    (_route("torch.executorch", True, "quick"), _route("torch.executorch-portable", False, "full")),
    module="executorch",
    requirement="pytest-op-oracle[executorch]",
    label=lambda: "ExecuTorch",
    settings=("max_size",),
    logged=LOGGED,
)
