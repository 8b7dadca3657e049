"""The result of `oracle scan`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from oracle.core.cause import Cause
from oracle.core.model import Node
from oracle.core.verdict import SILENT
from oracle.report.words import counted


class Forecast(NamedTuple):
    cause: Cause
    kind: str
    # The route on which the catalogue met it.
    route: str
    nodes: list[Node]


@dataclass
class Scan:
    nodes: list[Node]
    # Those whose op no spec covers.
    uncovered: list[Node] = field(default_factory=list)
    routes: dict[str, list[Forecast]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def lines(scan: Scan) -> Iterator[str]:
    yield f"{counted(len(scan.nodes), 'node')}: {_ops(scan.nodes)}"
    for route, found in scan.routes.items():
        causes = counted(len(found), "known cause") if found else "no known cause"
        yield f"{route}: {causes} may apply"
        for each in sorted(found, key=lambda each: each.kind not in SILENT):
            how = (
                "WRONG"
                if each.kind in SILENT
                else "refused"
                if each.kind == "unsupported"
                else each.kind
            )
            yield f"  {how}: {_ops(each.nodes)}"
            seen = "" if each.route.endswith(route) else f" (seen on {each.route})"
            yield f"    cause    {each.cause.id}: {each.cause.title}{seen}"
            first = each.nodes[0]
            yield f"    source   {first.line or first.module or first.name}"
    yield f"not in the catalogue, so with no forecast: {_ops(scan.uncovered) or 'none'}"
    yield from scan.notes
    yield "This is a forecast: nothing was converted. For a verdict, run `oracle check`."


def _ops(nodes: Sequence[Node]) -> str:
    counts = Counter(each.op.removesuffix(".default") for each in nodes).most_common()
    return ", ".join(f"{op} x{count}" if count > 1 else op for op, count in counts)
