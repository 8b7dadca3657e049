"""Known findings: `cases/known/<backend>.toml` in the catalogue and in a project."""

import itertools
import math
import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import tomlkit

from oracle.backends import backends, routes
from oracle.core import conditions
from oracle.core.case import Case
from oracle.core.finding import Finding
from oracle.core.host import Host
from oracle.core.verdict import Kind
from oracle.discovery.catalogue import BUILT_IN, Entry, is_built_in
from oracle.errors import UsageError, unknown
from oracle.generate.build import build
from oracle.generate.space import Point, Space
from oracle.generate.values import ramp
from oracle.spec import Spec

# Format 2 lets one entry name several ops and routes. Format 3 adds optional keys.
FORMAT = 3
# A larger case is built again from its parameters.
MOST_VALUES = 400


class Stored(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    name: str
    dtype: str
    shape: list[int]
    # One by one, or a pattern: "ramp" is 1, 2, 3, ... 61, 1, ... from `start`; "same" repeats it.
    values: list[bool | int | float] | Literal["ramp", "same"]
    start: bool | int | float = 1
    # None for a constant.
    run: int | None = None
    symbols: list[tuple[int, str]] = []

    def array(self) -> np.ndarray:
        count = math.prod(self.shape)
        values = ramp(count, int(self.start)) if self.values == "ramp" else self.values
        return np.array(
            [self.start] * count if self.values == "same" else values, self.dtype
        ).reshape(self.shape)

    def by_name(self) -> "Stored":
        """With the name of a pattern in place of its values, if one gives exactly those."""
        if (
            len(self.values) > 2
            and not isinstance(self.values, str)
            and math.isfinite(self.values[0])
        ):
            for name in ("ramp", "same"):
                named = msgspec.structs.replace(self, values=name, start=self.values[0])
                if (
                    name == "same" or 0 < named.start < 62
                ) and named.array().tobytes() == self.array().tobytes():
                    return named
        return self


class Known(msgspec.Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    op: str
    route: str
    kind: Kind
    reason: str
    link: str = ""
    # Whether the backend's own documentation, at `link`, states this behaviour.
    documented: bool = False
    workaround: str = ""
    # Words that the error's signature must contain.
    error: str = ""
    condition: Any
    versions: dict[str, str] = {}
    # The CPU that it was seen on.
    cpu: str = ""
    # Vector extension or kernel library -> whether a host needs it, or must lack it, to show this.
    host: dict[str, bool] = {}
    params: dict[str, Any]
    inputs: list[Stored] = []

    def point(self, space: Space) -> Point:
        return space.pinned({name: conditions.unspell(v) for name, v in self.params.items()})

    def is_fixed_by_a_pass(self, host: Host, versions: Mapping[str, str]) -> bool:
        """Whether a pass of its case means a fix, and not only that this host has other kernels."""
        if any(host.has(name) != needed for name, needed in self.host.items()):
            return False
        upgraded = any(versions.get(name, seen) != seen for name, seen in self.versions.items())
        return upgraded or not self.versions or self.cpu == host.cpu

    def annotate(self, finding: Finding) -> None:
        finding.known, finding.reason, finding.link = True, self.reason, self.link
        finding.documented, finding.workaround = self.documented, self.workaround

    def case(self, space: Space) -> Case:
        point = self.point(space)
        if not self.inputs:
            return build(space, point)
        case = Case(
            point, {}, [{} for _ in range(1 + max(each.run or 0 for each in self.inputs))], {}
        )
        for each in self.inputs:
            (case.constants if each.run is None else case.runs[each.run])[each.name] = each.array()
            if each.symbols:
                case.symbols[each.name] = each.symbols
        return case


class File(msgspec.Struct, forbid_unknown_fields=True):
    format: int
    finding: list[dict[str, Any]] = []


def load(project: Path, entries: Sequence[Entry], whole: bool = True) -> list[Known]:
    """`whole` says that `entries` are all the specs there are, so any other op is a typo."""
    own = sorted((project / "cases" / "known").glob("*.toml"))
    paths = [
        *sorted((BUILT_IN / "known").glob("*.toml")),
        *(p for p in own if not is_built_in(p, "known")),
    ]
    return [known for path in paths for known in read(path, entries, whole)]


def read(path: Path, entries: Sequence[Entry], whole: bool = True) -> list[Known]:
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
        if isinstance(table.get("format"), int) and table["format"] > FORMAT:
            raise ValueError(
                f"format {table['format']} is newer than {FORMAT}; upgrade pytest-op-oracle"
            )
        written = msgspec.convert(table, File).finding if table else []
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise UsageError(f"{path}: {error}") from None
    specs = {name: e.spec for e in entries for name in (e.spec.name, *e.spec.aliases)}
    findings = []
    for number, entry in enumerate(written, 1):
        for op, route in itertools.product(_names(entry, "op"), _names(entry, "route")):
            try:
                findings.append(msgspec.convert(entry | op | route, Known))
                _check(findings[-1], specs, whole, installed=path.stem in backends())
            except Exception as error:
                raise UsageError(f"{path}: finding {number} ({op.get('op')}): {error}") from None
    return findings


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
    if not known.reason.strip():
        raise ValueError("it needs a reason")
    if known.documented and not known.link:
        raise ValueError("`documented` needs a `link` to the backend's documentation")
    if known.op not in specs or known.route not in routes():
        known.condition = conditions.parse(known.condition, None)
        return
    space = Space(specs[known.op], routes()[known.route][1].source)
    known.op = space.spec.name
    known.condition = conditions.parse(known.condition, [*space.declared, *space.spec.traits])
    for name in known.params.keys() - space.declared.keys():
        raise ValueError(unknown("parameter", name, space.declared))
    if not conditions.holds(known.condition, space.facts(known.point(space))):
        raise ValueError("its own case is outside its condition")


def stored(case: Case) -> list[Stored]:
    groups: list[tuple[int | None, dict[str, np.ndarray]]] = [
        (None, case.constants),
        *enumerate(case.runs),
    ]
    inputs = [
        Stored(
            name,
            array.dtype.name,
            list(array.shape),
            # The shortest decimal that gives the same float32 or float16 back.
            [float(str(n)) for n in array.flat]
            if array.dtype.kind == "f"
            else array.ravel().tolist(),
            run=run,
            symbols=case.symbols.get(name, []) if run == 0 else [],
        ).by_name()
        for run, arrays in groups
        for name, array in arrays.items()
    ]
    return (
        inputs
        if sum(len(each.values) for each in inputs if isinstance(each.values, list)) <= MOST_VALUES
        else []
    )


def appended(text: str, known: Known) -> str:
    """A file's text with one more finding. What is there, comments too, stays as it is."""
    table = tomlkit.table()
    for key, value in msgspec.to_builtins(known).items():
        table[key] = _inline(value)
        if isinstance(value, list) and len(value) > 1:
            table[key].multiline(True)  # type: ignore[union-attr]
    start = text.rstrip() if tomllib.loads(text) else f"{text}\nformat = {FORMAT}".lstrip()
    # An earlier release then says that the file is too new for it, and not that it is malformed.
    start = re.sub(r"(?m)^(\s*format\s*=\s*)\d+", rf"\g<1>{FORMAT}", start, count=1)
    added = f"\n\n[[finding]]\n{table.as_string()}"
    return start + (added.replace("\n", "\r\n") if "\r\n" in text else added)


def _inline(value: Any) -> Any:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _inline(item) for key, item in value.items()})
        return table
    if isinstance(value, list | tuple):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array
    return value
