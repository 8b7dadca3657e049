"""The graphs that are one step simpler than a failing one, the simplest first."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from oracle.graphs.graph import BATCH, Graph, Leaf


def simpler(graph: Graph, seen: Mapping[str, Leaf], batch: int) -> list[Graph]:
    """`seen` has a leaf that could stand in for each tensor. Not all of the graphs are valid."""
    found = {str(each): each for each in map(Graph.pruned, _edited(graph, seen, batch))}
    return sorted(
        (x for x in found.values() if _complexity(x) < _complexity(graph)), key=_complexity
    )


def _edited(graph: Graph, seen: Mapping[str, Leaf], batch: int) -> Iterator[Graph]:
    tensors = [name for name in graph.steps if name in seen]
    for name in tensors:
        alone = ended = replace(graph, outputs=(name,))
        for operand in graph.operands(name):
            alone = alone.with_leaf(operand, seen[operand]) if operand in tensors else alone
        yield from (alone, ended)
        if name not in graph.outputs:
            yield graph.with_leaf(name, seen[name])
        elif others := tuple(each for each in graph.outputs if each != name):
            yield replace(graph, outputs=others)
        yield from (graph.redirected(name, operand) for operand in graph.operands(name))
    fixed = graph
    for name, leaf in graph.leaves.items():
        for plain in ({"is_constant": False}, {"layout": ()}, {"dtype": "float32"}):
            yield graph.with_leaf(name, leaf._replace(**plain))  # type: ignore[arg-type]
        shape = tuple(batch if size == BATCH else size for size in leaf.shape)
        fixed = fixed.with_leaf(name, leaf._replace(shape=shape))
    yield fixed


def _complexity(graph: Graph) -> tuple[int, int, int]:
    leaves = graph.leaves.values()
    special = sum(x.is_constant + bool(x.layout) + (x.dtype != "float32") for x in leaves)
    return len(graph.steps), len(graph.outputs), special + graph.is_dynamic
