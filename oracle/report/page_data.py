"""The data from which the page's scripts draw whatever view the reader chooses."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from oracle.backends import backends, routes
from oracle.core.cause import Cause
from oracle.core.cell import Cell
from oracle.core.finding import Finding
from oracle.core.precision import precisions
from oracle.discovery import catalogue
from oracle.discovery.names import catalogue_names
from oracle.report import absent, answer, markdown, results, words
from oracle.report.records import Matrix
from oracle.report.terms import TERMS

SOURCES = {"torch": "PyTorch", "tf": "TensorFlow"}
CHANGE_TAGS = {"regression": "regression", "fix": "fixed"}
SHORT_NAMES = {"float32": ["fp32"], "float16": ["fp16"], "bfloat16": ["bf16"]}
Json = dict[str, Any]


def of(matrix: Matrix, scripts: Mapping[str, str], render: Callable[..., str]) -> Json:
    """`render` fills a template. Only the values named "markup" hold HTML."""
    causes, ordinary = {cause.id: cause for cause in matrix.causes}, results.has_ordinary(matrix)
    repros, tags = _repros(matrix, scripts), _tags(matrix)
    shown = {cell.name for cell in matrix.shown}
    missing = [cell for cell in results.missing_cells(matrix) if cell.name not in shown]
    cells = [
        _place(cell, tags)
        | {
            "results": _results(cell, ordinary),
            "markup": render("cell.html", cell=cell),
            "text": " ".join([cell.error, *cell.notes]).lower(),
            "findings": list(_findings(cell, causes, repros, render)),
        }
        for cell in matrix.shown
    ] + [
        _place(cell, tags)
        | {"results": {"": {"word": "not run"}}, "markup": "", "text": "", "findings": []}
        for cell in missing
    ]
    every = [*matrix.shown, *missing]
    found = {cell.source for cell in every}
    return {
        "ordinary": ordinary,
        "sources": {s: SOURCES.get(s, s) for s in (*SOURCES, *sorted(found)) if s in found},
        "routes": list({cell.route: _route(matrix, cell) for cell in every}.values()),
        "ops": _ops(every),
        "absent": [each._asdict() for each in absent.absent(matrix)],
        "neverQuantised": absent.never_quantised(),
        "places": _places(),
        "cells": cells,
        "causes": [_cause(cause, render) for cause in matrix.causes],
        "repros": repros,
        "groups": results.GROUPS,
        "terms": TERMS,
    }


def _route(matrix: Matrix, cell: Cell) -> Json:
    label = words.label(matrix, cell.backend)
    return {"name": cell.route, "source": cell.source, "backend": cell.backend, "label": label}


def _ops(cells: list[Cell]) -> list[Json]:
    """In the order in which they rank when a search matches them equally well."""
    names, aliases = catalogue_names(), {cell.op: cell.aliases for cell in reversed(cells)}
    order = dict.fromkeys([*names, *sorted(aliases)])
    aliases = {each.spec.name: [*each.spec.aliases] for each in catalogue.built_in()} | aliases
    return [
        {"name": op, "aliases": aliases.get(op, []), "names": names.get(op, [])} for op in order
    ]


def _places() -> list[Json]:
    """What a word of a search may name besides an op, whether or not it was run."""
    found: list[Json] = [
        {"kind": "backend", "name": each.name, "words": [each.name, *each.aliases]}
        for each in backends().values()
    ]
    found += [
        {"kind": "route", "name": name, "words": [name], "backend": backend.name}
        for name, (backend, _) in routes().items()
    ]
    found += [{"kind": "shapes", "name": name, "words": [name]} for name in ("static", "dynamic")]
    return found + [
        {"kind": "precision", "name": name, "words": [name, *SHORT_NAMES.get(name, ())]}
        for name in precisions()
    ]


def _tags(matrix: Matrix) -> dict[str, set[str]]:
    """Cell name -> how it changed, or when it was last run."""
    tags = {cell.name: {"fixed"} for cell in matrix.cells if cell.fixed}
    tags |= {cell.name: {f"last run {cell.last_run}"} for cell in matrix.earlier}
    for change in [*(matrix.changes or []), *(c for cell in matrix.cells for c in cell.changes)]:
        if change.what in CHANGE_TAGS:
            tags.setdefault(change.where, set()).add(CHANGE_TAGS[change.what])
    for cell in matrix.cells:
        if any(finding.gate == "regression" for finding in cell.findings):
            tags.setdefault(cell.name, set()).add("regression")
    return tags


def _place(cell: Cell, tags: dict[str, set[str]]) -> Json:
    return {
        "name": cell.name,
        "op": cell.op,
        "route": cell.route,
        "shapes": cell.shapes,
        "precision": cell.dtype,
        "dtypes": results.dtypes(cell),
        "tags": sorted(tags.get(cell.name, ())),
    }


def _results(cell: Cell, has_ordinary: bool) -> Json:
    """By a choice such as "ordinary float32". The key "" is for a dtype that the cell lacks."""
    found = {"": results.result(cell, dtype="")}
    for cases in ("ordinary", "all") if has_ordinary else ("all",):
        for dtype in (*results.dtypes(cell), cell.dtype, results.ALL):
            found[f"{cases} {dtype}"] = results.result(cell, cases == "ordinary", dtype)
    places = {id(finding): place for place, finding in enumerate(cell.findings)}
    return {
        choice: vars(each) | {"findings": [places[id(finding)] for finding in each.findings]}
        for choice, each in found.items()
    }


def _findings(
    cell: Cell, causes: dict[str, Cause], repros: Json, render: Callable[..., str]
) -> Iterator[Json]:
    taken: Counter[str] = Counter()
    for finding in cell.findings:
        cause = causes.get(finding.cause)
        # Named after its cause, so that a link still holds in the next night's report.
        name = finding.cause or finding.kind
        taken[name] += 1
        has_script = finding.repro in repros
        yield {
            "id": name if taken[name] == 1 else f"{name}.{taken[name]}",
            "word": results.worst_word([finding]),
            "title": cause.title if cause and cause.known else "",
            "condition": finding.condition,
            "forAnyShapes": any("dynamic" not in clause for clause in finding.clauses),
            "standing": words.standing(finding),
            "failsRun": finding.fails_run,
            "ordinary": finding.ordinary,
            "dtypes": finding.ordinary_dtypes if finding.ordinary else finding.dtypes,
            "cause": finding.cause,
            "size": answer.gravity(finding.error_size),
            "sizeText": words.error_text(finding.error_size),
            "text": _searchable(finding, cause),
            "markup": render(
                "finding.html", cell=cell, finding=finding, cause=cause, has_script=has_script
            ),
        }


def _searchable(finding: Finding, cause: Cause | None) -> str:
    texts = [finding.kind, finding.condition, finding.message, finding.reason, finding.call]
    texts += [cause.id, cause.title, cause.component] if cause else []
    return " ".join(texts).lower()


def _cause(cause: Cause, render: Callable[..., str]) -> Json:
    return {
        "id": cause.id,
        "title": cause.title,
        "component": cause.component,
        "part": cause.part,
        "known": cause.known,
        "models": len(cause.models),
        "documented": cause.documented,
        "linked": bool(cause.link),
        "markup": render("cause.html", cause=cause),
    }


def _repros(matrix: Matrix, scripts: Mapping[str, str]) -> Json:
    """Each script once, with the text that goes around it in an issue."""
    repros: Json = {}
    for cell in matrix.shown:
        for finding in cell.findings:
            script = scripts.get(finding.repro, "").rstrip()
            if script and finding.repro not in repros:
                issue = markdown.issue(matrix, cell, finding, script)
                repros[finding.repro] = {"script": script, "around": issue.split(script)}
    return repros
