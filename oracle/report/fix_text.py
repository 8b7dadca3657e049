"""The result of `oracle fix`, for the terminal and for `report.txt`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from oracle.core.fix import BlockerFix, Place, RouteFix
from oracle.report import diagnosis_text
from oracle.report.words import counted

# Source lines and failed remedies that are shown for one blocker. `report.json` has them all.
FEW_LINES, FEW_TRIES, FEW_STATES = 3, 6, 4
NO_REWRITE = "no rewrite helps: write one, and pass it with --rewrites"


def route_lines(fix: RouteFix) -> Iterator[str]:
    yield f"{fix.route}, {fix.label}, {fix.precision}: {_status(fix)}"
    for part in fix.parts:
        yield f"  the {part.part}: {_status(part)}"
        yield from (f"  {line}" for line in _details(part))
    yield from () if fix.parts else _details(fix)
    if fix.parts and fix.generated and not fix.verified:
        yield f"  now: {fix.problem}"
    yield from (f"  {line}" for line in fix.generated)
    yield f"  files: {', '.join(dict.fromkeys(Path(each).parts[0] for each in fix.files))}"


def _details(fix: RouteFix) -> Iterator[str]:
    if fix.instead_of:
        yield f"  another route: this stands in for {fix.instead_of}, which was not mended"
    if fix.before:
        yield f"  before: {fix.before}"
    for refusal in fix.refusals:
        yield f"  {'changed' if refusal.remedy else 'NOT MENDED'}: {refusal.kind}"
        yield from ([f"    source   {refusal.line}"] if refusal.line else [])
        yield (
            f"    remedy   {refusal.remedy}"
            if refusal.remedy
            else f"    problem  {refusal.message}"
        )
    if "source.diff" in fix.files:
        yield "  your source is unchanged. To make those edits in it: patch -d / -p1 < source.diff"
    yield from map(_state_line, fix.state[:FEW_STATES])
    if fix.state[FEW_STATES:]:
        yield f"  state: report.json has {len(fix.state) - FEW_STATES} more"
    if fix.traces_export:
        yield "  changed: the module is exported with torch.export, and that program is traced"
    if fix.functional:
        yield "  changed: the graph is in torch's functional form, without its assertions"
    for each in _merged(fix.mended):
        yield f"  changed: {', '.join(each.ops)}, in {counted(len(each.sites), 'place')}"
        yield from _fields(each)
    yield from (f"  setting: {each}" for each in fix.settings)
    for each in fix.unmended:
        yield f"  NOT MENDED: {', '.join(each.ops)}"
        yield from _fields(each)
    if fix.mended:
        nodes, seconds = fix.nodes, [f"{1000 * each:.3g} ms" for each in fix.seconds]
        yield (
            f"  in all: {nodes[0]} nodes became {nodes[1]}; one run in the source framework "
            f"took {seconds[0]}, and takes {seconds[1]}"
        )
    if fix.verified:
        yield f"  final check, against the original in {fix.reference.removesuffix(' in float64')}:"
        yield f"    tried {fix.tried}"
        if unseen := "; ".join(dict.fromkeys(fix.checked_on)):
            yield f"    of those, {len(fix.checked_on)} that no search had seen: {unseen}"
        yield from (
            () if fix.diagnosis else [f"    the largest error is {fix.worst:.0%} of its bound"]
        )
    elif fix.problem != fix.before:
        yield f"  now: {fix.problem}"
    yield from diagnosis_text.lines(fix.diagnosis) if fix.diagnosis else ()
    yield from (f"  note: {each}" for each in fix.notes)


def _state_line(state: Place) -> str:
    if state.input is None:
        return f"  state: the runtime keeps {state.model} from one call to the next"
    return (
        f"  state: the file takes {state.model} as {state.input!r}, "
        f"and gives its new value as {state.file!r}"
    )


def _merged(mended: Sequence[BlockerFix]) -> list[BlockerFix]:
    """Those with the same ops, cause and rewrites as one. Their nodes differ in rank or dtype."""
    found: dict[object, BlockerFix] = {}
    for each in mended:
        key = (*each.ops, each.cause, *(change.rewrite for change in each.changes))
        old = found.get(key, replace(each, sites=[], nodes=0, seconds=0.0))
        nodes, seconds = old.nodes + each.nodes, old.seconds + each.seconds
        found[key] = replace(old, sites=old.sites + each.sites, nodes=nodes, seconds=seconds)
    return [*found.values()]


def _status(fix: RouteFix) -> str:
    if not fix.verified:
        return "UNVERIFIED, so there is no converted file"
    if fix.diagnosis:
        return "mended, with honest loss" if fix.before else "honest loss"
    if fix.parts:
        return "equivalent"
    if fix.before or fix.traces_export:
        return "mended, and equivalent"
    return "rewritten, and equivalent" if fix.mended else "equivalent as it is"


def _fields(fix: BlockerFix) -> Iterator[str]:
    places = [*dict.fromkeys(each.line or each.module or each.node for each in fix.sites)]
    if len(places) > FEW_LINES:
        places[FEW_LINES:] = [f"and {len(places) - FEW_LINES} more"]
    fields = {"source": places, "problem": fix.problem.splitlines()[:1]}
    if fix.cause:
        fields["cause"] = [f"{fix.cause}: {fix.title}"]
    if changes := {each.rewrite: each for each in fix.changes}.values():
        cost = f"{fix.nodes:+} nodes and {1000 * fix.seconds:+.2g} ms in the source framework"
        fields["remedy"] = [f"{each.rewrite}: {each.summary}" for each in changes]
        costs = [each.cost for each in changes if each.cost not in ("", "none")]
        fields["cost"] = ["; ".join([cost, *costs])]
    else:
        fields["tried"] = [*dict.fromkeys(fix.tried)][:FEW_TRIES]
        fields["declined"] = fix.declined[:FEW_TRIES]
    fields["rejected"] = [*dict.fromkeys(fix.rejected)][:FEW_TRIES]
    fields["next"] = [] if changes else [*filter(None, [fix.advice]), NO_REWRITE]
    for label, texts in fields.items():
        yield from (f"    {'' if i else label:<9}{text}" for i, text in enumerate(texts))
