"""Which cells to run."""

import ast
import importlib.util
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

from oracle.backends import BUILT_IN, backends, routes
from oracle.core.cell import Cell
from oracle.core.precision import precision_of
from oracle.discovery.catalogue import Entry
from oracle.discovery.sources import Source, user_file
from oracle.errors import UsageError, unknown
from oracle.execute.options import Options
from oracle.execute.store import PRODUCTS, Store
from oracle.findings.known import Known
from oracle.report.store import Report
from oracle.route import Backend, Route
from oracle.runs.schedule import Past, is_binding
from oracle.stages import simplify

T = TypeVar("T")
SHAPES: tuple[Literal["static", "dynamic"], ...] = ("static", "dynamic")


@dataclass(frozen=True, eq=False)
class Task:
    """A cell that is to be run."""

    entry: Entry
    backend: Backend
    route: Route
    shapes: Literal["static", "dynamic"]
    dtype: str

    @property
    def name(self) -> str:
        return self.cell().name

    def cell(self) -> Cell:
        spec, route = self.entry.spec, self.route
        cell = Cell(spec.name, self.backend.name, route.name, self.shapes, self.dtype)
        cell.source, cell.aliases = route.source, list(spec.aliases)
        return cell


@dataclass
class Plan:
    """All that one run of pytest is to do."""

    tasks: list[Task]
    options: Options
    profile: str
    known: list[Known]
    folder: Path
    shard: tuple[int, int] | None
    baseline: Report | None
    # The baseline's cells that no spec or route provides any more.
    lost: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Of the whole run's cells and options, by which `oracle merge` knows its shards.
    digest: str = ""
    # The specs that cover the model of --oracle-ops-from.
    model_ops: list[str] | None = None
    fail_on: str = "any"
    # None unless the run follows earlier ones, as a nightly run does.
    past: Past | None = None
    # The baseline's, whose products are read.
    baseline_folder: Path | None = None

    def store(self) -> Store | None:
        """The report's own. It draws on the baseline's and the cache, and fills the cache."""
        folders = [self.folder / PRODUCTS, *filter(None, [self.options.cache])]
        sources = [self.baseline_folder / PRODUCTS] if self.baseline_folder else []
        limit = self.options.store_limit
        return Store(folders, sources, limit) if limit else None

    @property
    def may_postpone(self) -> bool:
        """The gate replays every cell, however long that takes."""
        return is_binding(self.options.budget) and not self.baseline


def named(what: str, text: str, valid: Mapping[str, T]) -> list[T]:
    """The things in a comma-separated list, whatever its case and spacing."""
    names = text.replace(",", " ").split()
    if not names:
        raise UsageError(f"no {what} was named. Choose from {', '.join(valid)}.")
    lowered = {name.lower(): value for name, value in valid.items()}
    for name in names:
        if name.lower() not in lowered:
            raise UsageError(unknown(what, name.lower(), valid))
    return list({id(each): each for each in (lowered[name.lower()] for name in names)}.values())


def choose_backends(text: str) -> list[Backend]:
    valid = {name: [each] for each in backends().values() for name in (each.name, *each.aliases)}
    # A plugin whose framework is absent was not asked for by name.
    every = [
        each
        for each in backends().values()
        if each.name in BUILT_IN or not all(map(missing_modules, each.routes))
    ]
    groups = named("backend", text, valid | {"all": every})
    wanted = {each.name for group in groups for each in group}
    return [each for each in backends().values() if each.name in wanted]


def choose_routes(chosen: Sequence[Backend], text: str | None, tiers: Sequence[str]) -> list[str]:
    if text is None:
        return [route.name for each in chosen for route in each.routes if route.tier in tiers]
    pairs = named("route", text, routes())
    for backend, route in pairs:
        if backend not in chosen:
            raise UsageError(f"the route {route.name} needs {backend.name} in --backends")
    return [name for name, pair in routes().items() if pair in pairs]


def choose_ops(entries: Sequence[Entry], text: str | None) -> list[Entry]:
    if text is None:
        return list(entries)
    valid = {name: each for each in entries for name in (each.spec.name, *each.spec.aliases)}
    wanted = {each.spec for each in named("op", text, valid)}
    return [each for each in entries if each.spec in wanted]


