"""Give a new finding a cause: a recorded one that it matches, or else one of its own."""

from collections.abc import Sequence

from oracle.core.cause import Cause, cause_id
from oracle.core.cell import Cell
from oracle.core.conditions import holds
from oracle.core.finding import UNDECIDED, Finding
from oracle.findings.known import Known
from oracle.generate.space import Point


def assign_cause(finding: Finding, cell: Cell, facts: Point, known: Sequence[Known]) -> Cause:
    """`facts` are those of the finding's case. The finding stays new, whatever it matches."""
    alike = [
        each
        for each in known
        if each.kind == finding.kind and finding.component in (UNDECIDED, each.of_cause.component)
    ]
    said = [each for each in alike if each.error and each.error in finding.signature]
    here = [each for each in said if (each.op, each.route) == (cell.op, cell.route)]
    # The same op and condition on another route, where the experiments lead to the same component.
    elsewhere = [
        each
        for each in alike
        if each.op == cell.op and finding.component != UNDECIDED
        if each.error in finding.signature and holds(each.condition, facts)
    ]
    # Another op on this route. Words that any route has for a second cause say too little.
    specific = [each for each in said if len(each.error.split()) > 2]
    other_ops = specific if any(each.route == cell.route for each in specific) else []
    for matches in (here, elsewhere, other_ops):
        if len({each.of_cause.id for each in matches}) == 1:
            cause = matches[0].of_cause
            finding.workaround = cause.workaround
            break
    else:
        cause = _own_cause(finding, cell)
    finding.cause, finding.component = cause.id, cause.component
    finding.part = cause.part or finding.part
    return cause


def _own_cause(finding: Finding, cell: Cell) -> Cause:
    """Its id is the same in every run, and for every finding with this error in this component."""
    is_decided = finding.component != UNDECIDED
    telling = len(finding.signature.split()) > 2
    when = f" when {finding.condition}" if finding.clauses and not finding.intermittent else ""
    what = finding.signature if telling else f"{cell.op}: {finding.kind}{when}"
    return Cause(
        id=cause_id(finding.component if is_decided else cell.route, what),
        title=what,
        component=finding.component,
        part=finding.part,
        known=False,
    )
