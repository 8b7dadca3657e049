"""Record a report's new findings as known."""

import codecs
from collections.abc import Iterator
from pathlib import Path

from oracle.backends import routes
from oracle.core import conditions
from oracle.core.cell import Cell
from oracle.core.finding import Finding
from oracle.discovery import catalogue
from oracle.findings import known, known_files
from oracle.findings.known_files import CauseEntry
from oracle.findings.stored_inputs import stored
from oracle.findings.verify import why_unconfirmed
from oracle.generate.space import Space
from oracle.report.folder import replace_all
from oracle.report.store import Report, read


def accept(folder: Path, project: Path, python: str) -> Iterator[tuple[bool, str]]:
    """For each new finding, whether it was recorded, and a line that says so."""
    report = read(folder, finished=False, with_cases=True)
    entries = catalogue.find(project)
    specs = {entry.spec.name: entry.spec for entry in entries}
    recorded = known_files.load(project, entries)
    for cell in report.matrix.shown:
        for finding in cell.findings:
            title = f"{cell.name}: {finding.kind} when {finding.condition}"
            if finding.known:
                continue
            if cell.op not in specs or cell.route not in routes():
                yield False, f"not recorded: {title}: this project has no such spec or route"
                continue
            entry = as_known(report, cell, finding)
            route = routes()[cell.route][1]
            space = Space(
                specs[cell.op], route.source, False, cell.dtype, route.schemes(cell.dtype)
            )
            if any(_covers(each, entry, space) for each in recorded):
                continue
            why = "its condition was not worked out" if not finding.clauses else ""
            if why := why or why_unconfirmed(folder / finding.repro, finding, python):
                yield False, f"not recorded: {title}: {finding.repro}: {why}"
                continue
            path = project / "cases" / "known" / f"{cell.backend}.toml"
            # As bytes, so that the file keeps its line ends and its byte order mark.
            data = path.read_bytes() if path.exists() else b""
            mark = codecs.BOM_UTF8 * data.startswith(codecs.BOM_UTF8)
            text = data.decode("utf-8-sig")
            if entry.cause and all(each.cause != entry.cause for each in recorded):
                cause = next(each for each in report.matrix.causes if each.id == entry.cause)
                fields = {name: getattr(cause, name) for name in CauseEntry.__struct_fields__}
                text = known_files.appended(text, CauseEntry(**fields))
            text = known_files.appended(text, entry)
            replace_all(path.parent, {path.name: mark + text.encode()})
            recorded.append(entry)
            yield True, f"recorded in {path.relative_to(project)}: {title}"


def as_known(report: Report, cell: Cell, finding: Finding) -> known.Known:
    case = report.case(finding.case.id)
    versions = report.matrix.environment.get(cell.backend, {})
    module = routes()[cell.route][0].module
    wanted = {module, *(name.partition(".")[0] for name in routes()[cell.route][1].needs)}
    return known.Known(
        op=cell.op,
        route=cell.route,
        kind=finding.kind,
        cause=finding.cause,
        reason=finding.message.partition("\n")[0],
        error=finding.signature,
        condition=finding.clauses,
        versions={name: version for name, version in versions.items() if name in wanted},
        cpu=report.matrix.host.cpu,
        intermittent=finding.intermittent,
        params={name: conditions.spell(value) for name, value in case.params.items()},
        inputs=stored(case),
    )


def _covers(old: known.Known, new: known.Known, space: Space) -> bool:
    """Whether `old` already accounts for `new`, as when two cells share a finding."""
    same = (old.op, old.route, old.kind) == (new.op, new.route, new.kind) and old.error in new.error
    same &= not old.is_quantised or new.precision == old.precision
    return same and conditions.holds(old.condition, space.facts(new.point(space)))
