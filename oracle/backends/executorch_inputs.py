"""What an ExecuTorch file fixes about its inputs: their largest sizes, and their layout."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oracle.backends.sizes import how_to_choose, sizes_run
from oracle.core.case import CHANNELS_LAST, layout_of
from oracle.route import Job, Stage

# torch.export takes a smaller size for a fixed one.
LEAST_TRACED = 2


def channels_last(job: Job) -> list[int]:
    """The places of the feeds in that layout, the only one besides contiguous that it takes."""
    return [
        place
        for place, array in enumerate(job.example)
        if array.ndim == 4
        and (layout_of(array) == CHANNELS_LAST or not array.flags.c_contiguous)
        and array.transpose(CHANNELS_LAST).flags.c_contiguous
    ]


def tensors(arrays: Sequence[np.ndarray], places: Sequence[int]) -> list[Any]:
    """Channels-last at those places, and contiguous at the others."""
    import torch

    formats = dict.fromkeys(places, torch.channels_last)
    return [
        torch.tensor(array).contiguous(memory_format=formats.get(place, torch.contiguous_format))
        for place, array in enumerate(arrays)
    ]


def _upper_bounds(job: Job) -> list[dict[int, int]]:
    """For each feed, axis -> the largest size that the program is to take."""
    return [
        {
            axis: max(_upper_bound(symbol, max(sizes_run(job, place, axis)), job), LEAST_TRACED)
            for axis, symbol in feed.symbols.items()
        }
        for place, feed in enumerate(job.feeds)
    ]


def _upper_bound(symbol: str, largest: int, job: Job) -> int:
    if symbol in job.ranges:
        return job.ranges[symbol][1]
    given = str(job.settings.get("max_size", 2 * largest))
    if not given.isdecimal() or int(given) < largest:
        raise ValueError(
            f"executorch.max_size is {given!r}: give a whole number that is at least {largest}, "
            "the largest size that is run"
        )
    return int(given)


def _is_too_small_to_trace(job: Job) -> bool:
    return any(f.example.shape[axis] < LEAST_TRACED for f in job.feeds for axis in f.symbols)


def _at_traced_sizes(array: np.ndarray, traced: Any, bounds: dict[int, int]) -> np.ndarray:
    """The sizes of the first export are large enough, and are related as the model needs."""
    from torch.fx.experimental.symbolic_shapes import optimization_hint

    shape = list(array.shape)
    for axis, most in bounds.items():
        shape[axis] = min(max(optimization_hint(traced.shape[axis]), LEAST_TRACED), most)
    return np.zeros(shape, array.dtype)


def _bound(program: Any, job: Job) -> Any:
    """Memory is planned ahead, so each dynamic size needs an upper bound, and a new export.

    So does an input whose layout is not the program's, since the runtime ignores its strides.
    """
    import torch

    names, arrays = program.graph_signature.user_inputs, job.example
    traced = [node.meta["val"] for node in program.graph.nodes if node.name in names]
    if _is_too_small_to_trace(job):
        arrays = [*map(_at_traced_sizes, arrays, traced, _upper_bounds(job))]
    feeds, shapes = tensors(arrays, channels_last(job)), torch.export.ShapesCollection()
    if job.symbols:
        for feed, bounds in zip(feeds, _upper_bounds(job), strict=True):
            shapes[feed] = {axis: torch.export.Dim.DYNAMIC(max=n) for axis, n in bounds.items()}
    pairs = zip(feeds, traced, strict=True)
    if job.symbols or any(new.numel() and new.stride() != old.stride() for new, old in pairs):
        args, keywords = program.call_spec.in_spec.unflatten(feeds)
        module = program.module(check_guards=False)
        program = torch.export.export(module, args, keywords, dynamic_shapes=shapes)
    return program


BOUND = Stage("bound", _bound, component="torch", part="exporter", gives="program")


def limits(metadata: Any, job: Job) -> Iterator[str]:
    """The sizes are the file's own, since the model may allow less than was asked for."""
    for place, (feed, array) in enumerate(zip(job.feeds, job.example, strict=True)):
        for axis, symbol in feed.symbols.items():
            most = metadata.input_tensor_meta(place).sizes()[axis]
            takes = f"the file takes sizes up to {most} on axis {axis} of {feed.name}"
            if symbol not in job.ranges:
                yield f"{takes}: {how_to_choose(feed.name, axis)}"
            elif most != job.ranges[symbol][1]:
                yield f"{takes}, and not the {job.ranges[symbol][1]} of its range"
        if place in channels_last(job):
            yield (
                f"the file takes {feed.name} in the channels-last layout, as it was given. "
                "ExecuTorch reads a contiguous tensor in its place wrongly, with no error"
            )
        elif not array.flags.c_contiguous:
            yield f"ExecuTorch refuses the strides of {feed.name}: pass {feed.name}.contiguous()"
