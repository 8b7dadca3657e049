"""Describe a group of failing cases as a finding, with its repro script."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from oracle.codegen.calls import specialise
from oracle.core import conditions, wire
from oracle.core.case import Case
from oracle.core.cell import CellResult
from oracle.core.finding import CaseInfo, Finding, Input, Origin
from oracle.core.verdict import Verdict
from oracle.execute.case_runner import CaseRunner
from oracle.findings.explain import FailureGroup
from oracle.findings.script import REPEAT, Script
from oracle.findings.workarounds import try_library, try_rewrites
from oracle.generate.model_inputs import shapes_text
from oracle.generate.space import Space
from oracle.judge.ordinary import data_dtype


@dataclass
class Described:
    finding: Finding
    case: Case
    script: str = ""
    # Files that go beside the script, by their endings: the data, or the path of a file to copy.
    beside: dict[str, bytes | Path] = field(default_factory=dict)

    def add_to(self, result: CellResult) -> None:
        result.cell.findings.append(self.finding)
        result.scripts.append(self.script + (REPEAT if self.finding.intermittent else ""))
        result.beside.append({end: x for end, x in self.beside.items() if isinstance(x, bytes)})
        result.cases[self.case.id] = wire.encode(self.case)


def describe_group(
    runner: CaseRunner, space: Space, group: FailureGroup, own: Collection[str], has_time: bool
) -> Described | None:
    """None unless a case has failed in this way alone. `own` has the ids of the cell's cases."""
    cases = [case for case, _ in group.cases]
    # With replay off, nothing may rest on a known case.
    usable = group.minimal and cases and (runner.options.replay or not group.known)
    ordered = [group.minimal, *cases] if usable and group.minimal else cases
    ordered = sorted(ordered, key=lambda each: bool(runner.edge(each)))
    case = next((c for c in ordered if group.resembles(runner.verdict(c, alone=True))), None)
    if case is None:
        return None
    verdict, route = runner.verdict(case, alone=True), runner.executor.route
    call = space.spec.call(route.source)
    assert call is not None
    op = specialise(call.function, route.source, case)
    finding = finding_of(case, verdict, conditions.describe(group.condition), op.body)
    if group.ran_out:
        finding.condition += f": explaining ran out of its budget of {group.ran_out}"
    finding.origin = min((origin for _, origin in group.cases), key=get_args(Origin).index)
    finding.ordinary, finding.edge = not verdict.edge, verdict.edge
    ordinary = [each for each in (case, *cases) if finding.ordinary and not runner.edge(each)]
    finding.dtypes = sorted({*map(data_dtype, [case, *cases])})
    finding.ordinary_dtypes = sorted({*map(data_dtype, ordinary)})
    sizes = [runner.verdict(each).error_size for each in ordinary or cases]
    finding.error_size = max((size for size in sizes if size is not None), default=None)
    finding.clauses, finding.gate = group.condition, group.gate
    finding.count = sum(each.id in own for each in cases)
    failed, tried = (sum(each.checked[i] for each in group.evidence) for i in (0, 1))
    finding.checked = (failed, tried)
    finding.workarounds = try_rewrites(runner, space, [case, *cases])
    if runner.options.workarounds and has_time and finding.ordinary and group.gate != "unchanged":
        finding.workarounds += try_library(runner, ordinary)
    facts = space.facts(case.params)
    finding.case.traits = {n: conditions.spell(facts[n]) for n in facts if n not in case.params}
    if group.known:
        group.known.annotate(finding)
    title, sent = f"{space.spec.name} on {route.name}", route.source_case(case)
    script = Script(title, runner.executor, sent, verdict, lambda: runner.reference(case))
    # A library may fail if it is first imported during a trace.
    imports = "".join(f"import {name}\n" for name in space.spec.needs)
    return Described(finding, case, script.of_op(imports + op.source))


def finding_of(case: Case, verdict: Verdict, condition: str, call: str) -> Finding:
    """The fields that one failing case gives, for an op and for a model alike."""
    shapes = shapes_text({name: case.runs[verdict.run][name].shape for name in case.symbols})
    inputs = [
        Input(
            name,
            list(a.shape),
            a.dtype.name,
            name in case.constants,
            [*dict(case.symbols.get(name, ()))],
            [] if name in case.constants else case.layouts.get(name, []),
        )
        for name, a in case.inputs(0).items()
    ]
    params = {name: None if v is None else conditions.spell(v) for name, v in case.params.items()}
    return Finding(
        kind=verdict.outcome,  # type: ignore[arg-type]
        stage=verdict.stage,
        known=False,
        origin="example",
        condition=condition,
        case=CaseInfo(case.id, params, inputs),
        call=call,
        message=_where(case, verdict.run, shapes) + verdict.message,
        signature=verdict.signature,
        raised_in=verdict.raised_in,
        count=1,
        difference=verdict.difference,
        emitted=verdict.emitted[:6000],
    )


def _where(case: Case, run: int, shapes: str) -> str:
    """A later run of a spec's static case is a later call, with the state of the one before."""
    if run and shapes:
        return f"at {shapes}: "
    return f"at step {run + 1}: " if run and not case.is_of_a_model else ""
