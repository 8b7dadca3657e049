"""The right outputs of a whole model, and what a verdict on them would leave unproved."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from oracle.core.model import Arrays, Node, Observed, Piece
from oracle.core.verdict import Expected, Reference
from oracle.errors import UsageError
from oracle.frameworks.sensitivity import Survey, measure
from oracle.frameworks.source_model import RANDOM, TRAINING, UNSTABLE, SourceModel, has_size_one
from oracle.generate.model_inputs import shapes_text
from oracle.judge import model_bound
from oracle.judge.compare import compare
from oracle.judge.exceptions import summary
from oracle.judge.model_outputs import as_real
from oracle.judge.rounding import plain_name

RANDOM_OPS = re.compile("(stateless)?(rand|bernoulli|multinomial|truncatednormal).*|normal|uniform")


def whole_piece(model: SourceModel, observed: Observed) -> Piece:
    """The model's own outputs decide. Its graph refines them in float64, and gives the bounds."""
    case = observed.case
    graph = model.graph(case.runs[0])
    if any(map(_trains, graph.nodes)):
        raise UsageError(TRAINING)
    reference = Reference(name=f"{graph.source} in float64", notes=[*observed.notes, *model.notes])
    piece, survey = Piece(case, reference, held_out=observed.held_out), Survey(case.precision)
    drawn = next((node for node in graph.nodes if RANDOM_OPS.fullmatch(plain_name(node.op))), None)
    reference.missing = f"{RANDOM} (see {drawn.name})" if drawn else observed.missing
    differing = []
    for run, outputs in zip(case.runs, [] if reference.missing else observed.outputs, strict=False):
        graph = graph if run is case.runs[0] else model.graph(run)
        try:
            measured = measure(graph, graph.whole, run, [*outputs], survey)
        except Exception as error:
            # An export does not claim to hold where a dynamic size is 1, even in the first run.
            if run is case.runs[0] and not has_size_one(run, case):
                why = f"the model's graph cannot be run node by node: {summary(error)}"
                return Piece(case, Reference(name=reference.name, missing=why))
            expected = []
        else:
            expected, piece.unstable = (
                measured.expected,
                piece.unstable or UNSTABLE * measured.is_unstable,
            )
        if compare(expected, [*outputs.values()], {}).failed:
            differing.append(shapes_text(run))
            expected = [*_from_the_model(outputs, case.precision)]
        for want, own in zip(expected, outputs.values(), strict=True):
            # A route that equals its source is never blamed.
            if not any(np.array_equal(as_real(own), each) for each in want.alternatives):
                want.alternatives.append(as_real(own))
        reference.runs.append(expected)
    if differing:
        reference.notes.append(
            f"the export differs from the model itself at {'; '.join(differing)}: "
            "it has frozen a size or a branch, and the model's own outputs are the reference there"
        )
    reference.notes += filter(None, [survey.overflow, _unrun_branches(graph.nodes, survey)])
    piece.unprovable = model_bound.why_unprovable(reference.runs)
    return piece


def _from_the_model(outputs: Arrays, precision: str) -> Iterator[Expected]:
    return (model_bound.expect_roughly(path, own, precision) for path, own in outputs.items())


def _trains(node: Node) -> bool:
    given, name = node.attributes, plain_name(node.op)
    if not any(given.get(flag) for flag in ("train", "training", "training_mode", "is_training")):
        return False
    # Without running statistics, a batch norm uses those of the batch in either mode.
    if "batchnorm" in name:
        return "running_mean" not in given and "nostats" not in node.op.replace("_", "")
    return bool(given.get("p", given.get("dropout", 0)))


def _unrun_branches(nodes: Sequence[Node], survey: Survey) -> str:
    unrun = [
        f"the {str(side).lower()} branch of {node.name}"
        for node in nodes
        for side in {True, False} - survey.sides.get(node.name, {True, False})
    ]
    listed = ", ".join(unrun)
    return f"a branch never ran, and was not checked: {listed}. Add inputs that take it" * bool(
        unrun
    )
