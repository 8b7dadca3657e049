"""The kinds of file that a model comes in. Each module here defines one, as `FORMAT`."""

import functools
import importlib
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

from oracle.errors import UsageError
from oracle.frameworks.interface import Interface
from oracle.frameworks.source_model import SourceModel
from oracle.frameworks.vetting import Unsafe
from oracle.judge.exceptions import summary
from oracle.route import Job, Route, Stage


@dataclass(frozen=True)
class ModelFormat:
    # The first is the usual one. A folder that has none is known by a file that it holds.
    suffixes: tuple[str, ...]
    # For messages, such as "an ONNX model".
    description: str
    # The module that reads it.
    reader: str
    # The stages whose product such a file can stand for. The first that a route has counts.
    stages: tuple[Stage, ...]
    _: KW_ONLY
    # Reads that product. None if routes get another file, from `SourceModel.for_routes`.
    load: Callable[[str, Job], Any] | None = None
    # For a route with none of `stages`: makes from that product what its first stage would.
    builder: Stage | None = None
    # Opens a source, for its right outputs and to cut pieces from it.
    open: Callable[[str], SourceModel] | None = None
    # In its place, for a file that only its runtime can run. That serves only its quantised form.
    open_for_quantised: Callable[[str], SourceModel] | None = None
    # Given a converted file, one of its signatures and a folder, writes a file with that alone.
    with_signature: Callable[[str, str, str], str] | None = None
    # Reads the inputs and outputs of a converted file, and names the backend that it is made for.
    interface: Callable[[str], Interface] | None = None
    backend: str = ""
    # Whether a route is offered for such a file. By default, if it has the first of `stages`.
    offers: Callable[[Route], bool] | None = None
    # The route that must agree with the file's own evaluator before a backend is blamed.
    second_opinion: str = ""
    # The start of a route's name that says nothing of such a file.
    unknown_source: str = ""
    # For a folder, a file that it must hold.
    holds: str = ""
    # Raises `Unsafe` if loading or running the file may run code, or touch another file. It runs
    # before any worker, so it imports no heavy framework.
    vet: Callable[[str], None] | None = None

    def is_offered(self, route: Route) -> bool:
        return self.offers(route) if self.offers else self.stages[0] in route.stages

    @property
    def framework(self) -> str:
        """Whose ops it has: "torch", "tf" or "onnx"."""
        package = self.reader.partition(".")[0]
        return package if package in ("torch", "onnx") else "tf"

    def passed_stages(self, route: Route) -> int:
        """How many of the route's stages such a file has been through."""
        return next((route.stages.index(x) + 1 for x in self.stages if x in route.stages), 0)

    def later_stages(self, route: Route, changed: Sequence[Stage] = ()) -> tuple[Stage, ...]:
        """Those that it has yet to go through. `changed` are the route's, in an experiment."""
        stages, passed = tuple(changed or route.stages), self.passed_stages(route)
        return (self.builder, *stages[1:]) if self.builder and not passed else stages[passed:]


@functools.cache
def formats() -> dict[str, ModelFormat]:
    """By suffix."""
    modules = pkgutil.iter_modules(__path__, f"{__name__}.")
    found = [importlib.import_module(module.name).FORMAT for module in modules]
    return {suffix: each for each in found for suffix in each.suffixes}


def format_of(file: str) -> ModelFormat:
    path = Path(file)
    form = formats().get(path.suffix.lower())
    if path.is_dir():
        form = form if form and form.holds else formats()[""]
        if not (path / form.holds).is_file():
            raise UsageError(f"{file} is a folder without {form.holds}, so not {form.description}")
    elif form is None or not path.suffix:
        endings = ", ".join(sorted({each.suffixes[0] for each in formats().values()} - {""}))
        raise UsageError(
            f"{file}: a model is a folder, module:function, hf:ID, or ends in one of {endings}"
        )
    elif form.holds:
        raise UsageError(f"{file} is a file, and {form.description} is a folder")
    return form


def require_safe(file: str) -> None:
    """Raise a usage error unless the file is known to run no code, and to touch no other file."""
    form = format_of(file)
    try:
        if form.vet:
            form.vet(file)
    except Unsafe as reason:
        raise UsageError(
            f"{file} was not loaded: {reason}. If you trust its author, pass --trust "
            "(in Python, trust=True)"
        ) from None
    except UsageError:
        raise
    except Exception as error:
        # What cannot be read here cannot be vouched for.
        raise UsageError(f"cannot load {file} as {form.description}: {summary(error)}") from None
