"""`index.html`: the matrix arranged as ops by backends, for the templates in `page/`."""

import base64
import gzip
import hashlib
import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2

from oracle.core.cell import Cell
from oracle.core.finding import Finding, Fixed
from oracle.core.verdict import Difference
from oracle.report import history, markdown, words
from oracle.report.records import Matrix

# Headline -> style, worst first. Anything unchecked outranks a pass.
TONES = {
    "WRONG": "wrong",
    "crash": "loud",
    "timeout": "loud",
    "error": "loud",
    "fail": "loud",
    "partial": "loud",
    "BROKEN": "unchecked",
    "refused": "refused",
    "unsupported": "refused",
    "not run": "unchecked",
    "unverified": "unchecked",
    "pass": "pass",
    "n/a": "none",
}
CHANGE_TAGS = {"regression": "regression", "fix": "fixed", "new": "new"}
CELL_NAME = re.compile(r"(?P<op>.+)\[(?P<route>.+)-(static|dynamic)(-\w+)?\]")


@dataclass
class Note:
    """A finding or a fix, with the cells of one route that share it."""

    about: Finding | Fixed
    cells: list[Cell] = field(default_factory=list)
    count: int = 0
    number: int = 0

    @property
    def finding(self) -> Finding | None:
        return self.about if isinstance(self.about, Finding) else None

    @property
    def word(self) -> str:
        if not self.finding:
            return "fixed"
        return "WRONG" if self.finding.silent else words.LOUD_WORDS[self.finding.kind]

    @property
    def tags(self) -> set[str]:
        if not (finding := self.finding):
            return {"fixed"}
        tags = {
            "wrong": finding.silent,
            "new": finding.fails_run,
            "regression": finding.gate == "regression",
        }
        return {tag for tag, holds in tags.items() if holds}


@dataclass
class Tile:
    """All the cells of one op on one backend."""

    op: str
    backend: str
    cells: list[Cell] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    # The filters that select it.
    tags: set[str] = field(default_factory=set)

    @property
    def word(self) -> str:
        found = [words.headline(cell) for cell in self.cells] + ["not run"] * bool(self.missing)
        return next((word for word in TONES if word in found), found[0])

    def total(self, name: str) -> int:
        return sum(getattr(cell, name) for cell in self.cells)

    def notes_on(self, cell: Cell) -> list[Note]:
        return [note for note in self.notes if any(each is cell for each in note.cells)]


@dataclass
class Row:
    op: str
    tiles: dict[str, Tile] = field(default_factory=dict)
    # Includes cells of routes that never ran, whose backend the report cannot tell.
    missing: int = 0

    def tile(self, backend: str) -> Tile:
        return self.tiles.setdefault(backend, Tile(self.op, backend))


def page(matrix: Matrix, scripts: Mapping[str, str]) -> str:
    backends = list(dict.fromkeys(cell.backend for cell in matrix.cells))
    rows = _rows(matrix, backends)
    tiles = [tile for row in rows for tile in row.tiles.values()]
    code = _asset("page.js")
    return _render(
        "index.html",
        matrix=matrix,
        backends=backends,
        rows=rows,
        counts=Counter(tag for tile in tiles for tag in tile.tags),
        style=_asset("page.css"),
        code=code,
        code_hash=base64.b64encode(hashlib.sha256(code.encode()).digest()).decode(),
        packed=_packed(matrix, tiles, scripts),
    )


