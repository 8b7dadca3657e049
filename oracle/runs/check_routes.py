"""Which routes a model is checked on."""

from collections.abc import Sequence
from typing import NamedTuple

from oracle.backends import routes
from oracle.core.precision import DEFAULT
from oracle.errors import UsageError
from oracle.frameworks.formats import ModelFormat
from oracle.frameworks.torch_export import STAGES
from oracle.report.check_text import NOT_CHECKED
from oracle.route import Backend, Route
from oracle.runs import plan


class Target(NamedTuple):
    backend: Backend
    route: Route
    # The route's name without what a file has already been through.
    name: str
    # For a module, the suffix of the file that it becomes for this route.
    suffix: str = ""


def for_file(form: ModelFormat) -> list[Target]:
    return [
        Target(backend, route, route.name.removeprefix(form.unknown_source))
        for backend, route in routes().values()
        if form.is_offered(route)
    ]


def for_module() -> list[Target]:
    """Those through `torch.export` first."""
    return [
        Target(backend, route, route.name, suffix)
        for suffix, stage in STAGES.items()
        for backend, route in routes().values()
        if stage in route.stages
    ]


def is_named(target: Target, named: str | None) -> bool:
    return not {target.name, "all"}.isdisjoint((named or "").lower().replace(",", " ").split())


def choose(
    usable: Sequence[Target],
    backends: Sequence[Backend],
    named: str | None,
    what: str,
    precision: str,
) -> tuple[list[Target], list[str]]:
    """Unless routes are `named`, each backend's first. Also notes on all that is left out."""
    own = [each for each in usable if each.backend in backends]
    if precision != DEFAULT:
        own, what = (
            [each for each in own if precision in each.route.lowers_to],
            f"{what} in {precision}",
        )
    if named is None or not own:
        chosen = [*{each.backend.name: each for each in reversed(own)}.values()]
    else:
        groups = plan.named(f"route for {what}", named, {t.name: [t] for t in own} | {"all": own})
        chosen = [each for group in groups for each in group]
    chosen = [
        each for backend in backends for each in own if each.backend is backend and each in chosen
    ]
    lacking = [
        f"{backend.name} has none of the routes that were named"
        if any(each.backend is backend for each in own)
        else f"{backend.name} has no route for {what}"
        for backend in backends
        if not any(each.backend is backend for each in chosen)
    ]
    if not chosen:
        raise UsageError("; ".join(lacking))
    untried = [each.name for each in own if each not in chosen and named is None]
    notes = [f"not tried: {', '.join(untried)}. For those, pass --routes all"] * bool(untried)
    return chosen, notes + [NOT_CHECKED + each for each in lacking]
