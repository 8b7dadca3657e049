"""The nodes of a model that fell back from a device, as notes."""

from collections import defaultdict
from collections.abc import Iterator

from oracle.core.placement import Placement
from oracle.judge.devices import Device
from oracle.report.words import counted

# Like nodes are one line, and there are at most so many lines.
MOST_LINES = 12


def fallback_lines(placement: Placement | None, device: Device | None) -> Iterator[str]:
    if not (placement and device and placement.fallbacks):
        return
    copies = placement.transfers
    moved = "" if copies is None else f", with {counted(copies, 'transfer')} between the two"
    yield f"{counted(len(placement.fallbacks), 'node')} fell back to {device.fallback}{moved}"
    alike = defaultdict(list)
    for each in placement.fallbacks:
        alike[each.op, each.line, each.reason].append(each.node)
    for (op, line, reason), names in [*alike.items()][:MOST_LINES]:
        more = f" and {len(names) - 1} more" if names[1:] else ""
        where = "".join(filter(None, [reason and f" ({reason})", line and f", at {line}"]))
        yield f"fell back: {op}{names[0] and f' in {names[0]}'}{more}{where}"
    if len(alike) > MOST_LINES:
        yield f"fell back: {len(alike) - MOST_LINES} more kinds of node"
