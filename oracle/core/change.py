"""A rewrite as it is applied to a graph."""

from msgspec import Struct

# An op -> for each of its nodes, in a fixed order, whether a round of changes has replaced it.
Reached = dict[str, list[bool]]


class Change(Struct, frozen=True):
    """One rewrite, for the nodes of one op."""

    rewrite: str
    op: str
    # Only for nodes with one of these signatures, such as "aten.add.Tensor(2-d int64)".
    calls: tuple[str, ...]
    summary: str
    cost: str
    order: int
    error: str
    code: str
    # The op's arguments as a pattern, if the rewrite spans the nodes that make them.
    reads: str = ""


class Site(Struct):
    """A node that a change has replaced."""

    node: str
    module: str
    line: str
