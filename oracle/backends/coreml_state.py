"""The state that a Core ML model keeps: from iOS18, in float16, and starting at zero."""

import math
import string
from collections.abc import Sequence
from typing import Any

from oracle.route import Job

FIRST_TARGET = "iOS18"
FIRST_VERSIONS = {"iOS": 18, "macOS": 15, "tvOS": 18, "watchOS": 11}


def kept_state(job: Job) -> dict[int, int]:
    """As `Job.own_state`. Any other stays an input and an output."""
    target = job.settings.get("target", FIRST_TARGET)
    system = target.rstrip(string.digits)
    is_new = int(target.removeprefix(system) or 0) >= FIRST_VERSIONS.get(system, math.inf)
    if not (job.half and is_new):
        return {}
    arrays = job.example
    return {
        i: x for i, x in job.own_state.items() if arrays[i].dtype.kind == "f" and arrays[i].ndim
    }


def with_buffers(
    program: Any, example: Sequence[Any], state: dict[int, int], axes: Sequence[list[int]]
) -> Any:
    """An export or a trace that keeps each of these feeds in a buffer, which becomes a state.

    `axes` has each feed's dynamic ones.
    """
    import torch

    is_traced = isinstance(program, torch.jit.ScriptModule)

    class Stateful(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.inner = program if is_traced else program.module(check_guards=False)
            for feed in state:
                self.register_buffer(f"state_{feed}", torch.zeros(example[feed].shape))

        def forward(self, *own: Any) -> Any:
            stream, held = iter(own), {feed: getattr(self, f"state_{feed}") for feed in state}
            results = self.inner(
                *(held[i] if i in held else next(stream) for i in range(len(example)))
            )
            for feed, output in state.items():
                held[feed][:] = results[output]
            return tuple(each for i, each in enumerate(results) if i not in state.values())

    own = tuple(torch.tensor(each) for feed, each in enumerate(example) if feed not in state)
    if is_traced:
        return torch.jit.trace(Stateful().eval(), own, check_trace=False)
    passed = [each for feed, each in enumerate(axes) if feed not in state]
    shapes = tuple(dict.fromkeys(each, torch.export.Dim.DYNAMIC) for each in passed)
    return torch.export.export(Stateful(), own, dynamic_shapes=(shapes,))


def with_state_names(
    inputs: Sequence[str], outputs: Sequence[str], state: dict[int, int]
) -> tuple[list[str], list[str]]:
    """The file's names for all the feeds and all the results, each state in its places."""
    inputs, outputs = [*inputs], [*outputs]
    for feed in sorted(state):
        inputs.insert(feed, f"state_{feed}")
    for output, feed in sorted((output, feed) for feed, output in state.items()):
        outputs.insert(output, f"state_{feed}")
    return inputs, outputs
