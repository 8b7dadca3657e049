"""The right answers for a spec's call that is a whole graph, with a model's bounds."""

from typing import Any

import torch

from oracle.core.case import Case
from oracle.core.model import Arrays, Node
from oracle.core.tree import leaves
from oracle.core.verdict import Reference
from oracle.frameworks.pieces import Pieces
from oracle.frameworks.sensitivity import Survey, measure
from oracle.frameworks.torch_graph import TorchGraph, Value
from oracle.judge import model_bound
from oracle.judge.compare import compare
from oracle.judge.exceptions import summary
from oracle.spec import Spec
from oracle.stages.torch_private import record_ops

DISAGREES = "torch gives another result in float64, or op by op, than its own rounding explains"


def simulated_reference(spec: Spec, case: Case, natives: list[Arrays]) -> Reference:
    """`natives` are the source's own outputs in each run."""
    reference = Reference(name="torch in float64", is_simulated=True)
    for run, native in enumerate(natives):
        graph = _recorded(spec, case, run)
        whole = graph.whole._replace(nodes=graph.in_use())
        try:
            expected = measure(graph, whole, case.runs[run], [*native], Survey()).expected
        except RuntimeError as error:
            # A view of a float's bytes has another shape in float64.
            return Reference(missing=f"the graph cannot be run in float64: {summary(error)}")
        if compare(expected, [*native.values()], {}).failed:
            return Reference(missing=DISAGREES)
        reference.runs.append(expected)
    if why := model_bound.why_unprovable(reference.runs):
        return Reference(missing=why)
    return reference


def nodes_of(spec: Spec, case: Case) -> list[Node]:
    """As ATen ops, with the tensors that each reads."""
    nodes = Pieces(_recorded(spec, case, 0), case).nodes
    for tensor in (each for node in nodes for each in node.tensors if case.symbols):
        # A recording has one size, and so does not show which axes move.
        is_batched = not tensor.constant and tensor.shape[:1] == [case.params["batch"]]
        tensor.dynamic = [0] if is_batched else []
    return nodes


def _recorded(spec: Spec, case: Case, run: int) -> TorchGraph:
    call, inputs = spec.call("torch"), case.inputs(run)
    assert call is not None

    def flat(*tensors: Any) -> list[Any]:
        result = case.call(call.function, torch, dict(zip(inputs, tensors, strict=True)))
        return [leaf for _, leaf in leaves(result, "torch")]

    with torch.no_grad():
        module = record_ops(flat, [*map(torch.tensor, inputs.values())])
    given = [
        torch.tensor(x) if name in case.constants else Value(name) for name, x in inputs.items()
    ]
    graph = TorchGraph(module, given, [*case.runs[run]])
    graph.is_recorded = True
    return graph
