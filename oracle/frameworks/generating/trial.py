"""Run a graph in torch, to see that it has one right result, and what its tensors are."""

import math
from typing import Any

import torch

from oracle.core.case import Case
from oracle.graphs.calling import function_of, source_of
from oracle.graphs.graph import BATCH, Graph, Leaf
from oracle.graphs.reading import read_graph
from oracle.graphs.vocabulary import DTYPES, RANKINGS, WITH_VECTORS

MOST_ELEMENTS = 4096
# Backends keep integers in 32 bits, or in floats. A larger float is no longer an ordinary one.
LARGEST = 2**24


def try_graph(case: Case) -> dict[str, Leaf]:
    """A leaf that could stand in for each of its tensors. Empty if the graph is not valid."""
    graph = read_graph(case.params["graph"])
    names = (*graph.leaves, *graph.steps)
    everything = function_of(source_of(Graph(graph.leaves, graph.steps, names)), torch)
    runs = []
    for run in range(len(case.runs)):
        inputs = {
            name: torch.tensor(x) for name, x in (case.constants | case.laid_out(run)).items()
        }
        try:
            # As for the reference. oneDNN takes some arguments that torch's own kernels refuse.
            with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
                runs.append(dict(zip(names, everything(**inputs), strict=True)))
            is_sound = _has_one_right_result(graph, runs[-1])
        except Exception:
            return {}
        if not is_sound:
            return {}
    computed = set(graph.inputs)
    for name in graph.steps:
        if not computed.isdisjoint(graph.operands(name)):
            computed.add(name)
    if not computed.issuperset(graph.outputs):
        return {}
    tensors = [name for name in names if torch.is_tensor(runs[0][name])]
    # A squeeze of the batch would give another rank at size 1, which no converted graph can.
    if any(run[name].ndim != runs[0][name].ndim for run in runs for name in tensors):
        return {}
    return {name: _stand_in([run[name] for run in runs], name not in computed) for name in tensors}


def _has_one_right_result(graph: Graph, values: dict[str, Any]) -> bool:
    has_masks = "torch.inf" in graph.body
    for name, value in values.items():
        for tensor in value if isinstance(value, tuple) else [value]:
            sizes = tensor.double().abs()
            if has_masks and name not in graph.outputs:
                sizes = sizes.masked_fill(tensor.double().isneginf(), 0)
            is_plain = _dtype(tensor) in DTYPES and 0 < tensor.numel() <= MOST_ELEMENTS
            if not (is_plain and sizes.max() < LARGEST):
                return False
    for name, step in graph.steps.items():
        if _is_unspecified(step.op, [values[each] for each in graph.operands(name)], values[name]):
            return False
    return all(torch.is_tensor(values[name]) for name in graph.outputs)


def _is_unspecified(op: str, operands: list[Any], result: Any) -> bool:
    """Whether torch gives a result where its documentation promises none."""
    if op in RANKINGS:
        return operands[0].unique().numel() < operands[0].numel()
    if op in WITH_VECTORS:
        return any(each.ndim != 1 for each in operands[1:])
    if op == "scaled_dot_product_attention":
        return operands[1].shape[:-1] != operands[2].shape[:-1]
    if op == "slice_scatter":
        return _is_out_of_range(operands[1], operands[1].to(result.dtype))
    return op == "to" and _is_out_of_range(operands[0], result)


def _is_out_of_range(source: Any, cast: Any) -> bool:
    """A float that an integer's dtype cannot hold is cast to any number at all."""
    is_to_integer = not (cast.is_floating_point() or cast.dtype == torch.bool)
    return is_to_integer and source.is_floating_point() and bool((source.trunc() != cast).any())


def _dtype(tensor: Any) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def _stand_in(tensors: list[Any], is_constant: bool) -> Leaf:
    """`tensors` are the values that it has at each size."""
    first = tensors[0]
    sizes = zip(*(each.shape for each in tensors), strict=False)
    shape = tuple(each[0] if len({*each}) == 1 else BATCH for each in sizes)
    least, most = first.double().min().item(), first.double().max().item()
    between: tuple[float, ...] = ()
    if first.is_floating_point() and math.isfinite(least) and (least >= 0 or least == most):
        between = float(f"{least:.6g}"), float(f"{most:.6g}")
    elif not first.is_floating_point() and first.dtype != torch.bool:
        between = int(least), int(most)
    return Leaf(shape, _dtype(first), is_constant, between)