def runnable(entries: Sequence[Entry], are_named: bool) -> tuple[list[Entry], list[str]]:
    """The ops whose libraries are installed, and a note on each library that is not."""
    notes = []
    for module in dict.fromkeys(name for each in entries for name in each.spec.missing):
        ops = ", ".join(each.spec.name for each in entries if module in each.spec.missing)
        notes.append(f"Not run: {ops}, since {module} is not installed.")
    if notes and are_named:
        raise UsageError(f"{notes[0]} Install it, or leave that out of --oracle-ops")
    return [each for each in entries if not each.spec.missing], notes


def missing_modules(route: Route, source_only: bool = False) -> list[str]:
    modules = route.stages[0].needs if source_only else route.needs
    packages = dict.fromkeys(module.partition(".")[0] for module in modules)
    return [name for name in packages if importlib.util.find_spec(name) is None]


def require_installed(names: Iterable[str], elsewhere: Iterable[str]) -> None:
    """A backend that runs `elsewhere` still needs its source framework here, for the reference."""
    for backend, route in (routes()[name] for name in names):
        if missing := missing_modules(route, source_only=backend.name in elsewhere):
            raise UsageError(
                f"the backend {backend.name} is not installed: its route {route.name} needs "
                f'{", ".join(missing)}. Run: pip install "{backend.requirement_for(route)}"'
            )


def why_not_lowered(
    backend: Backend, route: Route, precision: str, elsewhere: Iterable[str]
) -> str:
    """Empty unless the tool that takes this route to that precision is known to be absent."""
    module, command = route.lowering.needs.get(precision, ("", "")) if route.lowering else ("", "")
    if not module or backend.name in elsewhere or importlib.util.find_spec(module):
        return ""
    return f"{precision} on {route.name} needs {module}. Run: {command}"


def require_lowering(
    backend: Backend, route: Route, precision: str, elsewhere: Iterable[str]
) -> None:
    if reason := why_not_lowered(backend, route, precision, elsewhere):
        raise UsageError(reason)


def with_quantisers(
    planned: Sequence[Task], elsewhere: Iterable[str], named: bool
) -> tuple[list[Task], list[str]]:
    """The cells whose quantiser is installed, and a note on each that is not."""
    reasons = {
        task: why_not_lowered(task.backend, task.route, task.dtype, elsewhere)
        for task in planned
        if precision_of(task.dtype).quantised
    }
    kept = [task for task in planned if not reasons.get(task)]
    lacking = [*dict.fromkeys(filter(None, reasons.values()))]
    if lacking and (named or not kept):
        raise UsageError(lacking[0])
    return kept, [f"Not run: {each}" for each in lacking]


def installed(
    planned: Sequence[Task], elsewhere: Iterable[str], named: bool, every_backend: bool
) -> tuple[list[Task], list[str]]:
    """The cells whose source framework is installed, and a note on each route that is left out.

    A route that was `named` must be able to run, and so must one route of a backend that was.
    """
    names = list(dict.fromkeys(task.route.name for task in planned))

    def lacking(name: str) -> list[str]:
        backend, route = routes()[name]
        return missing_modules(route, source_only=not route.optional or backend.name in elsewhere)

    kept = [name for name in names if named or not lacking(name)]
    served = {routes()[name][0].name for name in kept}
    needed = [
        name
        for name in names
        if not (kept and every_backend) and routes()[name][0].name not in served
    ]
    require_installed([*kept, *needed], elsewhere)
    notes = [
        f"Not run: {route.name}, since {lacking(route.name)[0]} is not installed. "
        f'For it, run: pip install "{backend.requirement_for(route)}"'
        for backend, route in (routes()[name] for name in names if name not in kept)
    ]
    return [task for task in planned if task.route.name in kept], notes


def parse_commands(option: str, texts: list[str], here: Path) -> dict[str, list[str]]:
    commands: dict[str, list[str]] = {}
    for text in texts:
        names, _, command = text.partition("=")
        if not command.strip():
            raise UsageError(f"{option} takes BACKEND=COMMAND, not {text!r}")
        parsed = parse_command(option, command, here)
        commands |= {backend.name: parsed for backend in choose_backends(names)}
    return commands


def parse_command(option: str, text: str, here: Path) -> list[str]:
    try:
        program, *rest = shlex.split(text)
    except ValueError:
        raise UsageError(f"{option}: {text!r} is not a command") from None
    # Not resolved: a virtual environment's python is a link to the system's.
    return [str(here / Path(program).expanduser()) if "/" in program else program, *rest]


