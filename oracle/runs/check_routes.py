"""Which routes a model is checked on."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from oracle.backends import routes
from oracle.core.precision import DEFAULT
from oracle.errors import UsageError
from oracle.frameworks.formats import ModelFormat, formats
from oracle.frameworks.torch_export import STAGES
from oracle.route import Backend, Route
from oracle.runs import plan


class Target(NamedTuple):
    backend: Backend
    route: Route
    # The route's name without what a file has already been through.
    name: str
    # For a module, the suffix of the file that it becomes for this route.
    suffix: str = ""


class Wanted(NamedTuple):
    """What the user asked for."""

    backends: Sequence[Backend]
    # Those that were asked for by name, and so must be checked.
    required: Sequence[Backend] = ()
    # As `--routes` takes them. None for each backend's first.
    routes: str | None = None


class Choice(NamedTuple):
    targets: list[Target]
    # The names of the chosen backends' other routes, unless routes were named.
    untried: list[str]
    # A note on each backend that has no route, and was not required.
    left_out: list[str]


def wanted(backends: str | None, routes: str | None) -> Wanted:
    """From the options' text. Routes that are named alone bring their own backends."""
    if backends is None and routes is None:
        raise UsageError("name the backends, such as --backends onnxruntime,tvm, or the routes")
    chosen = plan.choose_backends("all" if backends is None else backends)
    names = ",".join(name for name in _names(backends) if name != "all")
    return Wanted(chosen, plan.choose_backends(names) if names else [], routes)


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


def for_framework(framework: str) -> list[Target]:
    """Those for a live model of "torch" or "tf". An empty name stands for either."""
    usable = for_module() if framework != "tf" else []
    return usable if framework == "torch" else usable + for_file(formats()[".pb"])


def is_usual(target: Target) -> bool:
    """A backend's route to a GPU, beside its one to the CPU, must be asked for by name."""
    return not (target.route.optional and target.route.device)


def _is_absent(target: Target) -> bool:
    return target.route.optional and bool(plan.missing_modules(target.route))


def is_named(target: Target, named: str | None) -> bool:
    return not {target.name, "all"}.isdisjoint(_names(named))


def names_a_route(named: str | None) -> bool:
    return any(name != "all" for name in _names(named))


def choose(usable: Sequence[Target], asked: Wanted, what: str, precision: str) -> Choice:
    """Raise a usage error if a backend or a route that was named cannot take `what`."""
    own = [each for backend in asked.backends for each in usable if each.backend is backend]
    # One that is not installed is an error only if it is all that a named backend has.
    own = [x for x in own if x.backend in asked.required or not _is_absent(x)]
    if precision != DEFAULT:
        own = [each for each in own if each.route.can_ship(precision)]
        what = f"{what} in {precision}"
    if asked.routes is None or not own:
        picked = [*{each.backend.name: each for each in reversed(own)}.values()]
    else:
        valid = {each.name: [each] for each in own} | {"all": [*filter(is_usual, own)] or own}
        groups = plan.named(f"route for {what}", asked.routes, valid)
        picked = [each for group in groups for each in group]
    chosen = [each for each in own if each in picked]
    lacking = {}
    for backend in asked.backends:
        if not any(each.backend is backend for each in own):
            lacking[backend.name] = f"{backend.name} has no route for {what}"
        elif not any(each.backend is backend for each in chosen):
            lacking[backend.name] = f"{backend.name} has none of the routes that were named"
    if not chosen:
        raise UsageError("; ".join(lacking.values()))
    if refused := [each.name for each in asked.required if each.name in lacking]:
        reasons = "; ".join(lacking[name] for name in refused)
        raise UsageError(f"{reasons}. Leave {', '.join(refused)} out of the backends")
    if asked.routes is not None:
        return Choice(chosen, [], [])
    untried = [each.name for each in own if each not in chosen and is_usual(each)]
    return Choice(chosen, untried, [f"left out: {reason}" for reason in lacking.values()])


def refuse_early(framework: str, asked: Wanted, precision: str, elsewhere: Collection[str]) -> None:
    """Before a model is built and exported, raise the errors that are certain by then.

    `framework` is empty for a function, which may return a model of either one.
    """
    usable = for_framework(framework)
    what = {"torch": "a torch module", "tf": "a TensorFlow graph"}.get(framework, "a model")
    choose(usable, asked, what, precision)
    for backend in asked.required:
        own = [each.route for each in usable if each.backend is backend]
        if all(plan.missing_modules(route, backend.name in elsewhere) for route in own):
            plan.require_installed([own[0].name], elsewhere)


def _names(text: str | None) -> list[str]:
    return (text or "").lower().replace(",", " ").split()
