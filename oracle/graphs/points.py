"""A graph as a point of the spec of graphs."""

from collections.abc import Mapping
from typing import Any

from oracle.generate.space import Point, Space
from oracle.graphs.graph import Graph


def point_of(space: Space, graph: Graph, others: Mapping[str, Any]) -> Point:
    """`others` has the style and the seed of its values, and the size of a dynamic batch."""
    own = {"graph": str(graph), "dynamic": "batch" if graph.is_dynamic else "static"}
    return space.pinned({**others, **own} if graph.is_dynamic else {**others, **own, "batch": 1})
