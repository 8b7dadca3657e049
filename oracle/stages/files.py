"""Where in a route a model's file can enter."""

from collections.abc import Callable
from typing import Any, NamedTuple

from oracle.route import Route, Stage
from oracle.stages import to_onnx, torch_model


class Format(NamedTuple):
    # The stage whose product such a file holds.
    stage: Stage
    # The module that reads it, and the same step as a function and as lines of a script.
    reader: str
    load: Callable[[str], Any]
    script: str


def _program(path: str) -> Any:
    import torch

    return torch.export.load(path)


def _serialised(path: str) -> bytes:
    import onnx

    return onnx.load(path, format="protobuf").SerializeToString()


FORMATS = {
    ".pt2": Format(
        torch_model.EXPORT, "torch", _program, "import torch\nprogram = torch.export.load({})"
    ),
    ".onnx": Format(
        to_onnx.FROM_PROGRAM,
        "onnx.reference",
        _serialised,
        "import onnx\nserialised = onnx.load({}).SerializeToString()",
    ),
}


def stages_after(route: Route, suffix: str) -> tuple[Stage, ...]:
    """Empty if the route has no place for such a file."""
    stage = FORMATS[suffix].stage
    return route.stages[route.stages.index(stage) + 1 :] if stage in route.stages else ()


def route_name(route: Route, suffix: str) -> str:
    """An ONNX file need not have come from torch."""
    return route.name.removeprefix("torch.") if suffix == ".onnx" else route.name
