"""What a report of ops did not run, and the command that runs each. None is left to be guessed."""

from collections.abc import Iterator
from typing import NamedTuple

from oracle.backends import backends, routes
from oracle.core.cell import Cell
from oracle.core.precision import DEFAULT, precision_of, precisions
from oracle.discovery import catalogue
from oracle.discovery.names import catalogue_names
from oracle.report.records import Matrix
from oracle.report.results import missing_cells

# More routes or ops than this are counted, and not named.
FEW = 3


class Absent(NamedTuple):
    # "backend", "route", "precision" or "op"; or "part", for some routes or ops in one precision.
    kind: str
    name: str
    command: str


def absent(matrix: Matrix) -> list[Absent]:
    """An absent backend stands for its routes."""
    cells = [*matrix.shown, *missing_cells(matrix)]
    ran = {cell.route for cell in cells}
    present = [each for each in backends().values() if ran & {x.name for x in each.routes}]
    chosen = f"pytest --backends {','.join(each.name for each in present) or 'all'}"
    found = [
        Absent("backend", each.name, f"pytest --backends {each.name}")
        for each in backends().values()
        if each not in present
    ]
    found += [
        Absent("route", name, f"pytest --backends {backend.name} --oracle-routes {name}")
        for name, (backend, _) in routes().items()
        if backend in present and name not in ran
    ]
    found += [
        Absent("precision", name, f"{chosen} --oracle-dtypes {name}")
        for name in sorted(precisions(), key=lambda name: name != DEFAULT)
        if all(cell.dtype != name for cell in cells)
    ]
    found += _parts(cells, chosen)
    ops = {cell.op for cell in cells}
    return found + [
        Absent("op", name, f"{chosen} --oracle-ops {name}")
        for name in catalogue_names()
        if name not in ops
    ]


def _parts(cells: list[Cell], chosen: str) -> Iterator[Absent]:
    """The routes and the ops that ran in some of the report's precisions, and not in another."""
    never = never_quantised()
    for precision in dict.fromkeys(cell.dtype for cell in cells):
        for kind in ("route", "op"):
            # A replay's column, or another project's op, is not one that this command could run.
            valid = routes() if kind == "route" else catalogue_names()
            names = {getattr(cell, kind) for cell in cells}.intersection(valid)
            names -= {getattr(cell, kind) for cell in cells if cell.dtype == precision}
            names -= {*never.get(precision, {}).get(kind, ())}
            if listed := sorted(names):
                what = ", ".join(listed) if len(listed) <= FEW else f"{len(listed)} {kind}s"
                options = f"--oracle-dtypes {precision} --oracle-{kind}s {','.join(listed)}"
                yield Absent("part", f"{precision} for {what}", f"{chosen} {options}")


def never_quantised() -> dict[str, dict[str, list[str]]]:
    """For each quantised precision, the backends, routes and ops that cannot have cells in it."""
    found = {}
    for name in (each for each in precisions() if precision_of(each).quantised):
        found[name] = {
            "backend": [
                each.name
                for each in backends().values()
                if not any(route.schemes(name) for route in each.routes)
            ],
            "route": [route.name for _, route in routes().values() if not route.schemes(name)],
            "op": [x.spec.name for x in catalogue.built_in() if not x.spec.in_precision(name)],
        }
    return found


def summary(listed: list[Absent]) -> str:
    """Such as "the backend tvm; 3 other routes; the precisions int4 and int8". Empty for none."""
    parts = []
    for kind in ("backend", "route", "precision", "op"):
        names = [each.name for each in listed if each.kind == kind]
        plural = "s" if len(names) > 1 else ""
        if kind in ("route", "op") and len(names) > FEW:
            parts.append(f"{len(names)} other {kind}s")
        elif names:
            parts.append(f"the {kind}{plural} {', '.join(names)}")
    return "; ".join(parts + [each.name for each in listed if each.kind == "part"])
