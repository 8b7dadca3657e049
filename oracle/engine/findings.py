"""Write a lead up as a finding."""

from collections.abc import Collection
from typing import NamedTuple

from oracle import conditions
from oracle.case import Case
from oracle.engine import rewrites
from oracle.engine.trial import Trial
from oracle.explain.leads import Lead
from oracle.report.records import CaseInfo, Finding, Input
from oracle.repro.calls import specialise
from oracle.repro.script import script


class Written(NamedTuple):
    finding: Finding
    script: str
    case: Case


def finding(trial: Trial, lead: Lead, own: Collection[str]) -> Written | None:
    """None unless a case has failed in this way alone. `own` has the ids of the cell's cases."""
    hits = [case for case, _ in lead.hits]
    if not hits:
        return None
    # With replay off, nothing may rest on a known case.
    minimal = [lead.minimal] if lead.minimal and (trial.options.replay or not lead.known) else []
    case = next(
        (c for c in [*minimal, *hits] if lead.resembles(trial.verdict(c, alone=True))), None
    )
    if case is None:
        return None
    verdict = trial.verdict(case, alone=True)
    origins = {origin for _, origin in lead.hits}
    call = trial.entry.spec.call(trial.route.source)
    assert call is not None
    op = specialise(call.function, trial.route.source, case)
    size = f"at {_shapes(case, verdict.run)}: " if verdict.run else ""
    made = Finding(
        kind=lead.kind,  # type: ignore[arg-type]
        stage=verdict.stage,
        known=bool(lead.known),
        origin=next(o for o in ("generated", "example", "replayed") if o in origins),  # type: ignore[misc]
        condition=conditions.describe(lead.condition)
        + f": explaining ran out of its budget of {lead.ran_out}" * bool(lead.ran_out),
        clauses=lead.condition,
        case=summary(case),
        call=op.body,
        message=size + verdict.message,
        signature=verdict.signature,
        count=sum(each.id in own for each in hits),
        checked=(
            sum(e.checked[0] for e in lead.evidence),
            sum(e.checked[1] for e in lead.evidence),
        ),
        difference=verdict.difference,
        emitted=verdict.emitted[:6000],
        workarounds=rewrites.workarounds(trial, [case, *hits]),
        raised_in=verdict.raised_in,
        gate=lead.gate,
    )
    made.case.traits = {
        name: conditions.spell(value)
        for name, value in trial.space.facts(case.params).items()
        if name not in case.params
    }
    if lead.known:
        lead.known.annotate(made)
    return Written(made, script(trial, case, verdict, op), case)


def summary(case: Case) -> CaseInfo:
    inputs = [
        Input(
            name,
            list(array.shape),
            array.dtype.name,
            name in case.constants,
            [axis for axis, _ in case.symbols.get(name, ())],
        )
        for name, array in case.inputs(0).items()
    ]
    params = {name: None if v is None else conditions.spell(v) for name, v in case.params.items()}
    return CaseInfo(case.id, params, inputs)


def _shapes(case: Case, run: int) -> str:
    return ", ".join(f"{name} {list(case.runs[run][name].shape)}" for name in case.symbols)
