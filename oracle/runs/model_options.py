"""What `oracle check`, `fix` and `scan` are asked to do with a model."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from oracle.core.model import InputPlan
from oracle.errors import UsageError
from oracle.frameworks import live
from oracle.frameworks.formats import format_of, formats
from oracle.frameworks.pretrained import is_pretrained
from oracle.runs import check_routes
from oracle.runs.check_routes import Wanted


class LiveModel(NamedTuple):
    """A model that is an object in this process, and the inputs that show how it is called."""

    model: Any
    example: Any


@dataclass(frozen=True)
class ModelOptions:
    # A file or a folder, "module:function", "hf:ID", or a live model.
    model: str | LiveModel
    backends: str | None
    routes: str | None = None
    input_plan: InputPlan = field(default_factory=InputPlan)
    # The source that `model`, a converted file, is held to.
    against: str | LiveModel | None = None
    # By backend: its settings, and the command that starts its Python.
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    commands: dict[str, list[str]] = field(default_factory=dict)
    # The project whose own specs are loaded, to be matched with blockers.
    project: Path | None = None
    report: Path | None = None
    # Seconds for one conversion and its runs, and for the search on one route.
    timeout: float = 1800
    budget: float = 180
    # Whether a model's file is loaded even if that may run code, or touch other files.
    trust: bool = False
    # In a lossy precision: the user's own measure of loss, and the limit on it.
    metric: Callable[..., Any] | None = None
    max_loss: float | None = None

    @property
    def file(self) -> str:
        return file_of(self.model)

    @property
    def name(self) -> str:
        """The model's name in the report."""
        if isinstance(self.model, LiveModel):
            return "model"
        if self.file or is_pretrained(self.model):
            return re.sub(r"\W", "_", Path(self.file).stem or Path(self.model).name)
        return self.model.split(":")[-1]

    @property
    def is_converted(self) -> bool:
        return bool(self.file) and not format_of(self.file).open

    @property
    def converted(self) -> str:
        """The file that is held to `against`. Empty without one."""
        form = format_of(self.file) if self.file else None
        if self.against is None and form and not form.open:
            raise UsageError(
                f"{self.model} is {form.description}, which has no reference of its own: "
                "pass the model that it was converted from, with --against"
            )
        if self.against is not None and not (form and form.interface):
            endings = ", ".join(suffix for suffix, each in formats().items() if each.interface)
            raise UsageError(f"with --against, the model is a converted file: one of {endings}")
        return self.file if self.against is not None else ""

    def wanted(self) -> Wanted:
        """The backends and routes that were asked for. A converted file names its backend."""
        backends, model = self.backends, self.model
        if self.converted and backends is None and not check_routes.names_a_route(self.routes):
            backends = format_of(self.converted).backend
        wanted = check_routes.wanted(backends, self.routes)
        if not self.file:
            framework = live.framework_of(model.model) if isinstance(model, LiveModel) else ""
            check_routes.refuse_early(framework, wanted, self.input_plan.precision, self.commands)
        return wanted


def file_of(model: str | LiveModel) -> str:
    """Empty for a function, a live model, or a model of `transformers`."""
    if isinstance(model, LiveModel) or is_pretrained(model):
        return ""
    path = Path(model).expanduser()
    if not path.exists() and not re.fullmatch(r".+:\w+", model):
        raise UsageError(f"{model}: no such file")
    return str(path.absolute()) if path.exists() else ""
