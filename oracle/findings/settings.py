"""Converter settings as remedies: float32 for some layers, and an optimiser that is off."""

from collections.abc import Sequence

from oracle.core.experiment import Experiment
from oracle.core.model import Node
from oracle.core.verdict import Verdict
from oracle.execute.executor import Executor

FLOAT32 = "float32"


def keep_float32(executor: Executor, nodes: Sequence[Node], precision: str) -> list[str]:
    """Add the nodes to the backend's setting, if it has one. Returns a line on each that is new."""
    if precision == FLOAT32 or FLOAT32 not in executor.backend.settings:
        return []
    kept = executor.overrides.get(FLOAT32, "").replace(",", " ").split()
    new = [each for each in nodes if each.name not in kept]
    if new:
        executor.overrides[FLOAT32] = ",".join([*kept, *(each.name for each in new)])
    return [
        f"float32 for {each.name} ({each.op}) and the ops that read it, since it "
        f"{'overflows' if each.overflows else 'is wrong in'} {precision}{each.at_line}"
        for each in new
    ]


def optimisers(executor: Executor, source: str, failure: Verdict) -> dict[str, Experiment]:
    """Those that have run by the time of the failure, the last first, by their packages.

    The last stage's is left out: it is an option of the session, which a file does not carry.
    """
    stages = executor.route.stages
    names = [each.name for each in stages[:-1]]
    reached = names.index(failure.stage) + 1 if failure.stage in names else len(names)
    # An ONNX file has been through its exporter already.
    first = len(stages) if source == "onnx" else 1
    counts = range(reached, first - 1, -1)
    return {stages[n - 1].optimiser: Experiment(n) for n in counts if stages[n - 1].optimiser}
