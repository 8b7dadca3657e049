"""Results as text."""

from collections.abc import Sequence
from dataclasses import replace

from .records import NOT_AUDITED, RIGHT, WRONG, Result

HINT = "INFERENCE_PRECISION_HINT=f32"


def lines_of(result: Result) -> list[str]:
    """One line for the pair, and below it whatever went wrong."""
    audit = result.audit
    before = "fails" if result.before else "passes"
    after = "verified" if audit else "UNVERIFIED"
    audited = "-"
    if audit:
        audited = f"{audit.verdict} ({audit.tried} inputs, {audit.worst:.0%} of the tolerance)"
    line = (
        f"{result.name:<26} {result.route:<19} before: {before:<6}  after: {after:<10}  "
        f"audit: {audited:<42} {result.fix_seconds:.0f} + {result.audit_seconds:.0f} s"
    )
    details = audit.problems[:3] if audit else [result.problem[:300]]
    if audit and audit.hinted_verdict:
        details += [f"with {HINT}: {audit.hinted_verdict}", *audit.hinted_problems[:3]]
    lines = [line, *(f"    {' '.join(each.split())}" for each in details if each)]
    if result.batch_only:
        lines += lines_of(replace(result.batch_only, name="  with only the batch"))
    return lines


def summary(results: Sequence[Result]) -> list[str]:
    """A Markdown table with a row for each route."""
    lines = [
        "| route | models | pass before | verified after | or with only the batch | right | wrong "
        "| not audited | minutes |",
        "|---|---|---|---|---|---|---|---|---|",
    ]
    for route in dict.fromkeys(each.route for each in results):
        on_route = [each for each in results if each.route == route]
        verdicts = [each.audited.verdict for each in on_route if each.audited]
        whole = sum(bool(each.audit) for each in on_route)
        seconds = sum(each.fix_seconds + each.audit_seconds for each in on_route)
        cells = [
            f"`{route}`",
            len(on_route),
            sum(not each.before for each in on_route),
            whole,
            len(verdicts) - whole,
            *(verdicts.count(each) for each in (RIGHT, WRONG, NOT_AUDITED)),
            f"{seconds / 60:.1f}",
        ]
        lines.append(f"| {' | '.join(map(str, cells))} |")
    if hinted := [*filter(None, (x.audited.hinted_verdict for x in results if x.audited))]:
        right = hinted.count(RIGHT)
        lines += ["", f"Wrong on OpenVINO: {len(hinted)}. Of those, right with {HINT}: {right}."]
    return lines