def _rows(matrix: Matrix, backends: list[str]) -> list[Row]:
    rows: dict[str, Row] = {}
    changed: dict[str, set[str]] = {}
    for change in [*(matrix.changes or []), *(c for cell in matrix.cells for c in cell.changes)]:
        if change.what in CHANGE_TAGS:
            changed.setdefault(change.where, set()).add(CHANGE_TAGS[change.what])
    for cell in matrix.cells:
        tile = rows.setdefault(cell.op, Row(cell.op)).tile(cell.backend)
        tile.cells.append(cell)
        tile.tags |= changed.get(cell.name, set())
        if cell.unverified or cell.status in ("broken", "unverified"):
            tile.tags.add("unchecked")
    backend_of = {cell.route: cell.backend for cell in matrix.cells}
    for name in matrix.missing:
        if parts := CELL_NAME.fullmatch(name):
            row = rows.setdefault(parts["op"], Row(parts["op"]))
            row.missing += 1
            if parts["route"] in backend_of:
                tile = row.tile(backend_of[parts["route"]])
                tile.missing.append(name)
                tile.tags |= {"unchecked", *changed.get(name, ())}
    for row in rows.values():
        row.tiles = {backend: row.tiles[backend] for backend in backends if backend in row.tiles}
        for tile in row.tiles.values():
            tile.notes = _notes(tile.cells)
            tile.tags.update(*(note.tags for note in tile.notes))
        for number, note in enumerate((n for t in row.tiles.values() for n in t.notes), 1):
            note.number = number
    return [rows[op] for op in sorted(rows)]


def _notes(cells: list[Cell]) -> list[Note]:
    notes: dict[tuple[str, ...], Note] = {}
    for cell in cells:
        for finding in cell.findings:
            same = (finding.repro, finding.kind, finding.condition, words.standing(finding))
            note = notes.setdefault((cell.route, *same), Note(finding))
            note.cells.append(cell)
            note.count += finding.count
        for fixed in cell.fixed:
            key = (cell.route, fixed.kind, fixed.condition, fixed.reason)
            notes.setdefault(key, Note(fixed)).cells.append(cell)
    order = [*TONES, "fixed"]
    return sorted(notes.values(), key=lambda note: order.index(note.word))


def _packed(matrix: Matrix, tiles: list[Tile], scripts: Mapping[str, str]) -> str:
    """What opens on demand. It is repetitive and most of the page, so it travels compressed."""
    repros: dict[str, dict[str, Any]] = {}
    for cell in matrix.cells:
        for finding in cell.findings:
            script = scripts.get(finding.repro, "").rstrip()
            if script and finding.repro not in repros:
                issue = markdown.issue(matrix, cell, finding, script)
                repros[finding.repro] = {"script": script, "around": issue.split(script)}
    details = [
        {
            "panel": _render("panel.html", matrix=matrix, tile=tile, repros=repros),
            "notes": _render("notes.html", tile=tile),
            "text": " ".join(dict.fromkeys(_searchable(matrix, tile))).lower(),
        }
        for tile in tiles
    ]
    data = json.dumps({"tiles": details, "repros": repros}).encode()
    return base64.b64encode(gzip.compress(data, compresslevel=6, mtime=0)).decode()


def _searchable(matrix: Matrix, tile: Tile) -> Iterator[str]:
    yield from (tile.op, tile.backend, words.label(matrix, tile.backend))
    for cell in tile.cells:
        yield from (cell.route, words.headline(cell), cell.error, *cell.notes)
        for each in cell.findings:
            yield from (words.variant(cell), each.kind, each.condition, each.message, each.reason)
        for fixed in cell.fixed:
            yield from (fixed.condition, fixed.reason)


def _shades(window: Difference) -> dict[str, float]:
    """Darkness from 0 to 1, on one scale for both sides. NaN and infinities have none."""
    numbers = {}
    for text in (text for row in (*window.expected, *window.actual) for text in row):
        try:
            numbers[text] = float({"True": "1", "False": "0"}.get(text, text))
        except ValueError:
            continue
    # Halved, so that the span of the largest floats is finite.
    finite = {text: value / 2 for text, value in numbers.items() if math.isfinite(value)}
    low, high = min(finite.values(), default=0), max(finite.values(), default=0)
    return {text: (value - low) / (high - low or 1) for text, value in finite.items()}


def _asset(name: str) -> str:
    return (files("oracle.report") / "page" / name).read_text("utf-8")


def _render(name: str, **values: Any) -> str:
    return _templates().get_template(name).render(values)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(words=words, history=history, tones=TONES, shades=_shades)
    return templates
