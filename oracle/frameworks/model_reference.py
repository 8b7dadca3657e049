"""The right outputs of a whole model, and what a verdict on them would leave unproved."""

from collections.abc import Iterator, Sequence

import numpy as np

from oracle.core.case import Carried
from oracle.core.model import Arrays, Node, Observed, Piece
from oracle.core.verdict import Expected, Measured
from oracle.errors import UsageError
from oracle.frameworks.sensitivity import Survey, measure
from oracle.frameworks.source_model import RANDOM, TRAINING, UNSTABLE, SourceModel, has_size_one
from oracle.generate.model_inputs import shapes_of, shapes_text
from oracle.judge import model_bound
from oracle.judge.compare import compare
from oracle.judge.exceptions import summary
from oracle.judge.model_outputs import as_real
from oracle.judge.op_table import BATCH_NORMS, arithmetic_of, plain_name

# How many of the runs at which an export differs from its model are named.
FEW_RUNS = 3


def add_references(piece: Piece, model: SourceModel, observed: Observed) -> Iterator[int]:
    """Give the piece the right outputs of the runs that it lacks. It yields each before its work.

    The model's own outputs decide. Its graph refines them in float64, and gives the bounds.
    """
    case, reference = observed.case, piece.reference
    piece.case = case
    graph = model.graph(case.runs[0])
    if any(map(_trains, graph.nodes)):
        raise UsageError(TRAINING)
    reference.name, reference.probes = f"{graph.source} in float64", observed.probes
    piece.held_out, piece.labels = observed.held_out, observed.labels
    piece.tried, piece.state, reference.steps = observed.tried, observed.state, observed.steps
    if drawn := next((node for node in graph.in_use() if arithmetic_of(node.op) == "random"), None):
        reference.missing = f"{RANDOM} (see {drawn.name})"
    survey = Survey()
    for run in range(len(reference.runs), 0 if reference.missing else len(observed.outputs)):
        yield run
        outputs = observed.outputs[run]
        try:
            expected = _measured(model, piece, run, outputs, survey)
        except Exception as error:
            # An export does not claim to hold where a dynamic size is 1, even in the first run.
            if run == 0 and not has_size_one(case.runs[0], case):
                reference.missing = (
                    f"the model's graph cannot be run node by node: {summary(error)}"
                )
                return
            expected = []
        if not expected:
            reference.differing.append(run)
            expected = [model_bound.expect_roughly(*x) for x in outputs.items()]
        for want, own in zip(expected, outputs.values(), strict=True):
            # A route that equals its source is never blamed.
            is_known = any(np.array_equal(as_real(own), each) for each in want.alternatives)
            if not is_known and as_real(own).shape == want.value.shape:
                want.alternatives.append(as_real(own))
        model_bound.spare_padding(expected, case, run)
        reference.runs.append(expected)
    if reference.differing:
        piece.mismatch = _frozen_note(observed, reference.differing)
    piece.unprovable = observed.unprovable or model_bound.why_unprovable(reference.runs)


def measure_run(
    model: SourceModel,
    calls: Sequence[Arrays],
    paths: list[str],
    survey: Survey,
    patterns: Sequence[tuple[int, int]] = model_bound.PATTERNS,
    carried: Sequence[Carried] = (),
) -> Measured:
    """The last of the calls, which start from a reset."""
    graph = model.graph(calls[-1])
    fed = {each.input: graph.outputs[each.output] for each in carried}
    whole = graph.whole._replace(nodes=graph.in_use(), carried=fed)
    return measure(graph, whole, calls[-1], paths, survey, calls[:-1], patterns)


def _measured(
    model: SourceModel, piece: Piece, run: int, outputs: Arrays, survey: Survey
) -> list[Expected]:
    """Empty if the graph does not give the model's own outputs."""
    case, reference = piece.case, piece.reference
    is_probe = run in reference.probes
    choices = [model_bound.FIRST_PATTERNS] if is_probe else []
    for patterns in [*choices, model_bound.PATTERNS]:
        is_whole = patterns is model_bound.PATTERNS
        # The errors of earlier calls can only widen a bound.
        calls = case.sequence(run) if is_whole else [*case.hidden_calls(run), run]
        inputs = [case.runs[each] for each in calls]
        measured = measure_run(model, inputs, [*outputs], survey, patterns, case.carried)
        if is_whole and measured.is_unstable:
            if is_probe:
                reference.inconclusive.append(run)
            else:
                piece.unstable = UNSTABLE
        if not compare(measured.expected, [*outputs.values()], {}).failed:
            if not is_whole:
                reference.provisional.append(run)
            return measured.expected
    return []


def _frozen_note(observed: Observed, runs: Sequence[int]) -> str:
    def described(run: int) -> str:
        shapes = shapes_of(observed.case.runs[run])
        if observed.labels[run] and shapes == shapes_of(observed.case.runs[0]):
            return f"on {observed.labels[run]}"
        return f"at {shapes_text(shapes)}"

    differing = [*dict.fromkeys(map(described, runs))]
    # The likeliest is the branch whose other side has the most of those runs, and fewest others.
    branches = sorted(observed.branches, key=lambda line: len({*runs} ^ {*observed.branches[line]}))
    more = f"; and on {len(differing) - FEW_RUNS} more" if differing[FEW_RUNS:] else ""
    cause = f"the branch at {branches[0]}" if branches else "a size or a branch"
    if 0 in runs:
        cause = "other code than a call runs: look for a test of tracing or of the gradient mode"
    return (
        f"the export differs from the model itself {'; '.join(differing[:FEW_RUNS])}{more}: "
        f"it has frozen {cause}"
    )


def _trains(node: Node) -> bool:
    given, name = node.attributes, plain_name(node.op)
    if not any(given.get(flag) for flag in ("train", "training", "training_mode", "is_training")):
        return False
    # Without running statistics, a batch norm uses those of the batch in either mode.
    if name in BATCH_NORMS:
        return "running_mean" not in given and "nostats" not in node.op.replace("_", "")
    return bool(given.get("p", given.get("dropout", 0)))
