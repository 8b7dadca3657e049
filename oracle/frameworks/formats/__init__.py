"""The kinds of file that a model comes in. Each module here defines one, as `FORMAT`."""

import functools
import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oracle.frameworks.graph import Graph
from oracle.route import Job, Route, Stage


@dataclass(frozen=True)
class ModelFormat:
    suffix: str
    # For messages, such as "an ONNX model".
    description: str
    # The module that reads it.
    reader: str
    # The stage whose product such a file holds, and the function that reads that product.
    stage: Stage
    load: Callable[[str, Job], Any]
    # Opens a file, for its right outputs and to cut pieces from it.
    graph: Callable[[str], Graph]
    # The start of a route's name that says nothing of such a file.
    unknown_source: str = ""

    def stages_after(self, route: Route) -> tuple[Stage, ...]:
        """Empty if the route has no place for such a file."""
        stages = route.stages
        return stages[stages.index(self.stage) + 1 :] if self.stage in stages else ()


@functools.cache
def formats() -> dict[str, ModelFormat]:
    modules = pkgutil.iter_modules(__path__, f"{__name__}.")
    found = [importlib.import_module(module.name).FORMAT for module in modules]
    return {each.suffix: each for each in found}


def format_of(file: str) -> ModelFormat:
    return formats()[Path(file).suffix.lower()]