def parse_rewrites(files: Sequence[str], here: Path) -> tuple[Source, ...]:
    found = []
    for path in (here / Path(each).expanduser() for each in files):
        try:
            text = importlib.util.decode_source(path.read_bytes())
            ast.parse(text, path)
        except (OSError, SyntaxError, ValueError) as error:
            raise UsageError(f"cannot read the rewrites in {path}: {error}") from None
        found.append(user_file(path.absolute(), text, here))
    return tuple(found)


def parse_settings(option: str, texts: list[str]) -> dict[str, dict[str, Any]]:
    settings: dict[str, dict[str, Any]] = {}
    for text in texts:
        match = re.fullmatch(r"\s*(\w+)\.(\w+)\s*=\s*(.+?)\s*", text)
        if not match or match[2] == "setup":
            raise UsageError(f"{option} takes BACKEND.SETTING=VALUE, not {text!r}")
        for backend in choose_backends(match[1]):
            settings.setdefault(backend.name, {})[match[2]] = match[3]
    check_settings(option, settings)
    for name in filter(None, (each.get(simplify.SETTING) for each in settings.values())):
        if name not in simplify.SIMPLIFIERS:
            raise UsageError(f"{option}: {unknown('simplifier', name, simplify.SIMPLIFIERS)}")
        if importlib.util.find_spec(name) is None:
            raise UsageError(f"{option}: {name} is not installed. Run: pip install {name}")
    return settings


def check_settings(where: str, settings: Mapping[str, Iterable[str]]) -> None:
    for name, keys in settings.items():
        if name not in backends():
            raise UsageError(f"{where}: {unknown('backend', name, backends())}")
        valid = (*backends()[name].settings, "setup")
        for key in keys:
            if key not in valid:
                raise UsageError(f"{where}: {unknown(f'{name} setting', key, valid)}")


def refuse_a_scheme(where: str, settings: Mapping[str, Iterable[str]]) -> None:
    if any("scheme" in keys for keys in settings.values()):
        raise UsageError(
            f"{where}: a quantised cell draws cases in each of its schemes, so leave `scheme` out. "
            "It is a setting of `oracle check` and `oracle fix`"
        )


def tasks(entries: Sequence[Entry], names: Sequence[str], dtypes: Sequence[str]) -> list[Task]:
    """Cells with the same cases are adjacent, since they share references and exports.

    That also parts the two cells of a slow route, which xdist would otherwise give to one worker.
    """
    for entry in entries:
        where = f"{entry.path}: {entry.spec.name}"
        check_settings(where, entry.spec.settings)
        refuse_a_scheme(where, entry.spec.settings)
    return [
        Task(entry, backend, route.in_precision(dtype), shapes, dtype)
        for entry in entries
        for dtype in dtypes
        for shapes in SHAPES
        for backend, route in map(routes().__getitem__, names)
        if not precision_of(dtype).quantised
        or (entry.spec.in_precision(dtype) and route.schemes(dtype) and shapes == "static")
    ]


def without_cells(
    entries: Sequence[Entry], names: Sequence[str], dtype: str, ops_named: bool, alone: bool
) -> list[str]:
    """Notes on what a quantised run leaves out. If it runs `alone`, that may not be everything."""
    ops = [each.spec.name for each in entries if not each.spec.in_precision(dtype)]
    others = [name for name in names if not routes()[name][1].schemes(dtype)]
    if alone and len(others) == len(names):
        having = [n for n, b in backends().items() if any(r.schemes(dtype) for r in b.routes)]
        raise UsageError(
            f"no {dtype} cells on {', '.join(others)}: choose from the backends {', '.join(having)}"
        )
    listed = ", ".join(ops) if ops_named or len(ops) < 8 else f"{len(ops)} ops"
    of_ops = f"{dtype} cells for {listed}: a spec asks for them with `{dtype}=True`"
    if alone and len(ops) == len(entries):
        raise UsageError(f"no {of_ops}")
    of_routes = f"No {dtype} cells on {', '.join(others)}, for lack of a quantiser."
    return ([f"No {of_ops}."] if ops else []) + ([of_routes] if others else [])


def shard(planned: Sequence[Task], index: int, count: int) -> list[Task]:
    """Deal the cells out in turn, keeping those of one op and route together."""
    groups = list(dict.fromkeys((task.entry.spec.name, task.route.name) for task in planned))
    mine = set(groups[index - 1 :: count])
    return [task for task in planned if (task.entry.spec.name, task.route.name) in mine]
