"""A graph as the call and the inputs of a spec, whose parameter `graph` is its text."""

import functools
import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np

from oracle.core.precision import DEFAULT
from oracle.generate.values import Draw
from oracle.graphs.graph import BATCH, Graph, Leaf
from oracle.graphs.reading import read_graph
from oracle.spec import Params, Tensor

# The name of the spec in `cases/graph.py`.
GRAPH = "graph"


def call_graph(torch: Any, p: Params, **inputs: Any) -> Any:
    return function_of(source_of(read_graph(p.graph)), torch)(**inputs)


def source_of(graph: Graph) -> str:
    body = f"F = torch.nn.functional\n{graph.body}" if " F." in graph.body else graph.body
    return f"def op({', '.join(graph.leaves)}):\n{textwrap.indent(body, '    ')}"


@functools.lru_cache(maxsize=256)
def function_of(source: str, torch: Any) -> Callable[..., Any]:
    """`source` must be that of a graph that has been read, which has vetted it."""
    scope = {"torch": torch}
    exec(compile(source, "<graph>", "exec"), scope)
    return scope["op"]


def inputs_of(p: Params) -> dict[str, Tensor]:
    leaves = read_graph(p.graph).leaves if p.graph else {}
    return {name: _tensor(leaf, p.batch) for name, leaf in leaves.items()}


def ops_of(p: Params) -> str:
    """In their order, as a condition names them."""
    return " ".join(each.op for each in read_graph(p.graph).steps.values()) if p.graph else ""


def _tensor(leaf: Leaf, batch: int) -> Tensor:
    return Tensor(
        [batch if size == BATCH else int(size) for size in leaf.shape],
        "float" if leaf.dtype == DEFAULT else leaf.dtype,
        weight=leaf.is_constant,
        fill=functools.partial(_between, leaf.between) if leaf.between else None,
        layout=leaf.layout,
    )


def _between(ends: tuple[float, ...], draw: Draw) -> np.ndarray:
    least, most = ends
    if draw.values.dtype.kind == "f":
        return draw.rng.uniform(least, most, draw.values.shape)
    return draw.rng.integers(int(least), int(most), draw.values.shape, endpoint=True)
