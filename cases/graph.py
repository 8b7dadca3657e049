"""The spec of generated graphs. Its only cases are those that `oracle accept` has kept."""

from oracle import Call, Spec
from oracle.graphs.calling import GRAPH, call_graph, inputs_of, ops_of
from oracle.judge.error_models import SIMULATED

graph = Spec(
    GRAPH,
    params={"graph": ("",), "weights": ("constant",)},
    inputs=inputs_of,
    traits={"ops": ops_of},
    torch=Call(call_graph, only=lambda p: p.graph),
    error=SIMULATED,
)
