"""Where a graph's nodes ran, on a route whose runtime may leave some of them to the CPU."""

import re
from collections.abc import Sequence

from msgspec import Struct

# The signature of a fallback, where that counts as a failure.
FALLS_BACK = "falls back"
FRAME = re.compile(r'File "(.+)", line (\d+), in .*\n\s*(.*)')


class Fallback(Struct, frozen=True, omit_defaults=True):
    """A node that did not run on the device."""

    node: str
    op: str
    # The line of the model's source, and the runtime's reason, if they are known.
    line: str = ""
    reason: str = ""


class Placement(Struct, omit_defaults=True):
    """Of the nodes that lead to an output. Those that only compute sizes do not count."""

    # The ops that ran on the device.
    ops: list[str] = []
    fallbacks: list[Fallback] = []
    # The tensors of the whole graph that are copied to the device or back. None if not known.
    transfers: int | None = None

    @property
    def fallen_ops(self) -> str:
        return ", ".join(sorted({each.op for each in self.fallbacks}))


def joined(placements: Sequence[Placement]) -> Placement:
    return Placement(
        sorted({op for each in placements for op in each.ops}),
        [*dict.fromkeys(node for each in placements for node in each.fallbacks)],
        placements[0].transfers if placements else None,
    )


def source_line(stack_trace: str) -> str:
    """The innermost frame that is not torch's own, as "file:line: code"."""
    frames = FRAME.findall(stack_trace)
    own = [each for each in frames if "/torch/" not in each[0]] or frames
    return "{}:{}: {}".format(*own[-1]) if own else ""
