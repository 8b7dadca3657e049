"""Read and extend the files of known findings, `cases/known/*.toml`."""

import itertools
import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import tomlkit

from oracle.backends import backends, routes
from oracle.core import conditions
from oracle.core.cause import Cause
from oracle.core.finding import UNDECIDED, Part
from oracle.discovery.catalogue import BUILT_IN, Entry, is_built_in
from oracle.errors import UsageError, unknown
from oracle.findings.known import Known
from oracle.generate.space import Space
from oracle.spec import Spec

# Format 2 lets one entry name several ops and routes. Format 3 adds causes.
FORMAT = 3


class CauseEntry(msgspec.Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    id: str
    title: str
    component: str = UNDECIDED
    part: Part = ""
    link: str | None = None
    documented: bool = False
    workaround: str = ""


class File(msgspec.Struct, forbid_unknown_fields=True):
    format: int
    cause: list[CauseEntry] = []
    finding: list[dict[str, Any]] = []


def load(project: Path, entries: Sequence[Entry], whole: bool = True) -> list[Known]:
    """`whole` says that `entries` are all the specs there are, so any other op is a typo."""
    own = [p for p in sorted(project.glob("cases/known/*.toml")) if not is_built_in(p, "known")]
    return read([*sorted(BUILT_IN.glob("known/*.toml")), *own], entries, whole)


def read(paths: Sequence[Path], entries: Sequence[Entry], whole: bool = True) -> list[Known]:
    """A finding may name a cause of any of the files. Of two with one id, the later counts."""
    files = {path: _parse(path) for path in paths}
    causes = {c.id: Cause(**msgspec.structs.asdict(c)) for f in files.values() for c in f.cause}
    specs = {name: e.spec for e in entries for name in (e.spec.name, *e.spec.aliases)}
    findings = []
    for path, file in files.items():
        for number, entry in enumerate(file.finding, 1):
            for op, route in itertools.product(_names(entry, "op"), _names(entry, "route")):
                try:
                    findings.append(known := msgspec.convert(entry | op | route, Known))
                    _check(known, specs, whole, installed=path.stem in backends())
                    _link(known, causes)
                except Exception as error:
                    raise UsageError(
                        f"{path}: finding {number} ({op.get('op')}): {error}"
                    ) from None
    return findings


def _parse(path: Path) -> File:
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
        if isinstance(table.get("format"), int) and table["format"] > FORMAT:
            raise ValueError(
                f"format {table['format']} is newer than {FORMAT}; upgrade pytest-op-oracle"
            )
        file = msgspec.convert(table, File) if table else File(FORMAT)
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise UsageError(f"{path}: {error}") from None
    for cause in file.cause:
        if cause.documented and not cause.link:
            raise UsageError(f"{path}: cause {cause.id}: `documented` needs a `link`")
    return file


def _link(known: Known, causes: Mapping[str, Cause]) -> None:
    if known.cause and known.cause not in causes:
        raise ValueError(unknown("cause", known.cause, causes))
    if known.cause:
        known.of_cause = causes[known.cause]
        known.reason = known.reason or known.of_cause.title


def _names(entry: dict[str, Any], key: str) -> list[dict[str, Any]]:
    """An entry with a list of ops or routes stands for one entry for each."""
    named = entry.get(key)
    if isinstance(named, list) and named:
        return [{key: name} for name in named]
    return [{key: named} if key in entry else {}]


def _check(known: Known, specs: Mapping[str, Spec], whole: bool, installed: bool) -> None:
    if whole and known.op not in specs:
        raise ValueError(unknown("op", known.op, specs))
    if installed and known.route not in routes():
        raise ValueError(unknown("route", known.route, routes()))
    if not (known.cause or known.reason.strip()):
        raise ValueError("it needs a reason, or a cause")
    if known.documented and not known.link:
        raise ValueError("`documented` needs a `link` to the backend's documentation")
    if known.op not in specs or known.route not in routes():
        known.condition = conditions.parse(known.condition, None)
        return
    route = routes()[known.route][1]
    space = Space(
        specs[known.op], route.source, False, known.precision, route.schemes(known.precision)
    )
    known.op = space.spec.name
    names = [*space.declared, *sorted(space.further)]
    known.condition = conditions.parse(known.condition, [*names, *space.spec.traits])
    for name in known.params.keys() - names:
        raise ValueError(unknown("parameter", name, names))
    if not conditions.holds(known.condition, space.facts(known.point(space))):
        raise ValueError("its own case is outside its condition")


def appended(text: str, entry: Known | CauseEntry) -> str:
    """A file's text with one more entry. What is there, comments too, stays as it is."""
    start = text.rstrip() if tomllib.loads(text) else f"{text}\nformat = {FORMAT}".lstrip()
    # An earlier release then says that the file is too new for it, and not that it is malformed.
    start = re.sub(r"(?m)^(\s*format\s*=\s*)\d+", rf"\g<1>{FORMAT}", start, count=1)
    added = f"\n\n{as_toml(entry)}"
    return start + (added.replace("\n", "\r\n") if "\r\n" in text else added)


def as_toml(entry: Known | CauseEntry) -> str:
    table = tomlkit.table()
    for key, value in msgspec.to_builtins(entry).items():
        table[key] = _inline(value)
        if key in ("condition", "inputs") and isinstance(value, list) and len(value) > 1:
            table[key].multiline(True)  # type: ignore[union-attr]
    return f"[[{'finding' if isinstance(entry, Known) else 'cause'}]]\n{table.as_string()}"


def _inline(value: Any) -> Any:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _inline(item) for key, item in value.items()})
        return table
    if isinstance(value, list | tuple):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array
    if isinstance(value, str) and "\n" in value:
        return tomlkit.string(value, multiline=True)
    return value
